// The program that runs one ingestion, until it fails or is stopped. It cannot reach Laketender's database.
import { on } from 'node:events';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import {
  ingestionAnswerSchema,
  ingestionOrderSchema,
  type IngestionAnswer,
  type IngestionReport,
} from '@laketender/contracts/ingestion-work';
import { runIngestion } from './ingestion/run-ingestion.ts';

/** After a stop, a commit in progress has this long to finish, and then as long again to roll back. */
const GRACE_MS = 10_000;

const [stopping, aborting] = [new AbortController(), new AbortController()];
// Ctrl-C reaches the whole process group, but it is the worker that ends this process.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('SIGUSR2', stop).on('disconnect', stop);
process.title = 'laketender ingestion';

const messages = on(process, 'message', { close: ['disconnect'] });
try {
  if (process.connected) {
    const order = ingestionOrderSchema.parse(await receive());
    await runIngestion(order, { report, stopping: stopping.signal, aborting: aborting.signal });
  }
} catch (error) {
  if (!stopping.signal.aborted) {
    if (!(error instanceof LaketenderError)) console.error(error);
    await report({ kind: 'failed', message: messageOf(error) });
  }
}
die();

async function report(message: IngestionReport): Promise<IngestionAnswer> {
  // A send fails only when the worker has gone. That also ends `messages`, so `receive` throws.
  process.send?.(message, () => undefined);
  return ingestionAnswerSchema.parse(await receive());
}

async function receive(): Promise<unknown> {
  const next = await messages.next();
  if (next.done) throw new LaketenderError('Its worker has gone.');
  return next.value[0];
}

function stop(): void {
  stopping.abort();
  setTimeout(() => aborting.abort(new LaketenderError('It was stopped.')), GRACE_MS);
  setTimeout(die, 2 * GRACE_MS);
}

/** An ordinary exit would wait for DuckDB's threads. */
function die(): void {
  process.kill(process.pid, 'SIGKILL');
}
