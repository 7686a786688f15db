import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import { ARCHIVAL_DRIVER } from '../archival/driver.ts';
import { CLEANING_DRIVER } from '../cleaning/driver.ts';
import { CLUSTERING_DRIVER } from '../clustering/driver.ts';
import { COMPACTION_DRIVER } from '../compaction/driver.ts';
import { cleanerPolicyOf } from '../doctor/cleaner-policy.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from '../doctor/diagnostic-context.ts';
import type { Fix } from '../doctor/violation.ts';
import { runMetadataUpkeep } from '../metadata-upkeep/run-metadata-upkeep.ts';
import { ROLLBACK_DRIVER } from '../rollback/driver.ts';
import { runDriver } from '../run-driver.ts';
import type { Outcome } from '../service/outcome.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { TableHandle } from '../service/table-handle.ts';
import { deleteReplaced } from './delete-replaced.ts';

export type ServiceRun = RunOptions & Pick<SettingsOf<'repair'>, 'force' | 'quietMinutes'>;

export interface ServiceStep {
  action: string;
  run(table: TableHandle, options: ServiceRun): Promise<Outcome>;
}

const MAX_PLAN_BYTES = 10 * 2 ** 30;
const RUN_PENDING: Record<(Fix & { kind: 'run-plans' })['service'], ServiceStep['run']> = {
  compaction: (table, options) => runDriver(COMPACTION_DRIVER, table, { ...options, pendingOnly: true }),
  clustering: (table, options) => runDriver(CLUSTERING_DRIVER, table, { ...options, pendingOnly: true }),
  cleaning: (table, options) => runDriver(CLEANING_DRIVER, table, { ...options, pendingOnly: true }),
};

/** Returns the service runs that carry out these repairs. Repairs of one kind share a run where they can. */
export async function serviceStepsOf(fixes: Fix[], context: DiagnosticContext): Promise<ServiceStep[]> {
  const { keepHours, keepMax, targetFileBytes = DOCTOR_DEFAULTS.targetFileBytes } = context.input;
  const keepFrom = context.slowestCheckpoint;
  const of = <Kind extends Fix['kind']>(kind: Kind): (Fix & { kind: Kind })[] =>
    fixes.filter((fix): fix is Fix & { kind: Kind } => fix.kind === kind);
  const steps: ServiceStep[] = [];
  const add = (action: string, run: ServiceStep['run']): number => steps.push({ action, run });

  for (const { time } of of('roll-back'))
    add(`Roll back ${time}`, (table, options) =>
      runDriver(ROLLBACK_DRIVER, table, { ...options, instant: time }),
    );
  for (const { service } of of('run-plans')) add(`Run the pending ${service} plans`, RUN_PENDING[service]);
  if (of('compact').length > 0) {
    const partitions = of('compact').map(({ partition }) => partition);
    add('Compact the partitions with overdue file groups', (table, options) =>
      runDriver(COMPACTION_DRIVER, table, { ...options, partitions, maxBytes: MAX_PLAN_BYTES }),
    );
  }
  if (of('cluster').length > 0) {
    const partitions = of('cluster').map(({ partition }) => partition);
    const sizes = { targetFileBytes, smallFileBytes: targetFileBytes / 4, maxBytes: MAX_PLAN_BYTES };
    add('Cluster the small files of quiet partitions', (table, options) =>
      runDriver(CLUSTERING_DRIVER, table, {
        ...options,
        ...sizes,
        partitions,
        quietMinutes: options.quietMinutes ?? SERVICE_DEFAULTS.repairQuietMinutes,
      }),
    );
  }
  if (of('delete-replaced').length > 0)
    add('Delete the replaced file groups', (table, options) =>
      deleteReplaced(table, of('delete-replaced'), options),
    );
  const before = of('archive').map(({ first }) => first);
  if (of('clean').length > 0 || before.includes('clean')) {
    const policy = await cleanerPolicyOf(context);
    add('Clean', (table, options) => runDriver(CLEANING_DRIVER, table, { ...options, ...policy, keepFrom }));
  }
  const bounds = keepMax === undefined ? {} : { keepMax, keepMin: Math.max(2, keepMax - 10) };
  if (before.includes('compact-metadata'))
    add('Compact the metadata table', (table, options) =>
      runMetadataUpkeep(table, { ...options, ...bounds, force: true }),
    );
  if (before.length > 0)
    add('Archive', (table, options) =>
      runDriver(ARCHIVAL_DRIVER, table, { ...options, ...bounds, keepHours, keepFrom }),
    );
  return steps;
}
