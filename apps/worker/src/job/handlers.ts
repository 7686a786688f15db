import type { RequestFor, Service } from '@laketender/contracts/job-requests';
import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/work';
import { RunOptions } from '@laketender/engine/run/options';
import { archiveTable } from '@laketender/services/archival/archive-table';
import { cleanTable } from '@laketender/services/cleaning/clean-table';
import { clusterTable } from '@laketender/services/clustering/cluster-table';
import { compactTable } from '@laketender/services/compaction/compact-table';
import { expirePartitions } from '@laketender/services/expiry/expire-partitions';
import { maintainMetadata } from '@laketender/services/metadata-upkeep/maintain-metadata';
import { repairTable } from '@laketender/services/repair/run-repair';
import { restoreTable } from '@laketender/services/restore/restore-table';
import { rollBackTable } from '@laketender/services/rollback/roll-back-table';
import { createSavepoint } from '@laketender/services/savepoint/create-savepoint';
import { deleteSavepoint } from '@laketender/services/savepoint/delete-savepoint';
import { trialTable } from '@laketender/services/trial/trial-table';
import { openStorage } from '@laketender/storage/open-storage';
import { loadTable } from '@laketender/table-format/table/hudi-table';
import { isWrite } from '@laketender/table-format/timeline/instant';
import { outcomeOfService, outcomeOfTrial, type ServiceOutcome } from './outcomes.ts';

/** What the table's settings and the worker give to every service. */
export interface Run extends RunOptions {
  path: string;
  requestedBy: string;
  circumstances: WorkOrder['circumstances'];
}

type Handler<S extends Service> = (request: RequestFor<S>, run: Run) => Promise<AttemptOutcome>;

const HANDLERS: { [S in Service]: Handler<S> } = {
  compaction: handlerOf(compactTable),
  clustering: handlerOf(clusterTable),
  cleaning: handlerOf(cleanTable),
  archival: handlerOf(archiveTable),
  rollback: handlerOf(rollBackTable),
  expiry: handlerOf(expirePartitions),
  metadata: handlerOf(maintainMetadata),
  'savepoint-deletion': handlerOf(deleteSavepoint),

  async savepoint(request, run) {
    const outcome = await createSavepoint(run.path, {
      ...request,
      ...run,
      createdBy: run.requestedBy,
    });
    return outcomeOfService(request, outcome);
  },

  async restore(request, run) {
    // The timeline is read first, so that `lastWrite` names no write which the preview does not show.
    const { timeline } = await loadTable(openStorage(run.path));
    const lastWrite = timeline.instants.findLast(isWrite)?.time;
    return outcomeOfService(request, await restoreTable(run.path, { ...request, ...run }), lastWrite);
  },

  async repair(request, run) {
    const outcome = await repairTable(run.path, { ...run.circumstances, ...request, ...run });
    return outcomeOfService(request, outcome);
  },

  async trial(request, run) {
    return outcomeOfTrial(await trialTable(run.path, { ...request, ...run, service: request.of }));
  },
};

export function handle<S extends Service>(
  request: RequestFor<S> & { service: S },
  run: Run,
): Promise<AttemptOutcome> {
  const handler: Handler<S> = HANDLERS[request.service];
  return handler(request, run);
}

/**
 * Wraps an engine function as a handler. A request's settings have the same names as the engine's options.
 */
function handlerOf<Request extends WorkOrder['request']>(
  serve: (path: string, options: NoInfer<Request> & Run) => Promise<ServiceOutcome>,
): (request: Request, run: Run) => Promise<AttemptOutcome> {
  return async (request, run) => outcomeOfService(request, await serve(run.path, { ...request, ...run }));
}
