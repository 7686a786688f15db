import * as format from '@laketender/table-format';
import type { HudiTable } from '@laketender/table-format';
import { onEngine, type SparkReceipt } from '../engines/on-engine.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import type { CleaningSettings, RunOptions } from '../service/options.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { executePlan } from './execute-plan.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';
import { checkSettings, DEFAULT_BATCH_FILES, retentionOf } from './settings.ts';
import { stageWork, type StagedWork } from './stage-work.ts';
import { refuseUnverified } from './unverified.ts';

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
  const execution = await executionOn(await format.openTable(location, options), options);
  const retention = options.pendingOnly ? null : retentionOf(options, execution.session.clock);
  const { batchFiles = DEFAULT_BATCH_FILES, index } = options;
  const stage = async (): Promise<StagedWork> =>
    stageWork(await format.reloadTable(execution.table), { retention, batchFiles, index });
  let work = await stage();
  if (options.dryRun) {
    return {
      ...outcomeOf([], work.reason),
      status: 'dry-run',
      plans: work.cleans.map(({ summary }) => summary),
    };
  }

  const receipts: CleaningReceipt[] = [];
  try {
    while (!(await runStaged(work, execution, receipts))) work = await stage();
  } catch (error) {
    // Once we have committed something, it is no refusal.
    if (error instanceof format.RefusedError && receipts.length > 0)
      return outcomeOf(receipts, error.message);
    throw error;
  }
  return outcomeOf(receipts, work.reason);
}

/** Adds to `receipts`. False if the table has changed so that the rest must be staged again. */
async function runStaged(
  { table, cleans }: StagedWork,
  execution: Execution,
  receipts: CleaningReceipt[],
): Promise<boolean> {
  const ours = new Set<string>();
  for (const clean of cleans) {
    // The table was listed without the lock, and is not listed again under it.
    const time =
      'time' in clean
        ? clean.time
        : await execution.session.schedule(format.CLEAN, async (fresh) => {
            await refuseUnverified(fresh.storage);
            return stillHolds(table, fresh, ours) ? clean.plan(fresh) : null;
          });
    if (time === null) return false;
    ours.add(time);
    const receipt = await executePlan(time, clean.summary, execution);
    if (receipt) receipts.push(receipt);
  }
  return true;
}

/** New writes only add files. A savepoint, a rolled-back commit or another's clean changes which can go. */
function stillHolds(staged: HudiTable, fresh: HudiTable, ours: ReadonlySet<string>): boolean {
  const isKnown = ({ time, action, state }: format.Instant): boolean =>
    action === 'clean'
      ? state === 'completed' && (ours.has(time) || staged.timeline.instantAt(time, action) !== undefined)
      : !['savepoint', 'restore'].includes(action) ||
        staged.timeline.instantAt(time, action)?.state === state;
  return (
    fresh.timeline.instants.every(isKnown) &&
    staged.timeline.completedWrites.every(({ time }) => fresh.timeline.isCommitted(time))
  );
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
