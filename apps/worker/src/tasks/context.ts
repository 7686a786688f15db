import type { WorkerOptions } from '../options.ts';
import type { ProcessPool } from '../process/process-pool.ts';
import type { StorageWatch } from './storage-watch.ts';

/** What the handlers of a worker's tasks share. */
export interface WorkerContext extends WorkerOptions {
  id: string;
  /** The worker's host and process id. */
  name: string;
  storage: StorageWatch;
  /** Each kind has its own processes, but batches and refreshes share those of jobs. */
  processes: Record<'job' | 'query' | 'ingestion' | 'full-check', ProcessPool>;
}
