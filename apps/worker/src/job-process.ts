// The program that runs one attempt or one checkup: it takes an order, and reports progress and an outcome.
import { once } from 'node:events';
import { checkupOrderSchema, workOrderSchema, type WorkReport } from '@laketender/contracts';
import { runCheckup } from './job/run-checkup.ts';
import { runOrder } from './job/run-order.ts';

const ORPHAN_GRACE_MS = 3000;

const stopping = new AbortController();
// Ctrl-C reaches the whole process group, but it is the worker that decides what becomes of a job.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('SIGUSR2', () => stopping.abort());
process.on('disconnect', () => {
  stopping.abort();
  setTimeout(() => process.kill(process.pid, 'SIGKILL'), ORPHAN_GRACE_MS).unref();
});

if (process.connected) {
  const order = workOrderSchema.or(checkupOrderSchema).parse((await once(process, 'message'))[0]);
  const outcome =
    'request' in order
      ? await runOrder(order, stopping.signal, (progress) => void report({ progress }))
      : await runCheckup(order, stopping.signal);
  await report({ outcome });
}
process.exit();

/** With the worker gone there is nobody to tell, and the next attempt goes by the timeline. */
function report(message: WorkReport): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}
