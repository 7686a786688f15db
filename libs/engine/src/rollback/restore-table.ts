import * as format from '@laketender/table-format';
import type { StagedRestore } from '@laketender/table-format';
import { onEngine, type SparkReceipt } from '../engines/on-engine.ts';
import { checkDeclaredIndex, refuseOutsideLocations } from '../service/declared-index.ts';
import { executionOn, tidy } from '../service/execution.ts';
import type { RestoreSettings, RunOptions } from '../service/options.ts';
import { startMeter, type Outcome, type ServicePlan } from '../service/outcome.ts';
import { footprintOfFiles } from './footprint.ts';
import type { RestoreReceipt, RestoreSummary } from './receipt.ts';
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
  const table = await format.loadTable(format.openStorage(location), { ...options, forHudi: true });
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, []);
  const survey = new format.Survey(table.storage);
  const restore = { scanner: survey.scanner, watch: new format.LivenessWatch(survey, options), options };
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
  const table = await format.openTable(location, { ...options, isRestoring: true });
  const { session, onProgress } = await executionOn(table, options);
  await format.checkNativeRestore(table, preview);
  if (options.dryRun) return { status: 'dry-run', plans: [summaryOf(preview)], receipts: [] };

  return session.exclusively(`the restore to ${options.savepoint}`, async (hold) => {
    const cost = startMeter();
    const staged = await stageChecked(hold.table, restore);
    if (isRestored(staged)) return nothingToDo(staged);
    await format.checkNativeRestore(hold.table, staged);
    const { savepoint, undone, files, bytes } = summaryOf(staged);
    onProgress(
      `Restoring to ${savepoint}: undoing ${undone.length} ${undone.length === 1 ? 'instant' : 'instants'}`,
    );
    const { time, rollbackLogs } = await format.runRestore(hold, staged, scanner);
    const receipt: RestoreReceipt = {
      ...{ service: 'restore', engine: 'native', instant: time, plannedBy: staged.plannedBy },
      ...{ rolledBackAttempt: staged.pending?.state === 'inflight', verified: true, savepoint, undone },
      ...{ before: { files, bytes }, after: footprintOfFiles(rollbackLogs), ...cost() },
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
    ...footprintOfFiles(rollbackFiles.files),
  };
}
