import { RefusedError } from '@laketender/common/errors';
import { groupsClaimedBy } from '../instants/pending-services.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { compareText, type Instant } from '../timeline/instant.ts';
import { orderOf } from './point.ts';
import { TableHistory, type TableAt } from './table-history.ts';
import { whyUndone } from './undone-checkpoint.ts';

/** The writes after one point and up to another, in the order in which they took effect. */
export interface WriteRange {
  history: TableHistory;
  since: TableAt;
  /** The end of the range. Its time is the `since` of the next range. */
  until: TableAt;
  writes: Instant[];
  /** The pending write that makes the range end early, if any. */
  heldBy: string | null;
}

/**
 * Resolves a range of writes. Each bound is a time on the timeline. A write's requested time stands for that
 * write, whenever it completed. Without `until`, the range extends as far as it can without a pending write
 * later appearing inside it.
 */
export async function rangeOf(table: HudiTable, since: string, until?: string): Promise<WriteRange> {
  const undone = await whyUndone(table, since);
  if (undone !== null)
    throw new RefusedError(`${undone} Read the snapshot again, and go on from its last write.`);
  const history = await TableHistory.open(table, since);
  const all = history.table.timeline.completedWrites.toSorted((a, b) => compareText(orderOf(a), orderOf(b)));
  const placeOf = (time: string): string => {
    const write = all.find((each) => orderOf(each) === time) ?? all.find((each) => each.time === time);
    return write ? orderOf(write) : time;
  };
  const first = placeOf(since);
  const asked = until === undefined ? undefined : placeOf(until);
  if (asked !== undefined && asked < first)
    throw new RefusedError(`The range ends at ${until}, which is before its start at ${since}.`);

  const wanted = all.filter((write) => orderOf(write) > first && orderOf(write) <= (asked ?? '~'));
  const pending = await firstPendingWrite(table, first);
  const writes = wanted.filter(({ time }) => pending === undefined || time < pending);
  const heldBy = writes.length < wanted.length ? (pending ?? null) : null;
  if (heldBy !== null && asked !== undefined) {
    throw new RefusedError(
      `The write ${heldBy} is still pending, and would be missing from the range. End the range before it, ` +
        'or wait until it has completed or is rolled back.',
    );
  }
  const last = writes.at(-1);
  const at = (time: string): TableAt => history.at({ time, by: 'completion' });
  const range = { history, since: at(first), until: at(last ? orderOf(last) : first), writes, heldBy };
  history.assertComplete(range.since, range.until, `The range since ${since}`);
  return range;
}

/**
 * Without completion times, a write that completes late is ordered before writes that were requested after
 * it, so a range must stop at the first pending write.
 */
async function firstPendingWrite(table: HudiTable, after: string): Promise<string | undefined> {
  if (table.timeline.layout.hasCompletionTimes) return undefined;
  for (const write of table.timeline.pendingWrites) {
    if (write.time > after && !(await groupsClaimedBy(table, write))) return write.time;
  }
  return undefined;
}
