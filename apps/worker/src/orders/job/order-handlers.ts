import type { RefreshOrder } from '@laketender/contracts/derived-work';
import type { AttemptOutcome, WorkOrder } from '@laketender/contracts/job-work';
import type { OrderHandler, WorkerLink } from '../../process/order-handler.ts';
import { hasGrown, mayLeaveLeftovers, reportsLeftovers } from './process-reuse.ts';
import { runBatchOrder } from './run-batch-order.ts';
import { runFullCheck } from './run-full-check.ts';
import { runOrder } from './run-order.ts';
import { runRefresh } from './run-refresh.ts';

// The orders that end in an attempt's outcome: a job, a batch, a refresh and a full check.

const ORPHAN_GRACE_MS = 3000;

export const jobOrders: OrderHandler<'job'> = {
  title: 'job',
  orphanGraceMs: ORPHAN_GRACE_MS,
  run: (order, link) => runWatched((...given) => runOrder(...given, link.request), order, link),
};

export const batchOrders: OrderHandler<'batch'> = {
  title: 'batch',
  orphanGraceMs: ORPHAN_GRACE_MS,
  async run(order, { stopping }) {
    const result = await runBatchOrder(order, stopping);
    return { result, isReusable: result.kind === 'succeeded', isLarge: hasGrown(order) };
  },
};

export const refreshOrders: OrderHandler<'refresh'> = {
  title: 'refresh',
  orphanGraceMs: ORPHAN_GRACE_MS,
  run: (order, link) => runWatched((...given) => runRefresh(...given, link.request), order, link),
};

export const fullCheckOrders: OrderHandler<'full-check'> = {
  title: 'checkup',
  orphanGraceMs: ORPHAN_GRACE_MS,
  // A full check lowers the priority of its process for good, so full checks have a pool of their own.
  async run(order, { stopping }) {
    const result = await runFullCheck(order, stopping);
    return { result, isReusable: result.kind === 'succeeded' && !hasGrown(order) };
  },
};

/** Runs an order that writes to a table, and works out whether its process may take another. */
async function runWatched<Order extends WorkOrder | RefreshOrder>(
  run: (order: Order, signal: AbortSignal, onProgress: (text: string) => void) => Promise<AttemptOutcome>,
  order: Order,
  { stopping, progress }: Omit<WorkerLink<'job' | 'refresh'>, 'request'>,
): Promise<{ result: AttemptOutcome; isReusable: boolean }> {
  let hasLeftovers = false;
  const result = await run(order, stopping, (text) => {
    hasLeftovers ||= reportsLeftovers(text);
    progress(text);
  });
  return { result, isReusable: !hasLeftovers && !mayLeaveLeftovers(order, result) && !hasGrown(order) };
}
