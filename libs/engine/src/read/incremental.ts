import { RefusedError } from '@laketender/common/errors';
import { fileGroupKey } from '@laketender/table-format/file-group/file-slice';
import type { WriteRange } from '@laketender/table-format/time-travel/range';
import { text } from '../duckdb/sql.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { slicesRelation, storedColumn, type Relation } from './relation.ts';

/**
 * The rows of the snapshot at the range's end that the range's writes wrote. Hudi merges only the files of
 * those writes. We merge whole slices, since a late version can lose to one from before the range.
 */
export async function rowsWrittenIn(
  shape: TableShape,
  { history, until, writes }: WriteRange,
): Promise<Relation> {
  const { table, committed } = shape;
  if (!table.config.hasMetaFields) {
    throw new RefusedError(
      'A table without meta fields does not say when a row was written, so it has no incremental reads. Read its changes.',
    );
  }
  const times = new Set(writes.map(({ time }) => time));
  const touched = new Set<string>();
  for (const write of writes) {
    const { partitionToWriteStats } = await history.table.timeline.commitMetadata(write);
    for (const [partition, stats] of Object.entries(partitionToWriteStats))
      for (const { fileId } of stats) touched.add(fileGroupKey(partition, fileId ?? ''));
  }
  const all = history.slicesAt(until);
  committed.assertNoGroupLost(all);

  const slices = all.filter(({ partition, fileId }) => touched.has(fileGroupKey(partition, fileId)));
  const condition = `${storedColumn(shape, '_hoodie_commit_time')} IN (${[...times].map(text).join(', ')})`;
  return slicesRelation(shape, slices, (slice) => prepareSlice(shape, slice), condition);
}
