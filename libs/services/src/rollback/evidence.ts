import type { Instant } from '@laketender/table-format/timeline/instant';
import { timesOf, type Evidence } from '../service/evidence.ts';

export const ROLLBACK_EVIDENCE: Evidence = {
  baseline: (table) => ({ done: [], pending: timesOf(table.timeline.pendingWrites.filter(isUndoable)) }),
  since({ timeline }, { pending }, { request }) {
    const named = 'instant' in request ? request.instant : undefined;
    const undone = pending.filter((time) => (named ?? time) === time && !isUndoable(timeline.writeAt(time)));
    return { done: undone.map((time) => `the rollback of ${time}`), rest: 'all' };
  },
};

/** Whether a write is still there to be rolled back. A compaction that was rolled back keeps its plan. */
function isUndoable(write: Instant | undefined): boolean {
  return write !== undefined && !(write.action === 'compaction' && write.state === 'requested');
}
