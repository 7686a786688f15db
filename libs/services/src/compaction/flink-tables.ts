import { mapConcurrent } from '@laketender/common/concurrency';
import { RefusedError } from '@laketender/common/errors';
import { stageLog } from '@laketender/engine/decode/stage-log';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { foldLog } from '@laketender/engine/merge/fold-log';
import { describeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareSlice, SLICE_CONCURRENCY, type PreparedLog } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { Versions } from '@laketender/engine/merge/versions';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { Execution } from '../service/execution.ts';
import { needsChangeData } from './change-data.ts';

// Refusals of the compactions that the Spark engine must leave to the native engine.

export async function refuseFlinkChangelog({ table, writerProfile }: Execution): Promise<void> {
  if (!(await needsChangeData(table, writerProfile))) return;
  throw new RefusedError(
    `${table.storage.location}: Flink writes this table with change data capture (hoodie.table.cdc.enabled), and ` +
      'reads the changes from files that each compaction must write. Only the native engine writes and verifies those.',
  );
}

/**
 * Refuses slices with deletes that Spark would undo. On table version 8, Spark treats a changelog row whose
 * `_hoodie_operation` is `D` as an ordinary row, and would write it back.
 */
export async function refuseDisputedDeletes(
  shape: TableShape,
  slices: FileSlice[],
  request: { memoryBytes: number; signal?: AbortSignal | undefined; until?: string | undefined },
): Promise<void> {
  if (!shape.table.config.features.merge.sparkIgnoresChangelogDeletes) return;
  const changelogs: { file: string; log: PreparedLog }[] = [];
  await mapConcurrent(SLICE_CONCURRENCY, slices, async (slice) => {
    const { log } = await prepareSlice(shape, slice, request);
    if (log && [...log.projections.values()].some(({ operation }) => operation))
      changelogs.push({ file: describeSlice(shape, slice), log });
  });
  await onDuckDbPool(changelogs, request, async (db, { file, log }) => {
    const task = `read ${file}`;
    const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
    const winners = await foldLog(db, new Versions(shape, log), staged, task);
    const found = await db.run(task, `SELECT 1 FROM (${winners}) WHERE is_removal LIMIT 1`);
    if (found.length === 0) return;
    throw new RefusedError(
      `${file}: rows of this file slice have the _hoodie_operation D. On table version 8, Spark would bring ` +
        'those deleted rows back, so use the native engine.',
    );
  });
}
