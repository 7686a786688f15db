import * as format from '@laketender/table-format';
import type { FileSlice, WriteRange } from '@laketender/table-format';
import { text } from '../duckdb/sql.ts';
import { prepareBase, prepareLog, type PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { slicesRelation, storedColumn, type Relation } from './relation.ts';

/**
 * Hudi's incremental query: the latest version of each row that the range's writes wrote. As there, only the files of
 * those writes are merged, so a late version shows even if it loses to one from before the range.
 */
export async function rowsWrittenIn(
  shape: TableShape,
  { history, until, writes }: WriteRange,
): Promise<Relation> {
  const { table, committed } = shape;
  if (!table.config.hasMetaFields) {
    throw new format.RefusedError(
      'A table without meta fields does not say when a row was written, so it has no incremental reads. Read its changes.',
    );
  }
  const times = new Set(writes.map(({ time }) => time));
  const touched = new Set<string>();
  for (const write of writes) {
    const { partitionToWriteStats } = await history.table.timeline.commitMetadata(write);
    for (const [partition, stats] of Object.entries(partitionToWriteStats))
      for (const { fileId } of stats) touched.add(format.fileGroupKey(partition, fileId ?? ''));
  }
  const all = history.slicesAt(until);
  committed.assertNoGroupLost(all);

  async function prepare(slice: FileSlice): Promise<PreparedSlice> {
    const blocks = await committed.blocksOf(slice);
    const inRange = await prepareLog(
      shape,
      blocks.filter(({ instant }) => times.has(instant)),
    );
    // Without the earlier versions, a partial update would show gaps where the row has values.
    if (inRange?.rule.fill)
      return { slice, base: await prepareBase(shape, slice), log: await prepareLog(shape, blocks) };
    return {
      slice,
      base: times.has(slice.baseInstant) ? await prepareBase(shape, slice) : null,
      log: inRange,
    };
  }
  const slices = all.filter(({ partition, fileId }) => touched.has(format.fileGroupKey(partition, fileId)));
  const condition = `${storedColumn(shape, '_hoodie_commit_time')} IN (${[...times].map(text).join(', ')})`;
  return slicesRelation(shape, slices, prepare, condition);
}
