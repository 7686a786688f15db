import { startMeter } from '@laketender/engine/run/cost';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import type { Executor } from '../service/executor.ts';
import { summaryOfRestore } from './receipt.ts';
import { checkNativeRestore } from './restore-obstacles.ts';
import { runRestore } from './run-restore.ts';
import type { RestoreOptions } from './stage-restore.ts';
import type { CheckedRestore, RestoreSteps } from './steps.ts';

export async function nativeRestore(
  executor: Executor,
  _options: RestoreOptions,
  { scanner }: CheckedRestore,
): Promise<RestoreSteps> {
  const { onProgress } = await executor.execution();
  return {
    async check(table, staged) {
      await checkNativeRestore(table, staged);
      return [];
    },
    async restore(hold, staged) {
      const cost = startMeter();
      await checkNativeRestore(hold.table, staged);
      const { savepoint, undone, files, bytes } = summaryOfRestore(staged);
      onProgress(
        `Restoring to ${savepoint}: undoing ${undone.length} ${undone.length === 1 ? 'instant' : 'instants'}`,
      );
      const { time, rollbackLogs } = await runRestore(hold, staged, scanner);
      return {
        service: 'restore',
        engine: 'native',
        instant: time,
        plannedBy: staged.plannedBy,
        rolledBackAttempt: staged.pending?.state === 'inflight',
        verified: true,
        savepoint,
        undone,
        before: { files, bytes },
        after: totalsOfFiles(rollbackLogs),
        ...cost(),
      };
    },
  };
}
