import type { ObserverOptions } from '@laketender/observer/observer';

export interface WorkerOptions extends ObserverOptions {
  pool: string;
  /** How many jobs run at once, each on a different table. */
  concurrency: number;
  memoryBytes: number | undefined;
  /** The engine for jobs that ask for `auto`. */
  engine: 'auto' | 'native' | 'spark';
  /** A compaction or a clustering with more work than this is shared with the pool's other workers. */
  shareAboveBytes: number;
  /** The time limit for one attempt. */
  timeLimitSeconds: number;
  /** How long a worker may go without renewing a lease before its work is given to another worker. */
  leaseMs: number;
  /** The time between two full checks of a table. With 0, a full check runs only on request. */
  fullCheckEveryMs: number;
  /** How many queries run at once, and how long each may run. */
  querySlots: number;
  querySeconds: number;
  /** How many ingestions run at once, each in a process of its own. */
  ingestionSlots: number;
  /** How many projections and steps are refreshed at once. */
  refreshSlots: number;
  /** The built form of `task-process.ts`. */
  program: string;
}
