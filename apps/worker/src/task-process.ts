// The program of a worker's child processes. It carries out one order at a time. Its argument names the kind of order
// whose code it loads while it waits for the first.
import { on } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { LaketenderError } from '@laketender/common/errors';
import {
  parsePayload,
  processKindSchema,
  toProcessSchema,
  type FromProcess,
  type ProcessKind,
  type ToProcess,
} from '@laketender/contracts/process-protocol';
import type { PrefixSettings } from '@laketender/contracts/storages';
import { readSettingsFrom } from '@laketender/storage/settings';
import type { OrderHandler, WorkerLink } from './process/order-handler.ts';

const HANDLERS: { [Kind in ProcessKind]: () => Promise<OrderHandler<Kind>> } = {
  job: async () => (await import('./orders/job/order-handlers.ts')).jobOrders,
  batch: async () => (await import('./orders/job/order-handlers.ts')).batchOrders,
  refresh: async () => (await import('./orders/job/order-handlers.ts')).refreshOrders,
  'full-check': async () => (await import('./orders/job/order-handlers.ts')).fullCheckOrders,
  query: async () => (await import('./orders/query-orders.ts')).queryOrders,
  ingestion: async () => (await import('./orders/ingestion/ingestion-orders.ts')).ingestionOrders,
};

/**
 * Each order has its own controller, so that no listener outlives it. The controller is made in advance, since a stop
 * signal can arrive before the order that it stops.
 */
let stopping = new AbortController();
/** Undefined while no order is running. */
let orphanGraceMs: number | undefined;

/** The credentials of the running order's tables. The clients that were made with them go when they do. */
let storages: PrefixSettings[] = [];
readSettingsFrom(() => Promise.resolve(storages));

// Ctrl-C reaches the whole process group, but it is the worker that decides what becomes of an order.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('SIGUSR2', () => stopping.abort());
process.on('disconnect', () => {
  if (orphanGraceMs === undefined) process.exit();
  stopping.abort();
  setTimeout(die, orphanGraceMs);
});
if (!process.connected) process.exit();
const messages = on(process, 'message', { close: ['disconnect'] });

showIdle(await HANDLERS[processKindSchema.parse(process.argv[2])]());
for (let isReusable = true; isReusable;) {
  const { kind, payload } = await receive('order');
  isReusable = await carryOut(kind, payload);
}
die();

/** Returns whether the process can take another order. */
async function carryOut<Kind extends ProcessKind>(kind: Kind, payload: unknown): Promise<boolean> {
  const handler: OrderHandler<Kind> = await HANDLERS[kind]();
  const order = parsePayload(kind, 'order', payload);
  orphanGraceMs = handler.orphanGraceMs;
  process.title = `laketender ${handler.title}`;
  const link: WorkerLink<Kind> = {
    stopping: stopping.signal,
    progress: (text) => void send({ type: 'progress', text }),
    request: async (request) => {
      await send({ type: 'request', payload: request });
      return parsePayload(kind, 'answer', (await receive('answer')).payload);
    },
  };
  const ending = await handler.run(order, link);
  storages = [];

  const isReusable = ending.isReusable && !stopping.signal.aborted;
  if (isReusable) {
    stopping = new AbortController();
    orphanGraceMs = undefined;
    showIdle(handler);
  }
  await send({ type: 'result', payload: ending.result, isReusable, isLarge: ending.isLarge });
  if (isReusable) await handler.prepareNext?.(order);
  return isReusable;
}

function showIdle({ idleTitle = 'idle' }: { idleTitle?: string }): void {
  process.title = `laketender ${idleTitle}`;
}

async function receive<Type extends ToProcess['type']>(
  type: Type,
): Promise<Extract<ToProcess, { type: Type }>> {
  const next = await messages.next();
  if (next.done) throw new LaketenderError('Its worker has gone.');
  const message = toProcessSchema.parse(next.value[0]);
  if (message.type !== type) throw new Error(`The worker sent an ${message.type} in place of an ${type}.`);
  storages = message.storages.map(
    (given) => storages.find((held) => isDeepStrictEqual(held, given)) ?? given,
  );
  return message as Extract<ToProcess, { type: Type }>;
}

/** If the worker has gone, the message is lost. The next attempt then finds on the timeline what was done. */
function send(message: FromProcess): Promise<void> {
  return new Promise((resolve) => process.send?.(message, () => resolve()));
}

/** An ordinary exit would wait for DuckDB's threads. */
function die(): void {
  process.kill(process.pid, 'SIGKILL');
}
