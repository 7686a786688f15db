import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { verifyMarked } from '../clustering/verify-after-commit.ts';
import { attemptPlan } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { RunRecord, type DrivenOutcome } from '../service/run-record.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { TableHandle } from '../service/table-handle.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { NATIVE_CLEANING } from './native.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';
import { runStaged, stagerOf } from './run-staged.ts';
import { checkSettings } from './settings.ts';
import { sparkCleaning } from './spark.ts';
import type { CleaningOptions, CleaningSteps } from './steps.ts';

type CleaningOutcome = DrivenOutcome<CleaningSummary, CleaningReceipt>;

/** Runs a table's pending clean plans, then deletes the file slices that the policy no longer keeps. */
export const CLEANING_DRIVER: ServiceDriver<CleaningOptions, CleaningOutcome, CleaningSteps> = {
  service: 'cleaning',
  check,
  steps: { native: () => NATIVE_CLEANING, spark: sparkCleaning },
  run: clean,
};

async function check(handle: TableHandle, options: CleaningOptions): Promise<void> {
  checkSettings(options);
  if (!options.dryRun) await verifyMarked(handle, options);
}

async function clean(
  executor: Executor,
  steps: CleaningSteps,
  options: CleaningOptions,
): Promise<CleaningOutcome> {
  const execution = await executor.execution();
  const record = new RunRecord(executor, planOf);
  const stage = stagerOf(execution, executor.handle, options);
  let work = steps.narrow(await stage());
  await steps.checkPendingPlans();
  if (!options.dryRun && work.cleans.length > 0) {
    await executor.start();
    const run = async (time: string, summary: CleaningSummary): Promise<void> => {
      record.receipts.push(...(await runCleanPlan(executor, steps, time, summary)));
    };
    await record.unlessRefused(async () => {
      while (!(await runStaged(work, execution, run))) work = steps.narrow(await stage());
    });
  }
  const reason = work.reason ?? (record.receipts.length === 0 ? work.whyIdle : undefined);
  if (reason !== undefined) record.notes.unshift(reason);
  return options.dryRun ? record.dryRun(work.cleans.map(({ summary }) => summary)) : record.outcome();
}

/** Runs and commits a pending plan. Returns no receipt if another process has completed or withdrawn the plan. */
export async function runCleanPlan(
  executor: Executor,
  steps: CleaningSteps,
  time: string,
  summary: Pick<CleaningSummary, 'oldestReadable'>,
): Promise<(CleaningReceipt | SparkReceipt)[]> {
  const result = await attemptPlan(await executor.execution(), CLEAN, time, (claimed) =>
    steps.execute(claimed, summary),
  );
  if (!result) return [];
  const { receipt, others, ...attempted } = result;
  const { rolledBackAttempt } = attempted;
  return [
    { ...receipt, ...attempted },
    ...others.map((other) => ({ ...other, rolledBackAttempt, wallMs: 0, cpuMs: 0 })),
  ];
}

function planOf({
  instant,
  before,
  policy,
  oldestReadable,
  droppedPartitions,
}: CleaningReceipt): CleaningSummary {
  return { instant, policy, oldestReadable, droppedPartitions, ...before };
}
