import type { AttemptOutcome, RequestFor, Service, WorkOrder } from '@laketender/contracts';
import * as engine from '@laketender/engine';
import { isWrite, loadTable, openStorage } from '@laketender/table-format';
import { outcomeOfService, outcomeOfTrial, type ServiceOutcome } from './outcomes.ts';

/** What the table's settings and the worker give to every service. */
export interface Run extends engine.RunOptions {
  path: string;
  requestedBy: string;
  circumstances: WorkOrder['circumstances'];
}

type Handler<S extends Service> = (request: RequestFor<S>, run: Run) => Promise<AttemptOutcome>;

const HANDLERS: { [S in Service]: Handler<S> } = {
  compaction: handlerOf(engine.compactTable),
  clustering: handlerOf(engine.clusterTable),
  cleaning: handlerOf(engine.cleanTable),
  archival: handlerOf(engine.archiveTable),
  rollback: handlerOf(engine.rollBackTable),
  expiry: handlerOf(engine.expirePartitions),
  metadata: handlerOf(engine.maintainMetadata),
  'savepoint-deletion': handlerOf(engine.deleteSavepoint),

  async savepoint(request, run) {
    const outcome = await engine.createSavepoint(run.path, {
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
    return outcomeOfService(request, await engine.restoreTable(run.path, { ...request, ...run }), lastWrite);
  },

  async repair(request, run) {
    const outcome = await engine.repairTable(run.path, { ...run.circumstances, ...request, ...run });
    return outcomeOfService(request, outcome);
  },

  async trial(request, run) {
    return outcomeOfTrial(await engine.trialTable(run.path, { ...request, ...run, service: request.of }));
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
