import type { Payload, ProcessKind } from '@laketender/contracts/process-protocol';

/** A child process's link to its worker, for one order. */
export interface WorkerLink<Kind extends ProcessKind> {
  /** Aborts when the worker asks the order to stop, or has gone. */
  stopping: AbortSignal;
  progress: (text: string) => void;
  /** Rejects if the worker has gone. */
  request: (request: Payload<Kind, 'request'>) => Promise<Payload<Kind, 'answer'>>;
}

/** Carries out one kind of order in a child process, which cannot reach Laketender's database. */
export interface OrderHandler<Kind extends ProcessKind> {
  /** What `ps` shows after "laketender" during an order, and between orders. */
  title: string;
  idleTitle?: string;
  /** How long an order may take to stop once its worker has gone. */
  orphanGraceMs: number;
  run(
    order: Payload<Kind, 'order'>,
    link: WorkerLink<Kind>,
  ): Promise<{ result: Payload<Kind, 'result'>; isReusable: boolean; isLarge?: boolean }>;
  /** Gets ready for another order, after this one's result has been sent. */
  prepareNext?(order: Payload<Kind, 'order'>): Promise<void>;
}
