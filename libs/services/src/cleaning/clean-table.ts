import { RefusedError } from '@laketender/common/errors';
import type { CleaningSettings, RunOptions } from '@laketender/engine/run/options';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import { executionOn } from '../service/execution.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { executePlan } from './execute-plan.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';
import { runStaged, stagerOf } from './run-staged.ts';
import { checkSettings } from './settings.ts';

export type CleaningOptions = RunOptions & CleaningSettings;
export type CleaningOutcome = Outcome<CleaningSummary | ServicePlan, CleaningReceipt | SparkReceipt>;
type NativeOutcome = Outcome<CleaningSummary, CleaningReceipt>;

/** Runs a table's pending clean plans, then deletes the file slices that the policy no longer keeps. */
export async function cleanTable(location: string, options: CleaningOptions): Promise<CleaningOutcome> {
  checkSettings(options);
  return onEngine(location, { service: 'cleaning', options }, (changes) =>
    cleanNatively(location, { ...options, ...changes }),
  );
}

async function cleanNatively(location: string, options: CleaningOptions): Promise<NativeOutcome> {
  const execution = await executionOn(await openTable(location, options), options);
  const stage = stagerOf(execution, options);
  let work = await stage();
  if (options.dryRun) {
    return {
      ...outcomeOf([], work.reason),
      status: 'dry-run',
      plans: work.cleans.map(({ summary }) => summary),
    };
  }

  const receipts: CleaningReceipt[] = [];
  const run = async (time: string, summary: CleaningSummary): Promise<void> => {
    const receipt = await executePlan(time, summary, execution);
    if (receipt) receipts.push(receipt);
  };
  try {
    while (!(await runStaged(work, execution, run))) work = await stage();
  } catch (error) {
    // Once a clean has committed, a refusal is reported as the outcome's reason instead of thrown.
    if (error instanceof RefusedError && receipts.length > 0) return outcomeOf(receipts, error.message);
    throw error;
  }
  return outcomeOf(receipts, work.reason);
}

function outcomeOf(receipts: CleaningReceipt[], reason: string | undefined): NativeOutcome {
  return {
    status: receipts.length > 0 ? 'done' : 'nothing-to-do',
    plans: receipts.map(({ instant, before, policy, oldestReadable, droppedPartitions }) => ({
      instant,
      policy,
      oldestReadable,
      droppedPartitions,
      ...before,
    })),
    receipts,
    ...(reason !== undefined && { reason }),
  };
}
