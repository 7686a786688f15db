import { RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import type { LivenessWatch } from '@laketender/table-format/rollback/liveness';
import type { LogScanner } from '@laketender/table-format/rollback/log-contents';
import { rollbackTargetAt } from '@laketender/table-format/rollback/targets';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite } from '@laketender/table-format/timeline/instant';
import type { RunOptions } from '../service/run-options.ts';
import { checkSavepointedFiles, stageRestore, type StagedRestore } from './restore-plan.ts';

export type RestoreOptions = RunOptions & SettingsOf<'restore'>;

export interface Restore {
  scanner: LogScanner;
  watch: LivenessWatch;
  options: RestoreOptions;
}

/** Runs the checks that apply to both engines, and returns what the restore would undo. */
export async function stageChecked(
  table: HudiTable,
  { scanner, watch, options }: Restore,
): Promise<StagedRestore> {
  const staged = await stageRestore(table, options.savepoint, scanner);
  refuseUnseenWrites(table, options.lastWrite);
  await refuseLiveWriters(table, watch);
  // Halfway through a restore, the metadata table's list of files is not reliable.
  if (staged.pending?.state !== 'inflight') await checkSavepointedFiles(table, options.savepoint);
  return staged;
}

function refuseUnseenWrites({ storage, timeline }: HudiTable, lastWrite: string | undefined): void {
  const newest = timeline.instants.findLast(isWrite);
  if (lastWrite === undefined || !newest || newest.time <= lastWrite) return;
  throw new RefusedError(
    `${storage.location}: the restore would also undo the ${newest.action} ${newest.time}, which came after ${lastWrite}. ` +
      'Stop the writers, and look at a new dry run.',
  );
}

async function refuseLiveWriters(table: HudiTable, watch: LivenessWatch): Promise<void> {
  const { storage, timeline } = table;
  for (const { time, action, state } of timeline.pendingWrites) {
    const target = await rollbackTargetAt(table, time);
    // No process is running a service's plan that is only requested.
    if (!target || (state === 'requested' && target.kind !== 'write')) continue;
    const liveness = await watch.livenessOf(table, target);
    // A restore that died has turned completed writes back into pending ones, and their files can be recent.
    const isBeingUndone = timeline.instants.some(
      (i) => i.action === 'restore' && i.state === 'inflight' && i.time > time,
    );
    if (liveness.state !== 'alive' && (liveness.state !== 'undecided' || isBeingUndone)) continue;
    throw new RefusedError(
      `${storage.location}: the ${action} ${time} may be at work, since ${liveness.why}. ` +
        'Stop every writer and service before a restore.',
    );
  }
}

export function isRestored({ pending, undone }: StagedRestore): boolean {
  return !pending && undone.length === 0;
}
