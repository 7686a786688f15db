import type { NewJob } from '@laketender/contracts/job-requests';
import type { Store } from '@laketender/store/store';

/**
 * Makes a cleaning or an archival keep what the table's consumers need. Checkpoints are read as the job
 * starts, so that a checkpoint which was set while the job was queued still counts.
 */
export async function withConsumerCheckpoints(
  request: NewJob,
  tableId: string,
  store: Store,
): Promise<NewJob> {
  if (request.service !== 'cleaning' && request.service !== 'archival') return request;
  const earliest = await store.consumers.earliestCheckpointOf(tableId);
  const [keepFrom] = [request.keepFrom, earliest].filter((time) => time !== undefined).sort();
  return { ...request, keepFrom };
}
