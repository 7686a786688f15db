import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/job-work';
import { runService } from '@laketender/services/registry';
import type { RunOptions } from '@laketender/services/service/run-options';
import type { TableHandle } from '@laketender/services/service/table-handle';
import type { WorkerPool } from '@laketender/services/service/worker-pool';
import { loadTable } from '@laketender/table-format/table/hudi-table';
import { isWrite } from '@laketender/table-format/timeline/instant';
import { outcomeOfService, outcomeOfTrial } from './outcomes.ts';

/** Runs a job's service through the registry, and adds what only a job has. */
export async function runJobService(
  { request, requestedBy, circumstances }: WorkOrder,
  table: TableHandle,
  run: RunOptions,
  pool: WorkerPool,
): Promise<AttemptOutcome> {
  switch (request.service) {
    case 'savepoint': {
      const outcome = await runService('savepoint', table, { ...request, ...run, createdBy: requestedBy });
      return outcomeOfService(request, outcome);
    }
    case 'restore': {
      // The timeline is read first, so that `lastWrite` names no write which the preview does not show.
      const { timeline } = await loadTable(table.storage);
      const lastWrite = timeline.instants.findLast(isWrite)?.time;
      return outcomeOfService(request, await runService('restore', table, { ...request, ...run }), lastWrite);
    }
    case 'repair':
      return outcomeOfService(
        request,
        await runService('repair', table, { ...circumstances, ...request, ...run }),
      );
    case 'trial':
      return outcomeOfTrial(await runService('trial', table, { ...request, ...run }));
    default:
      return outcomeOfService(
        request,
        await runService(request.service, table, { ...request, ...run, pool }),
      );
  }
}
