import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { CompactionSettings, RunOptions } from '@laketender/engine/run/options';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { attemptOnSpark } from '../spark/hand-over.ts';
import { checkedGroupsOf, checkInputs, refuseOverlookedLogs } from '../spark/input-checks.ts';
import type { SparkJob } from '../spark/job.ts';
import { collecting, dryRunOf, outcomeOf, type SparkOutcome } from '../spark/outcome.ts';
import { refuseOutsidePaths } from '../spark/plan-paths.ts';
import type { SparkReceipt } from '../spark/receipt.ts';
import { verifyRewrite } from '../spark/verification/verify-rewrite.ts';
import { refuseFlinkChangelog } from './flink-tables.ts';
import { planBacklog, slicesOfPlan, type PendingPlan } from './plan.ts';
import { slicesFitForHudi, unlessKeysReturned } from './returning-keys/spark-guard.ts';
import { chooseWork } from './stage-work.ts';

export async function compactOnSpark(
  job: SparkJob,
  options: RunOptions & CompactionSettings,
): Promise<SparkOutcome> {
  const { execution } = job;
  const { table } = execution;
  const groups = await checkedGroupsOf(table, options);
  if (table.config.type !== 'MERGE_ON_READ') return outcomeOf([], ['A copy-on-write table has no logs.']);
  await refuseFlinkChangelog(execution);
  for (const instant of table.timeline.pendingCompactions) await checkedPlanOf(table, instant);
  const { isFit, notes } = await slicesFitForHudi(
    execution,
    options.pendingOnly ? [] : groups.flatMap(({ slices }) => slices.slice(-1)),
  );
  const { pending, backlog, deferred } = await chooseWork(table, groups, options, isFit);
  const work = [...pending, { instant: null, slices: backlog }].filter(
    ({ instant, slices }) => instant ?? slices[0],
  );
  for (const { instant, slices } of work) await checkInputs(execution, slices, instant ?? undefined);
  if (deferred !== undefined) notes.push(deferred);
  const plans = work.map(({ instant, slices }) => ({
    instant,
    fileGroups: slices.length,
    ...totalOf(slices.map(totalsOfSlice)),
  }));
  if (options.dryRun) return dryRunOf(plans, notes);
  if (plans.length === 0) return outcomeOf([], notes);

  await job.start();
  return collecting(notes, async (receipts) => {
    const runPending = async (): Promise<void> => {
      for (const { time } of (await job.table()).timeline.pendingCompactions) {
        const receipt = await runCompaction(job, time);
        if (receipt) receipts.push(receipt);
      }
    };
    await runPending();
    if (backlog.length === 0) return;
    await planBacklog(execution, options, isFit);
    await runPending();
  });
}

/** Hudi writes the files, we verify them, and only then does Hudi commit. */
export function runCompaction(job: SparkJob, time: string): Promise<SparkReceipt | null> {
  return attemptOnSpark(job, COMPACTION, time, async ({ table, instant, commit }) => {
    const { plannedBy, slices: inputs } = await checkedPlanOf(table, instant);
    job.execution.onProgress(`Hudi is compacting ${time}`);
    await job.open();
    const stats = await job.run<WriteStat[]>('compact', { instant: time });
    job.execution.onProgress(`Verifying ${time}`);
    const rewrite = { service: 'compaction', time, inputs, stats } as const;
    const { method, limitedBy, ...found } = await verifyRewrite(table, rewrite, job.settings, job.execution);
    await unlessKeysReturned({ ...job.execution, table }, rewrite, (concurrentWrites) =>
      commit(undefined, concurrentWrites),
    );
    return { plannedBy, ...found, verification: { method, when: 'before-commit', limitedBy } };
  });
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
