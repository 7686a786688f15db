import * as format from '@laketender/table-format';
import type { HudiTable, LifeWatch, LogScanner, StagedRestore } from '@laketender/table-format';
import { onEngine, type SparkReceipt } from '../engines/on-engine.ts';
import { checkDeclaredIndex, refuseOutsideLocations } from '../service/declared-index.ts';
import { executionOn } from '../service/execution.ts';
import type { RestoreSettings, RunOptions } from '../service/options.ts';
import { startMeter, type Outcome, type ServicePlan } from '../service/outcome.ts';
import { footprintOfFiles } from './footprint.ts';
import type { RestoreReceipt, RestoreSummary } from './receipt.ts';

export type RestoreOptions = RunOptions & RestoreSettings;
export type RestoreOutcome = Outcome<RestoreSummary | ServicePlan, RestoreReceipt | SparkReceipt>;
type NativeOutcome = Outcome<RestoreSummary, RestoreReceipt>;

interface Restore {
  scanner: LogScanner;
  watch: LifeWatch;
  options: RestoreOptions;
}

/** Undoes every write after a savepoint, or finishes the pending restore to it. The writers must be stopped. */
export async function restoreTable(location: string, options: RestoreOptions): Promise<RestoreOutcome> {
  // Hudi checks none of this, so these refusals must not be taken for a reason to go to Spark.
  const table = await format.loadTable(format.openStorage(location), options);
  if (options.index !== undefined) await checkDeclaredIndex(table, options.index, []);
  const survey = new format.Survey(table.storage);
  const restore = { scanner: survey.scanner, watch: new format.LifeWatch(survey, options), options };
  const staged = await stageChecked(table, restore);
  if (isRestored(staged)) return nothingToDo(staged);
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

async function stageChecked(table: HudiTable, { scanner, watch, options }: Restore): Promise<StagedRestore> {
  const staged = await format.stageRestore(table, options.savepoint, scanner);
  await refuseLiveWriters(table, watch);
  // Halfway through a restore, the metadata table cannot vouch for the files.
  if (staged.pending?.state !== 'inflight') await format.checkSavepointedFiles(table, options.savepoint);
  return staged;
}

async function refuseLiveWriters(table: HudiTable, watch: LifeWatch): Promise<void> {
  const { storage, timeline } = table;
  for (const { time, action, state } of timeline.pendingWrites) {
    const target = await format.rollbackTargetAt(table, time);
    // A service's plan has no writer until someone starts it.
    if (!target || (state === 'requested' && target.kind !== 'write')) continue;
    const vitality = await watch.vitalityOf(table, target);
    // A restore that died has left completed writes pending, and their files can be fresh.
    const isBeingUndone = timeline.instants.some(
      (i) => i.action === 'restore' && i.state === 'inflight' && i.time > time,
    );
    if (vitality.state !== 'alive' && (vitality.state !== 'stirring' || isBeingUndone)) continue;
    throw new format.RefusedError(
      `${storage.location}: the ${action} ${time} may be at work, since ${vitality.why}. ` +
        'Stop every writer and service before a restore.',
    );
  }
}

function isRestored({ pending, undone }: StagedRestore): boolean {
  return !pending && undone.length === 0;
}

function nothingToDo({ savepoint }: StagedRestore): NativeOutcome {
  return {
    status: 'nothing-to-do',
    plans: [],
    receipts: [],
    reason: `No write follows the savepoint ${savepoint}.`,
  };
}

function summaryOf({ pending, savepoint, undone, remains }: StagedRestore): RestoreSummary {
  return {
    instant: pending?.time ?? null,
    savepoint,
    undone: undone.map(({ commitTime, action }) => ({ time: commitTime, action })),
    ...footprintOfFiles(remains.files),
  };
}
