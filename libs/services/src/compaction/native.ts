import { mapConcurrent } from '@laketender/common/concurrency';
import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { changeSchemaOf } from '@laketender/engine/change-data/change-schema';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { codecOfNewest } from '@laketender/engine/merge/base-footers';
import { prepareSlice, SLICE_CONCURRENCY } from '@laketender/engine/merge/prepare-slice';
import { shapeOf, shapeOfPlan } from '@laketender/engine/merge/table-shape';
import {
  compactedSlicesOf,
  compactionUnitsOf,
  type CompactionResult,
} from '@laketender/engine/rewrite/compaction-units';
import { totalOf } from '@laketender/engine/run/file-totals';
import type { FileGroup } from '@laketender/table-format/file-group/file-slice';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { freeAbandonedLock, type AttemptResult, type ClaimedPlan } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { latestSlicesOf } from '../service/selection.ts';
import { assertEachRewrittenOnce, runUnits, slotsFor, type Work } from '../service/units.ts';
import { needsChangeData } from './change-data.ts';
import { commitCompaction } from './commit-compaction.ts';
import { slicesOfPlan } from './plan.ts';
import type { CompactionReceipt } from './receipt.ts';
import type { CompactionAdmission, CompactionOptions, CompactionSteps } from './steps.ts';

export interface CompactionWork extends Work<'compaction'> {
  plannedBy: CompactionReceipt['plannedBy'];
}

export async function nativeCompaction(
  executor: Executor,
  options: CompactionOptions,
): Promise<CompactionSteps> {
  shareMemory(options.memoryBytes ?? DEFAULT_MEMORY_BYTES, 1);
  // A write that is blocked on a dead run's lock would make the staging refuse every time.
  await freeAbandonedLock(executor.table, executor.handle, options);
  return { admit: (groups) => admit(executor, groups), plansLateLogs: true, execute };
}

async function admit({ table, handle }: Executor, groups: FileGroup[]): Promise<CompactionAdmission | null> {
  const latest = latestSlicesOf(groups);
  const shape = table.config.type === 'MERGE_ON_READ' ? await shapeOf(table, latest) : null;
  if (!shape) return null;
  shape.committed.assertNoGroupLost(latest);
  return {
    isFit: () => true,
    notes: [],
    async checkInputs() {
      // A slice without logs is checked too: its logs may have been lost.
      await mapConcurrent(SLICE_CONCURRENCY, latest, async (slice) => {
        await (slice.logFiles.length > 0 ? prepareSlice(shape, slice) : shape.committed.blocksOf(slice));
      });
      // An unknown logging mode for change data is refused here, before anything is written.
      if (await needsChangeData(table, () => writerProfileOf(table, handle))) changeSchemaOf(shape);
    },
  };
}

async function execute(claimed: ClaimedPlan): Promise<AttemptResult<CompactionReceipt>> {
  const { instant, onProgress } = claimed;
  const work = await splitCompaction(claimed);
  const count = work.units.reduce((sum, { slices }) => sum + slices.length, 0);
  onProgress(`Compacting ${count} file ${count === 1 ? 'group' : 'groups'} as ${instant.time}`);
  const { results, ...shared } = await runUnits(claimed, 'compaction', work);
  return { ...(await finishCompaction(claimed, work, results)), ...shared };
}

export async function splitCompaction(claimed: ClaimedPlan): Promise<CompactionWork> {
  const { table, instant, attempt, writerProfile } = claimed;
  const { plannedBy, slices } = await slicesOfPlan(table, instant);
  const shape = await shapeOfPlan(table, slices, instant.time);
  const usualCodec = await codecOfNewest(table.storage, slices);
  const writesChangeData = await needsChangeData(table, writerProfile);
  const slots = await slotsFor(claimed, slices);
  const units = compactionUnitsOf(slices, attempt, { usualCodec, writesChangeData }, slots);
  return { plannedBy, shape, units, slots };
}

/** Commits the results of all the plan's units at once. */
export async function finishCompaction(
  claimed: ClaimedPlan,
  { plannedBy, shape, units }: CompactionWork,
  results: CompactionResult[],
): Promise<AttemptResult<CompactionReceipt>> {
  const compacted = compactedSlicesOf(results).map((slice) => ({ ...slice, keptRows: 0 }));
  assertEachRewrittenOnce(
    claimed,
    units.flatMap(({ slices }) => slices),
    compacted.map(({ folded }) => folded),
  );
  await commitCompaction(claimed, claimed.attempt, shape, compacted);
  const fileGroups = compacted.map(({ receipt }) => receipt);
  return {
    service: 'compaction',
    engine: 'native',
    plannedBy,
    verified: true,
    ...sumOfRows(fileGroups),
    before: totalOf(fileGroups.map(({ before }) => before)),
    after: totalOf(fileGroups.map(({ after }) => after)),
    fileGroups,
  };
}
