import type { AttemptOutcome, WorkOrder } from '@laketender/contracts';

export interface Run {
  signal: AbortSignal;
  onProgress: (message: string) => void;
}

/** Does one service on one table. */
export type Handler = (order: WorkOrder, run: Run) => Promise<AttemptOutcome>;
