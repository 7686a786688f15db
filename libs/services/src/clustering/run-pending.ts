import { messageOf } from '@laketender/common/errors';
import { reloadTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { withdrawEarlierPlan, type Execution } from '../service/execution.ts';
import { plannerOf } from '../service/planning.ts';
import { pendingClusterings, type PendingClustering } from './pending-plan.ts';

/**
 * Has `run` execute each pending plan, and adds the results to `receipts`. A plan that Laketender made is
 * withdrawn if it fails.
 */
export async function runPendingClusterings<Receipt>(
  execution: Execution,
  receipts: Receipt[],
  run: (pending: PendingClustering) => Promise<Receipt | null>,
): Promise<void> {
  for (const pending of await pendingClusterings(await reloadTable(execution.table))) {
    try {
      const receipt = await run(pending);
      if (receipt) receipts.push(receipt);
    } catch (error) {
      // While a plan is pending, the writers' updates to its file groups are rejected.
      if (plannerOf(pending.plan.extraMetadata) === 'laketender' && !execution.signal?.aborted) {
        await withdrawEarlierPlan(execution, CLUSTERING, pending.instant.time).catch((cause: unknown) =>
          execution.onProgress(`The plan ${pending.instant.time} is left pending: ${messageOf(cause)}`),
        );
      }
      throw error;
    }
  }
}
