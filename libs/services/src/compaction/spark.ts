import { RefusedError } from '@laketender/common/errors';
import { fileGroupKey, type FileGroup, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { AttemptResult, ClaimedPlan, Execution } from '../service/execution.ts';
import { latestSlicesOf } from '../service/selection.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { handOver } from '../spark/hand-over.ts';
import { assertNoGroupLost, checkInputs, refuseOverlookedLogs } from '../spark/input-checks.ts';
import type { SparkJob } from '../spark/job.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import { verifyRewrite } from '../spark/verification/verify-rewrite.ts';
import { needsChangeData } from './change-data.ts';
import { slicesOfPlan, type PendingPlan } from './plan.ts';
import { slicesFitForHudi, unlessKeysReturned } from './returning-keys/spark-guard.ts';
import type { CompactionAdmission, CompactionOptions, CompactionSteps } from './steps.ts';

export function sparkCompaction(job: SparkJob, options: CompactionOptions): CompactionSteps {
  return {
    admit: (groups) => admit(job, groups, options),
    plansLateLogs: false,
    execute: (claimed) => execute(job, claimed),
  };
}

async function admit(
  job: SparkJob,
  groups: FileGroup[],
  { pendingOnly }: CompactionOptions,
): Promise<CompactionAdmission | null> {
  const { table } = job;
  const execution = await job.execution();
  await assertNoGroupLost(table, groups);
  if (table.config.type !== 'MERGE_ON_READ') return null;
  await refuseFlinkChangelog(execution);
  for (const instant of table.timeline.pendingCompactions) await checkedPlanOf(table, instant);
  const newest = pendingOnly ? [] : groups.flatMap(({ slices }) => slices.slice(-1));
  return {
    ...(await slicesFitForHudi(execution, newest)),
    async checkInputs(plans) {
      for (const { instant, slices } of plans)
        await checkInputs(execution, instant ? slices : asRead(slices, groups), instant ?? undefined);
    },
  };
}

/**
 * Returns the slices as a snapshot reads them. The newest slice behind a pending plan has no base file yet, and is
 * whole only with the slice that the plan folds.
 */
function asRead(slices: FileSlice[], groups: FileGroup[]): FileSlice[] {
  const chosen = new Set(slices.map(({ partition, fileId }) => fileGroupKey(partition, fileId)));
  return latestSlicesOf(
    groups.filter(({ partition, fileId }) => chosen.has(fileGroupKey(partition, fileId))),
  );
}

/** Hudi writes the files, we verify them, and only then does Hudi commit. */
function execute(job: SparkJob, claimed: ClaimedPlan): Promise<AttemptResult<SparkReceipt>> {
  const { table, instant, onProgress } = claimed;
  const { time } = instant;
  return handOver(job, claimed, async (commit) => {
    const { plannedBy, slices: inputs } = await checkedPlanOf(table, instant);
    onProgress(`Hudi is compacting ${time}`);
    await job.open();
    const stats = await job.run<WriteStat[]>('compact', { instant: time });
    onProgress(`Verifying ${time}`);
    const rewrite = { service: 'compaction', time, inputs, stats } as const;
    const { method, limitedBy, ...found } = await verifyRewrite(table, rewrite, job.settings, claimed);
    await unlessKeysReturned(claimed, rewrite, (concurrentWrites) => commit(undefined, concurrentWrites));
    return { plannedBy, ...found, verification: { method, when: 'before-commit', limitedBy } };
  });
}

async function refuseFlinkChangelog({ table, writerProfile }: Execution): Promise<void> {
  if (!(await needsChangeData(table, writerProfile))) return;
  throw new RefusedError(
    `${table.storage.location}: Flink writes this table with change data capture (hoodie.table.cdc.enabled), and ` +
      'reads the changes from files that each compaction must write. Only the native engine writes and verifies those.',
  );
}

async function checkedPlanOf(table: HudiTable, instant: Instant): Promise<PendingPlan> {
  const plan = await slicesOfPlan(table, instant);
  await refuseOutsidePaths(table, instant);
  await refuseOverlookedLogs(
    table,
    instant.time,
    (await table.timeline.compactionPlan(instant)).operations,
    plan.slices,
  );
  return plan;
}
