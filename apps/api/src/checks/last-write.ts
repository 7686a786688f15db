import type { InstantSummary } from '@laketender/table-format/instants/instant-summary';
import { isVisibleAt, type Point } from '@laketender/table-format/time-travel/point';

/** Returns the write that completed last among those that a check reads: at `point`, or else now. */
export function lastWriteOf(instants: InstantSummary[], point?: Point): InstantSummary | undefined {
  return instants
    .filter(({ kind, endedMs }) => kind === 'write' && endedMs !== null)
    .filter(({ instant }) => !point || isVisibleAt(point, instant))
    .sort((a, b) => a.endedMs! - b.endedMs!)
    .at(-1);
}
