import { mapConcurrent } from '@laketender/common/concurrency';
import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { stageLog } from '@laketender/engine/decode/stage-log';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { foldLog } from '@laketender/engine/merge/fold-log';
import { describeSlice } from '@laketender/engine/merge/merge-slice';
import { prepareSlice, SLICE_CONCURRENCY, type PreparedLog } from '@laketender/engine/merge/prepare-slice';
import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import { Versions } from '@laketender/engine/merge/versions';
import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import type { FileGroup, FileSlice } from '@laketender/table-format/file-group/file-slice';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Execution } from '../service/execution.ts';
import { latestSlicesOf } from '../service/selection.ts';

/** Refuses a table from which a committed file group has vanished. */
export async function assertNoGroupLost(table: HudiTable, groups: FileGroup[]): Promise<void> {
  (await CommittedFiles.of(table)).assertNoGroupLost(latestSlicesOf(groups));
}

/**
 * Checks that the slices are intact. Hudi silently skips a missing log or a torn block, and its rewrite would
 * make the loss permanent.
 */
export async function checkInputs(execution: Execution, slices: FileSlice[], until?: string): Promise<void> {
  const committed = await CommittedFiles.of(execution.table);
  for (const slice of slices) await asFarAsSupported(() => committed.blocksOf(slice, until));
  await asFarAsSupported(async () => {
    const logged = slices.filter(({ logFiles }) => logFiles.length > 0);
    const shape = await shapeOf(execution.table, logged);
    if (shape) await refuseDisputedDeletes(shape, logged, { ...execution, until });
  });
}

/**
 * Refuses a plan that omits a log with committed rows. Hudi reads only the files that a plan names, and would
 * lose those rows.
 */
export async function refuseOverlookedLogs(
  { storage, timeline }: HudiTable,
  time: string,
  planned: { partition: string; logFiles: string[] }[],
  slices: FileSlice[],
): Promise<void> {
  const named = new Set(
    planned.flatMap(({ partition, logFiles }) => logFiles.map((name) => joinPath(partition, name))),
  );
  for (const { partition, logFiles: all } of slices) {
    const logFiles = all.filter(({ name }) => !named.has(joinPath(partition, name)));
    const { blocks } = await readCommittedBlocks(storage, { partition, logFiles }, (t) =>
      timeline.isCommitted(t),
    );
    if (!blocks[0]) continue;
    throw new RefusedError(
      `${storage.describe(blocks[0].path)} holds committed rows, but the plan ${time} does not name it, so Hudi ` +
        'would lose them. The native engine reads every log of a slice.',
    );
  }
}

/**
 * Runs a check, and ignores an `UnsupportedError`. Data that Laketender cannot read is the reason for using
 * Spark, and is left to Hudi.
 */
async function asFarAsSupported(check: () => Promise<unknown>): Promise<void> {
  try {
    await check();
  } catch (error) {
    if (!(error instanceof UnsupportedError)) throw error;
  }
}

/**
 * Refuses slices with deletes that Spark would undo. On table version 8, Spark treats a changelog row whose
 * `_hoodie_operation` is `D` as an ordinary row, and would write it back.
 */
async function refuseDisputedDeletes(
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
