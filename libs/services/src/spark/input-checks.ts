import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import { joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { CommittedFiles } from '@laketender/table-format/file-system-view/committed-files';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { refuseDisputedDeletes } from '../compaction/flink-tables.ts';
import type { Execution } from '../service/execution.ts';
import { checkPartitionsExist } from '../service/selection.ts';

/**
 * Returns a table's file groups, after checking them against the declared index and partitions, and checking
 * that no group is lost.
 */
export async function checkedGroupsOf(
  table: HudiTable,
  { index, partitions }: { index?: string | undefined; partitions?: string[] | undefined },
): Promise<FileGroup[]> {
  const groups = await listFileGroups(table);
  if (index !== undefined) await checkDeclaredIndex(table, index, groups);
  checkPartitionsExist(table, groups, partitions);
  const committed = await CommittedFiles.of(table);
  committed.assertNoGroupLost(groups.flatMap((group) => latestSliceOf(group) ?? []));
  return groups;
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
