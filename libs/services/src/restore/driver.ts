import { checkDeclaredIndex, refuseOutsideLocations } from '@laketender/engine/run/declared-index';
import { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import { RollbackFileFinder } from '@laketender/table-format/rollback/rollback-file-finder';
import { freeAbandonedLock } from '../service/execution.ts';
import type { Executor } from '../service/executor.ts';
import { nothingToDo, RunRecord, type DrivenOutcome } from '../service/run-record.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import type { ServiceDriver } from '../service-driver.ts';
import { nativeRestore } from './native.ts';
import { summaryOfRestore, type RestoreReceipt, type RestoreSummary } from './receipt.ts';
import type { StagedRestore } from './restore-plan.ts';
import { sparkRestore } from './spark.ts';
import { isRestored, stageChecked, type RestoreOptions } from './stage-restore.ts';
import type { CheckedRestore, RestoreSteps } from './steps.ts';

type RestoreOutcome = DrivenOutcome<RestoreSummary, RestoreReceipt>;

/** Undoes every write after a savepoint, or finishes the pending restore to it. The writers must be stopped. */
export const RESTORE_DRIVER: ServiceDriver<RestoreOptions, RestoreOutcome, RestoreSteps, CheckedRestore> = {
  service: 'restore',
  check,
  async outcomeWithoutEngine({ table, preview }, handle, options) {
    if (!isRestored(preview)) return undefined;
    await freeAbandonedLock(table, handle, options);
    return nothingToDo([whyRestored(preview)]);
  },
  steps: { native: nativeRestore, spark: sparkRestore },
  run: restore,
};

/** Hudi makes none of these checks. */
async function check(handle: TableHandle, options: RestoreOptions): Promise<CheckedRestore> {
  const { writer } = handle;
  const table = await openTableOf(handle, { forHudi: true });
  if (writer.index !== undefined) await checkDeclaredIndex(table, writer.index, []);
  const fileFinder = new RollbackFileFinder(table.storage);
  const tools = {
    scanner: fileFinder.scanner,
    watch: new LivenessWatch(fileFinder, { ...options, ...handle }),
    options,
  };
  const preview = await stageChecked(table, tools);
  if (!isRestored(preview) && !preview.pending)
    await refuseOutsideLocations(table, { writer, force: options.force });
  return { ...tools, table, preview };
}

async function restore(
  executor: Executor,
  steps: RestoreSteps,
  options: RestoreOptions,
  checked: CheckedRestore,
): Promise<RestoreOutcome> {
  const { table, session } = await executor.execution();
  const record = new RunRecord(executor, planOf);
  record.notes.push(...(await steps.check(table, checked.preview)));
  if (options.dryRun) return record.dryRun([summaryOfRestore(checked.preview)]);

  await executor.startForLockedWork();
  await session.exclusively(`the restore to ${options.savepoint}`, async (hold) => {
    const staged = await stageChecked(hold.table, checked);
    if (isRestored(staged)) record.notes.push(whyRestored(staged));
    else record.add(await steps.restore(hold, staged));
  });
  return record.outcome();
}

function whyRestored({ savepoint }: StagedRestore): string {
  return `No write follows the savepoint ${savepoint}.`;
}

function planOf({ instant, savepoint, undone, before }: RestoreReceipt): RestoreSummary {
  return { instant, savepoint, undone, ...before };
}
