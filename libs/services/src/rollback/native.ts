import { startMeter } from '@laketender/engine/run/cost';
import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import {
  rollBackTarget,
  stageRollback,
  type RollbackResult,
} from '@laketender/table-format/rollback/roll-back-target';
import type { RollbackTarget } from '@laketender/table-format/rollback/targets';
import type { Executor } from '../service/executor.ts';
import type { RollbackOptions } from './choice.ts';
import type { RollbackReceipt } from './receipt.ts';
import type { CheckedRollback, RollbackSteps } from './steps.ts';

export async function nativeRollback(
  executor: Executor,
  _options: RollbackOptions,
  { fileFinder }: CheckedRollback,
): Promise<RollbackSteps> {
  const { onProgress } = await executor.execution();
  return {
    stage: (table, target) => stageRollback(table, target, fileFinder),
    persists: true,
    async rollBack(hold, target) {
      onProgress(`Rolling back the ${target.action} ${target.time}`);
      const cost = startMeter();
      return { ...receiptOf(target, await rollBackTarget(hold, target, fileFinder)), ...cost() };
    },
  };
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
