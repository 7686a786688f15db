import type { NewJob } from '@laketender/contracts';
import type { Store } from '@laketender/store';

/** Checkpoints are read as the job starts, so that one which was set while it waited still holds it back. */
export async function withConsumerCheckpoints(
  request: NewJob,
  tableId: string,
  store: Store,
): Promise<NewJob> {
  if (request.service !== 'cleaning' && request.service !== 'archival') return request;
  const where = { tableId, expiresAt: { gt: await store.now() } };
  const slowest = await store.db.consumer.findFirst({ where, orderBy: { instant: 'asc' } });
  const [keepFrom] = [request.keepFrom, slowest?.instant].filter((time) => time !== undefined).sort();
  return { ...request, keepFrom };
}
