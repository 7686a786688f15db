import { LaketenderError, messageOf } from '@laketender/common/errors';
import type { Offer } from '@laketender/contracts/derived-work';
import type { Payload } from '@laketender/contracts/process-protocol';
import type { QueryResult } from '@laketender/contracts/query-work';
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
import type { OrderHandler, WorkerLink } from '../process/order-handler.ts';

const MAX_ANSWER_BYTES = 16 * 1024 * 1024;
/** DuckDB does not count every allocation against its limit. */
const MEMORY_LEEWAY = 1.25;
const MEMORY_CHECK_MS = 50;

type Order = Payload<'query', 'order'>;

/** Each query gets a new sandbox, which is opened in advance while the process is idle. */
let sandbox: Sandbox | undefined;

/** Reads rows. It changes no registered table. */
export const queryOrders: OrderHandler<'query'> = {
  title: 'query',
  idleTitle: 'query',
  orphanGraceMs: 0,
  async run(order, link) {
    const result = await withinMemory(order.memoryBytes, serve(order, link).catch(resultOfError));
    // A process that hit a limit may not free its memory.
    return { result, isReusable: result.kind !== 'error' || result.cause !== 'limit' };
  },
  async prepareNext(order) {
    if (order.order.kind !== 'sql') return;
    await sandbox?.close();
    sandbox = await openSandbox(order).catch(() => undefined);
  },
};

function withinMemory(memoryBytes: number, work: Promise<QueryResult>): Promise<QueryResult> {
  return new Promise((resolve, reject) => {
    const watch = setInterval(() => {
      if (process.memoryUsage.rss() >= memoryBytes * MEMORY_LEEWAY)
        resolve({
          kind: 'error',
          cause: 'limit',
          message: 'The query needs more memory than its worker allows.',
        });
    }, MEMORY_CHECK_MS);
    work.finally(() => clearInterval(watch)).then(resolve, reject);
  });
}

async function serve({ order, table, memoryBytes }: Order, link: WorkerLink<'query'>): Promise<QueryResult> {
  let offered: Offer[] = [];
  const lookUp = async (names: string[]): Promise<(Source | null)[]> => {
    const { sources, offers } = await link.request(names);
    offered = offers;
    return sources;
  };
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

function resultOfError(error: unknown): QueryResult {
  const message = messageOf(error);
  if (error instanceof QueryError) return { kind: 'error', cause: error.kind, message };
  if (error instanceof UnreadableTimeError) return { kind: 'error', cause: 'invalid', message };
  const mayPass = !(error instanceof LaketenderError) || error instanceof StorageError;
  return { kind: 'error', cause: mayPass ? 'fault' : 'refused', message };
}
