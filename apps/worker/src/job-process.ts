// The program that runs one attempt: it takes a work order, and reports progress and an outcome.
import { once } from 'node:events';
import { workOrderSchema, type AttemptOutcome, type Service, type WorkReport } from '@laketender/contracts';
import { LaketenderError, LockError, RefusedError, StorageError } from '@laketender/table-format';
import { compact } from './handlers/compaction.ts';
import type { Handler } from './handlers/handler.ts';

const HANDLERS: Record<Service, Handler> = { compaction: compact };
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
  const order = workOrderSchema.parse((await once(process, 'message'))[0]);
  const outcome = await HANDLERS[order.service](order, {
    signal: stopping.signal,
    onProgress: (progress) => void report({ progress }),
  }).catch(toOutcome);
  await report({ outcome });
}
process.exit();

function toOutcome(error: unknown): AttemptOutcome {
  if (error instanceof RefusedError) return { kind: 'skipped', reason: `Refused: ${error.message}` };
  if (error instanceof LaketenderError) {
    return {
      kind: 'failed',
      reason: error.message,
      retryable: error instanceof StorageError || error instanceof LockError,
    };
  }
  if (!stopping.signal.aborted) console.error(error);
  return { kind: 'failed', reason: error instanceof Error ? error.message : String(error), retryable: true };
}

/** With the worker gone there is nobody to tell, and the next attempt goes by the timeline. */
function report(message: WorkReport): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}
