// The program that reads rows, for one order at a time. It cannot reach the database, and changes no table.
import { on } from 'node:events';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { Offer } from '@laketender/contracts/derived-work';
import {
  queryMessageSchema,
  type QueryMessage,
  type QueryReport,
  type QueryResult,
} from '@laketender/contracts/query-work';
import { designDerived } from '@laketender/query/derived-table/design';
import { runQuery } from '@laketender/query/run-query';
import type { Source } from '@laketender/query/scan/stage-source';
import { planSnapshot } from '@laketender/query/snapshot-view/plan-snapshot';
import { QueryError } from '@laketender/query/sql/query-error';
import { openSandbox, type Sandbox } from '@laketender/query/sql/sandbox';
import { exportTable } from '@laketender/services/export/export-table';
import { StorageError } from '@laketender/storage/storage-error';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { UnreadableTimeError } from '@laketender/table-format/time-travel/user-times';

const MAX_ANSWER_BYTES = 16 * 1024 * 1024;
/** DuckDB does not count every allocation against its limit. */
const MEMORY_LEEWAY = 1.25;
const MEMORY_CHECK_MS = 50;

// Ctrl-C reaches the whole process group, but it is the worker that ends this process.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
process.on('disconnect', die);
if (!process.connected) die();
process.title = 'laketender query';

/** The projections that the worker offered with its last `sources` message. */
let offered: Offer[] = [];
/** Each query gets a new sandbox, which is opened in advance while the process is idle. */
let sandbox: Sandbox | undefined;
const messages = on(process, 'message');
for (;;) {
  const message = await receive();
  if (!('order' in message)) continue;
  const watch = setInterval(() => {
    if (process.memoryUsage.rss() < message.memoryBytes * MEMORY_LEEWAY) return;
    const result = {
      kind: 'error',
      cause: 'limit',
      message: 'The query needs more memory than its worker allows.',
    } as const;
    process.send?.({ result }, die);
  }, MEMORY_CHECK_MS);
  const result = await serve(message).catch(resultOfError);
  clearInterval(watch);
  send({ result });
  if (message.order.kind !== 'sql') continue;
  await sandbox?.close();
  sandbox = await openSandbox(message).catch(() => undefined);
}

async function serve({
  order,
  table,
  memoryBytes,
}: Extract<QueryMessage, { order: unknown }>): Promise<QueryResult> {
  if (order.kind === 'sql') {
    const offers = order.useProjections ? () => offered : undefined;
    const options = {
      lookUp,
      offers,
      sandbox,
      maxRows: order.maxRows,
      maxBytes: MAX_ANSWER_BYTES,
      memoryBytes,
    };
    return { kind: 'sql', ...(await runQuery(order.sql, options)) };
  }
  if (order.kind === 'design') {
    const stored = table && (await openTable(table.location, table));
    return {
      kind: 'design',
      ...(await designDerived(order.sketch, { lookUp, memoryBytes }, stored, order.assumed)),
    };
  }
  if (!table) throw new LaketenderError('The table is no longer registered.');
  const opened = await openTable(table.location, table);
  if (order.kind === 'snapshot')
    return { kind: 'snapshot', ...(await planSnapshot(opened, order.eventTime, { memoryBytes })) };
  const { rows } = await exportTable(opened, { kind: 'pinned', pin: order.pin }, { ...order, memoryBytes });
  return { kind: 'export', rows };
}

async function lookUp(names: string[]): Promise<(Source | null)[]> {
  send({ names });
  const message = await receive();
  if (!('sources' in message)) throw new Error('The worker sent an order while another was running.');
  offered = message.offers;
  return message.sources;
}

function resultOfError(error: unknown): QueryResult {
  const message = messageOf(error);
  if (error instanceof QueryError) return { kind: 'error', cause: error.kind, message };
  if (error instanceof UnreadableTimeError) return { kind: 'error', cause: 'invalid', message };
  const mayPass = !(error instanceof LaketenderError) || error instanceof StorageError;
  return { kind: 'error', cause: mayPass ? 'fault' : 'refused', message };
}

async function receive(): Promise<QueryMessage> {
  return queryMessageSchema.parse(((await messages.next()).value as unknown[])[0]);
}

function send(report: QueryReport): void {
  process.send?.(report, () => undefined);
}

/** An ordinary exit would wait for DuckDB's threads. */
function die(): void {
  process.kill(process.pid, 'SIGKILL');
}
