import type { ClusteringSettings, RunOptions } from '@laketender/engine/run/options';
import { archiveTable } from '../archival/archive-table.ts';
import { cleanTable } from '../cleaning/clean-table.ts';
import { clusterTable } from '../clustering/cluster-table.ts';
import { compactTable } from '../compaction/compact-table.ts';
import { cleanerPolicyOf } from '../doctor/cleaner-policy.ts';
import { DOCTOR_DEFAULTS, type DiagnosticContext } from '../doctor/diagnostic-context.ts';
import type { Fix } from '../doctor/violation.ts';
import { maintainMetadata } from '../metadata-upkeep/maintain-metadata.ts';
import { rollBackTable } from '../rollback/roll-back-table.ts';
import type { Outcome } from '../service/outcome.ts';
import { deleteReplaced } from './delete-replaced.ts';

export type ServiceRun = RunOptions & Pick<ClusteringSettings, 'force' | 'quietMinutes'>;

export interface ServiceStep {
  action: string;
  run(options: ServiceRun): Promise<Outcome>;
}

const MAX_PLAN_BYTES = 10 * 2 ** 30;
const QUIET_MINUTES = 60;
const PENDING = { compaction: compactTable, clustering: clusterTable, cleaning: cleanTable };

/** Returns the service runs that carry out these repairs. Repairs of one kind share a run where they can. */
export async function serviceStepsOf(fixes: Fix[], context: DiagnosticContext): Promise<ServiceStep[]> {
  const { location } = context.storage;
  const { keepHours, keepMax, targetFileBytes = DOCTOR_DEFAULTS.targetFileBytes } = context.given;
  const keepFrom = context.slowestCheckpoint;
  const of = <Kind extends Fix['kind']>(kind: Kind): (Fix & { kind: Kind })[] =>
    fixes.filter((fix): fix is Fix & { kind: Kind } => fix.kind === kind);
  const steps: ServiceStep[] = [];
  const add = (action: string, run: ServiceStep['run']): number => steps.push({ action, run });

  for (const { time } of of('roll-back'))
    add(`Roll back ${time}`, (options) => rollBackTable(location, { ...options, instant: time }));
  for (const { service } of of('run-plans'))
    add(`Run the pending ${service} plans`, (options) =>
      PENDING[service](location, { ...options, pendingOnly: true }),
    );
  if (of('compact').length > 0) {
    const partitions = of('compact').map(({ partition }) => partition);
    add('Compact the partitions with overdue file groups', (options) =>
      compactTable(location, { ...options, partitions, maxBytes: MAX_PLAN_BYTES }),
    );
  }
  if (of('cluster').length > 0) {
    const partitions = of('cluster').map(({ partition }) => partition);
    const sizes = { targetFileBytes, smallFileBytes: targetFileBytes / 4, maxBytes: MAX_PLAN_BYTES };
    add('Cluster the small files of quiet partitions', (options) =>
      clusterTable(location, {
        ...options,
        ...sizes,
        partitions,
        quietMinutes: options.quietMinutes ?? QUIET_MINUTES,
      }),
    );
  }
  if (of('delete-replaced').length > 0)
    add('Delete the replaced file groups', (options) =>
      deleteReplaced(location, of('delete-replaced'), options),
    );
  const before = of('archive').map(({ first }) => first);
  if (of('clean').length > 0 || before.includes('clean')) {
    const policy = await cleanerPolicyOf(context);
    add('Clean', (options) => cleanTable(location, { ...options, ...policy, keepFrom }));
  }
  const bounds = keepMax === undefined ? {} : { keepMax, keepMin: Math.max(2, keepMax - 10) };
  if (before.includes('compact-metadata'))
    add('Compact the metadata table', (options) =>
      maintainMetadata(location, { ...options, ...bounds, force: true }),
    );
  if (before.length > 0)
    add('Archive', (options) => archiveTable(location, { ...options, ...bounds, keepHours, keepFrom }));
  return steps;
}
