import { RefusedError } from '@laketender/common/errors';
import { startMeter } from '@laketender/engine/run/cost';
import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import { openStorage } from '@laketender/storage/open-storage';
import type { RollbackFiles } from '@laketender/table-format/instants/rollback-files';
import { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import {
  rollBackTarget,
  stageRollback,
  type RollbackResult,
} from '@laketender/table-format/rollback/roll-back-target';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import { loadTable, openTable } from '@laketender/table-format/table/hudi-table';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import { executionOn, type Execution } from '../service/execution.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { awaitVerdict, chooseRollbacks, judge, type RollbackChoice, type RollbackOptions } from './choice.ts';
import type { RollbackReceipt, RollbackSummary } from './receipt.ts';

export type { RollbackOptions };
export type RollbackOutcome = Outcome<RollbackSummary | ServicePlan, RollbackReceipt | SparkReceipt>;
type NativeOutcome = Outcome<RollbackSummary, RollbackReceipt>;

interface Rollback {
  fileFinder: RollbackFileFinder;
  watch: LivenessWatch;
  options: RollbackOptions;
}

/** Rolls back the named instant, or else finishes the pending rollbacks and rolls back every failed write. */
export async function rollBackTable(location: string, options: RollbackOptions): Promise<RollbackOutcome> {
  // Hudi rolls back whatever it is told to. These checks run before the engine is chosen, so that their
  // refusals do not send the rollback to Spark.
  const table = await loadTable(openStorage(location), options);
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, []);
  const fileFinder = new RollbackFileFinder(table.storage);
  const watch = new LivenessWatch(fileFinder, options);
  const choice = await chooseRollbacks(table, watch, options);
  if (choice.targets.length === 0 && options.engine === 'spark') return outcomeOf([], [], choice.notes);
  return onEngine(location, { service: 'rollback', options }, (changes) =>
    rollBackNatively(location, choice, { fileFinder, watch, options: { ...options, ...changes } }),
  );
}

async function rollBackNatively(
  location: string,
  choice: RollbackChoice,
  rollback: Rollback,
): Promise<NativeOutcome> {
  const { fileFinder, options } = rollback;
  const execution = await executionOn(await openTable(location, options), options);
  // All targets are staged first, so that refusals come before the first write, and the slow listing before
  // the lock is taken.
  const plans: RollbackSummary[] = [];
  for (const target of choice.targets) {
    plans.push(summaryOf(target, await stageRollback(execution.table, target, fileFinder)));
  }
  if (options.dryRun) return { ...outcomeOf(plans, [], choice.notes), status: 'dry-run' };

  const notes = [...choice.notes];
  const receipts: RollbackReceipt[] = [];
  for (const { time } of choice.targets) {
    try {
      const result = await rollBack(execution, time, rollback);
      if (typeof result === 'string') notes.push(result);
      else receipts.push(result);
    } catch (error) {
      // The table changed meanwhile. Once a rollback is done, the refusal is reported instead of thrown.
      if (!(error instanceof RefusedError) || receipts.length === 0) throw error;
      notes.push(error.message);
    }
  }
  const done = receipts.map(({ instant, rolledBack, before, after }) => ({
    instant,
    rolledBack,
    ...before,
    rollbackLogs: after.files,
  }));
  return outcomeOf(done, receipts, notes);
}

/**
 * Checks the instant again under the lock, and rolls it back. Returns the reason if it is left alone after
 * all.
 */
async function rollBack(
  execution: Execution,
  time: string,
  rollback: Rollback,
): Promise<RollbackReceipt | string> {
  const { fileFinder, watch, options } = rollback;
  for (;;) {
    const result = await execution.session.exclusively(`the rollback of ${time}`, async (hold) => {
      const verdict = await judge(hold.table, time, watch, options);
      if (verdict.is !== 'due') return verdict.is === 'spared' ? verdict.why : null;
      const { target } = verdict;
      execution.onProgress(`Rolling back the ${target.action} ${time}`);
      const cost = startMeter();
      return { ...receiptOf(target, await rollBackTarget(hold, target, fileFinder)), ...cost() };
    });
    if (result !== null) return result;
    await awaitVerdict(execution.table, time, watch, options);
  }
}

function receiptOf(
  { time, action, kind, rollback }: RollbackTarget,
  result: RollbackResult,
): Omit<RollbackReceipt, 'wallMs' | 'cpuMs'> {
  return {
    service: 'rollback',
    engine: 'native',
    instant: result.time,
    plannedBy: rollback?.plannedBy ?? 'laketender',
    rolledBackAttempt: rollback?.instant.state === 'inflight',
    verified: true,
    rolledBack: { time, action },
    planKept: kind === 'compaction',
    reachedMetadataTable: result.reachedMetadataTable,
    before: totalsOfFiles(result.rollbackFiles.files),
    after: totalsOfFiles(result.rollbackLogs),
  };
}

function summaryOf(
  { time, action, rollback }: RollbackTarget,
  { files, slices }: RollbackFiles,
): RollbackSummary {
  return {
    instant: rollback?.instant.time ?? null,
    rolledBack: { time, action },
    ...totalsOfFiles(files),
    rollbackLogs: slices.filter(({ uncancelled }) => uncancelled.length > 0).length,
  };
}

function outcomeOf(plans: RollbackSummary[], receipts: RollbackReceipt[], notes: string[]): NativeOutcome {
  return {
    status: receipts.length > 0 ? 'done' : 'nothing-to-do',
    plans,
    receipts,
    ...(notes.length > 0 && { reason: [...new Set(notes)].join(' ') }),
  };
}
