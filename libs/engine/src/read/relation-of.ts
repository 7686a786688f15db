import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { checkedLatestSlices } from '@laketender/table-format/file-system-view/checked-slices';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { rangeOf } from '@laketender/table-format/time-travel/range';
import { TableHistory } from '@laketender/table-format/time-travel/table-history';
import { timelineTimeOf } from '@laketender/table-format/time-travel/user-times';
import { prepareSlice } from '../merge/prepare-slice.ts';
import { shapeOf } from '../merge/table-shape.ts';
import { changesIn } from './changes.ts';
import { rowsWrittenIn } from './incremental.ts';
import { pinnedRelation } from './pinned-relation.ts';
import { NO_ROWS, slicesRelation, type Relation, type Selection } from './relation.ts';

/** Plans a read. With `baseOnly`, a snapshot is Hudi's read-optimized one. */
export async function relationOf(
  table: HudiTable,
  selection: Selection,
  baseOnly = false,
): Promise<Relation> {
  if (selection.kind === 'pinned') return pinnedRelation(table, selection.pin);
  if (selection.kind === 'snapshot') {
    if (selection.asOf === undefined) return snapshotOf(table, await checkedLatestSlices(table), baseOnly);
    const time = await timelineTimeOf(table, selection.asOf);
    const history = await TableHistory.open(table, time);
    const at = history.at({ time, by: 'request' });
    history.assertComplete(at, at, `The table as of ${time}`);
    return snapshotOf(at.table, history.slicesAt(at), baseOnly);
  }
  const since = await timelineTimeOf(table, selection.since);
  const until = selection.until === undefined ? undefined : await timelineTimeOf(table, selection.until);
  const range = await rangeOf(table, since, until);
  const { history } = range;
  // A range before the first write has no schema of its own.
  const shape =
    (await shapeOf(range.until.table, history.slicesAt(range.until))) ??
    (await shapeOf(table, await latestSlices(table)));
  const relation = shape && (await (selection.kind === 'changes' ? changesIn : rowsWrittenIn)(shape, range));
  return { ...(relation ?? NO_ROWS), range: { until: range.until.point.time, heldBy: range.heldBy } };
}

async function snapshotOf(table: HudiTable, slices: FileSlice[], baseOnly: boolean): Promise<Relation> {
  const shape = await shapeOf(table, slices);
  if (!shape) return NO_ROWS;
  shape.committed.assertNoGroupLost(slices);
  return slicesRelation(shape, slices, (slice) => prepareSlice(shape, slice, { baseOnly }));
}
