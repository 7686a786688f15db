import type { BatchOffer, BatchRun, NextBatch, PoolCapacity } from '@laketender/contracts/batch-work';

/** The workers with which a job can share a rewrite. It offers one plan at a time, and makes one call at a time. */
export interface WorkerPool {
  /** A plan with less work than this stays in one process. */
  shareAboveBytes: number;
  /** Counts the workers that take work, with the job's own. */
  capacity(): Promise<PoolCapacity>;
  offer(offer: BatchOffer): Promise<void>;
  /**
   * Records that this process has `finished` a batch, and takes another if one is free. It also reports which of
   * the `awaited` batches are done.
   */
  next(instant: string, finished: BatchRun | null, awaited: number[]): Promise<NextBatch>;
  /** Stops the batches that are not done. It never rejects, since the end of the job's attempt stops them too. */
  withdraw(): Promise<void>;
}
