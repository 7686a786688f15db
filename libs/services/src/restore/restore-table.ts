import { startMeter } from '@laketender/engine/run/cost';
import { checkDeclaredIndex, refuseOutsideLocations } from '@laketender/engine/run/declared-index';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import type { RestoreSettings, RunOptions } from '@laketender/engine/run/options';
import { openStorage } from '@laketender/storage/open-storage';
import { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import { loadTable, openTable } from '@laketender/table-format/table/hudi-table';
import { onEngine, type SparkReceipt } from '../executor/on-engine.ts';
import type { RestoreReceipt, RestoreSummary } from '../rollback/receipt.ts';
import { executionOn, tidy } from '../service/execution.ts';
import type { Outcome, ServicePlan } from '../service/outcome.ts';
import { checkNativeRestore } from './restore-obstacles.ts';
import type { StagedRestore } from './restore-plan.ts';
import { runRestore } from './run-restore.ts';
import { isRestored, stageChecked, type Restore } from './stage-restore.ts';

export type RestoreOptions = RunOptions & RestoreSettings;
export type RestoreOutcome = Outcome<RestoreSummary | ServicePlan, RestoreReceipt | SparkReceipt>;
type NativeOutcome = Outcome<RestoreSummary, RestoreReceipt>;

/**
 * Undoes every write after a savepoint, or finishes the pending restore to it. The writers must be stopped.
 */
export async function restoreTable(location: string, options: RestoreOptions): Promise<RestoreOutcome> {
  // Hudi makes none of these checks. They run before the engine is chosen, so that their refusals do not send
  // the restore to Spark.
  const table = await loadTable(openStorage(location), { ...options, forHudi: true });
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, []);
  const fileFinder = new RollbackFileFinder(table.storage);
  const restore = { scanner: fileFinder.scanner, watch: new LivenessWatch(fileFinder, options), options };
  const staged = await stageChecked(table, restore);
  if (isRestored(staged)) {
    await tidy(table, options);
    return nothingToDo(staged);
  }
  if (!staged.pending) await refuseOutsideLocations(table, options);
  return onEngine(location, { service: 'restore', options }, (changes) =>
    restoreNatively(location, staged, { ...restore, options: { ...options, ...changes } }),
  );
}

async function restoreNatively(
  location: string,
  preview: StagedRestore,
  restore: Restore,
): Promise<NativeOutcome> {
  const { scanner, options } = restore;
  const table = await openTable(location, { ...options, isRestoring: true });
  const { session, onProgress } = await executionOn(table, options);
  await checkNativeRestore(table, preview);
  if (options.dryRun) return { status: 'dry-run', plans: [summaryOf(preview)], receipts: [] };

  return session.exclusively(`the restore to ${options.savepoint}`, async (hold) => {
    const cost = startMeter();
    const staged = await stageChecked(hold.table, restore);
    if (isRestored(staged)) return nothingToDo(staged);
    await checkNativeRestore(hold.table, staged);
    const { savepoint, undone, files, bytes } = summaryOf(staged);
    onProgress(
      `Restoring to ${savepoint}: undoing ${undone.length} ${undone.length === 1 ? 'instant' : 'instants'}`,
    );
    const { time, rollbackLogs } = await runRestore(hold, staged, scanner);
    const receipt: RestoreReceipt = {
      ...{ service: 'restore', engine: 'native', instant: time, plannedBy: staged.plannedBy },
      ...{ rolledBackAttempt: staged.pending?.state === 'inflight', verified: true, savepoint, undone },
      ...{ before: { files, bytes }, after: totalsOfFiles(rollbackLogs), ...cost() },
    };
    return { status: 'done', plans: [{ ...summaryOf(staged), instant: time }], receipts: [receipt] };
  });
}

function nothingToDo({ savepoint }: StagedRestore): NativeOutcome {
  return {
    status: 'nothing-to-do',
    plans: [],
    receipts: [],
    reason: `No write follows the savepoint ${savepoint}.`,
  };
}

function summaryOf({ pending, savepoint, undone, rollbackFiles }: StagedRestore): RestoreSummary {
  return {
    instant: pending?.time ?? null,
    savepoint,
    undone: undone.map(({ commitTime, action }) => ({ time: commitTime, action })),
    ...totalsOfFiles(rollbackFiles.files),
  };
}
