// The program that runs job attempts, refreshes and full checks, one at a time. It takes an order from the
// worker, and reports progress and an outcome.
import { on } from 'node:events';
import { refreshOrderSchema, type RefreshOrder } from '@laketender/contracts/derived-work';
import {
  checkupOrderSchema,
  workOrderSchema,
  type WorkOrder,
  type WorkReport,
} from '@laketender/contracts/work';
import { hasGrown, mayLeaveTraces, tellsOfTraces } from './job/fitness.ts';
import { runCheckup } from './job/run-checkup.ts';
import { runOrder } from './job/run-order.ts';
import { runRefresh } from './job/run-refresh.ts';

const ORPHAN_GRACE_MS = 3000;
const orderSchema = workOrderSchema.or(refreshOrderSchema).or(checkupOrderSchema);

/**
 * Each order has its own controller, so that no listener outlives its job. The controller is made in advance,
 * since a stop signal can arrive before the order that it stops.
 */
let stopping = new AbortController();
let isIdle = true;
// Ctrl-C reaches the whole process group, but it is the worker that decides what becomes of a job.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('SIGUSR2', () => stopping.abort());
process.on('disconnect', () => {
  if (isIdle) process.exit();
  stopping.abort();
  setTimeout(() => process.kill(process.pid, 'SIGKILL'), ORPHAN_GRACE_MS).unref();
});

if (process.connected) await takeOrders();
process.exit();

async function takeOrders(): Promise<void> {
  process.title = 'laketender idle';
  for await (const [message] of on(process, 'message')) {
    const order = orderSchema.parse(message);
    isIdle = false;
    process.title = `laketender ${'request' in order ? 'job' : 'sql' in order ? 'refresh' : 'checkup'}`;
    // A full check permanently lowers the priority of its process, so the process takes no further order.
    const ending =
      'lock' in order
        ? await serve(order, stopping.signal)
        : { outcome: await runCheckup(order, stopping.signal), takesMore: false };
    if (!ending.takesMore || stopping.signal.aborted) return report({ ...ending, takesMore: false });
    stopping = new AbortController();
    isIdle = true;
    process.title = 'laketender idle';
    await report(ending);
  }
}

async function serve(
  order: WorkOrder | RefreshOrder,
  signal: AbortSignal,
): Promise<Exclude<WorkReport, { progress: string }>> {
  let hasTraces = false;
  const onProgress = (progress: string): void => {
    hasTraces ||= tellsOfTraces(progress);
    void report({ progress });
  };
  const outcome = await ('request' in order
    ? runOrder(order, signal, onProgress)
    : runRefresh(order, signal, onProgress));
  return { outcome, takesMore: !hasTraces && !mayLeaveTraces(order, outcome) && !hasGrown(order) };
}

/**
 * Sends a report to the worker. If the worker has gone, the report is lost, and the next attempt finds on the
 * timeline what was done.
 */
function report(message: WorkReport): Promise<void> {
  return new Promise((resolve) => process.send?.(message, () => resolve()));
}
