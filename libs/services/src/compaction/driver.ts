import { RefusedError } from '@laketender/common/errors';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { FileGroup } from '@laketender/table-format/file-group/file-slice';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { attemptPlan, runAttempt } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { RunRecord, type DrivenOutcome } from '../service/run-record.ts';
import { checkedFileGroups } from '../service/selection.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { nativeCompaction } from './native.ts';
import { backlogOf, backlogPlanner, checkSafeToPlan, slicesOfPlan } from './plan.ts';
import type { CompactionReceipt, CompactionSummary } from './receipt.ts';
import { sparkCompaction } from './spark.ts';
import type { CompactionAdmission, CompactionOptions, CompactionSteps, StagedCompaction } from './steps.ts';
import { chooseSlices } from './strategy.ts';

type CompactionOutcome = DrivenOutcome<CompactionSummary, CompactionReceipt>;

interface StagedWork {
  /** The pending plans, and then the backlog, if there is one. */
  plans: StagedCompaction[];
  /** Why the backlog cannot be planned now, though the pending plans can run. */
  deferred?: string;
}

/** Runs a table's pending compaction plans, then plans and runs the remaining backlog. */
export const COMPACTION_DRIVER: ServiceDriver<CompactionOptions, CompactionOutcome, CompactionSteps> = {
  service: 'compaction',
  check: () => Promise.resolve(),
  needsNative,
  steps: { native: nativeCompaction, spark: sparkCompaction },
  run: compact,
};

async function compact(
  executor: Executor,
  steps: CompactionSteps,
  options: CompactionOptions,
): Promise<CompactionOutcome> {
  const { table, handle } = executor;
  const record = new RunRecord(executor, planOf);
  const groups = await checkedFileGroups(table, handle, options.partitions);
  const admission = await steps.admit(groups);
  if (table.config.type !== 'MERGE_ON_READ') return record.outcome('A copy-on-write table has no logs.');
  const { plans, deferred }: StagedWork = admission
    ? await stage(executor, groups, admission, options)
    : { plans: [] };
  record.notes.push(...(admission?.notes ?? []), ...(deferred === undefined ? [] : [deferred]));
  const execution = await executor.execution();
  if (options.dryRun) return record.dryRun(plans.map(summaryOf));
  if (!admission || plans.length === 0) return record.outcome();

  const runPending = async ({ timeline }: HudiTable, own?: string): Promise<void> => {
    for (const { time } of timeline.pendingCompactions)
      if (time !== own) record.add(await runCompactionPlan(executor, steps, time));
  };
  await executor.start();
  if (table.timeline.pendingCompactions.length > 0) await runPending(await reloadTable(table));
  const hasBacklog = plans.some(({ instant }) => instant === null);
  if (options.pendingOnly || deferred !== undefined || !(hasBacklog || steps.plansLateLogs))
    return record.outcome();
  let attempt = null as Attempt | null;
  // Planning takes the writers' lock, so it is skipped if there is nothing to compact.
  const plan = async (): Promise<void> => {
    if (!hasBacklog && record.receipts.length === 0) return;
    const planner = await backlogPlanner(execution, options, admission.isFit, { table, groups });
    attempt = await execution.session.scheduleAndBegin(COMPACTION, planner);
  };
  if (!(await record.unlessRefused(plan))) return record.outcome();
  if (attempt)
    record.add(await runAttempt(execution, COMPACTION, { attempt }, (claimed) => steps.execute(claimed)));
  // This waits for a plan that another command made in the meantime.
  await runPending(attempt?.table ?? (await reloadTable(table)), attempt?.instantTime);
  return record.outcome();
}

/** Runs and commits a pending plan. Returns null if another process has completed or withdrawn the plan. */
export async function runCompactionPlan(
  executor: Executor,
  steps: CompactionSteps,
  time: string,
): Promise<CompactionReceipt | SparkReceipt | null> {
  return attemptPlan(await executor.execution(), COMPACTION, time, (claimed) => steps.execute(claimed));
}

/** Works out what a compaction would do now, and makes every refusal that is possible in advance. It writes nothing. */
async function stage(
  { table, handle }: Executor,
  groups: FileGroup[],
  admission: CompactionAdmission,
  options: CompactionOptions,
): Promise<StagedWork> {
  const work: StagedWork = { plans: [] };
  for (const instant of table.timeline.pendingCompactions)
    work.plans.push(await slicesOfPlan(table, instant));
  const backlog = options.pendingOnly
    ? []
    : chooseSlices((await backlogOf(table, groups, true)).filter(admission.isFit), options);
  if (backlog.length > 0) {
    try {
      await checkSafeToPlan(table, () => writerProfileOf(table, handle));
      work.plans.push({ instant: null, slices: backlog });
    } catch (error) {
      if (!(error instanceof RefusedError) || work.plans.length === 0) throw error;
      work.deferred = error.message;
    }
  }
  await admission.checkInputs(work.plans);
  return work;
}

/**
 * Whether a streaming writer requires the native engine. Only that engine keeps a key findable when the
 * writer deletes it and writes it again.
 */
async function needsNative(handle: TableHandle): Promise<boolean> {
  if (handle.lock.provider === 'none') return false;
  const { looksOnlyInBaseFiles, leavesGaps } = await writerProfileOf(await openTableOf(handle), handle);
  return looksOnlyInBaseFiles && !leavesGaps;
}

function summaryOf({ instant, slices }: StagedCompaction): CompactionSummary {
  return { instant, fileGroups: slices.length, ...totalOf(slices.map(totalsOfSlice)) };
}

function planOf({ instant, fileGroups, before }: CompactionReceipt): CompactionSummary {
  return { instant, fileGroups: fileGroups.length, ...before };
}
