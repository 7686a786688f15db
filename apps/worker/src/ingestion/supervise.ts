import { fork } from 'node:child_process';
import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import {
  ingestionOrderSchema,
  ingestionReportSchema,
  type IngestionAnswer,
  type IngestionOrder,
  type IngestionReport,
} from '@laketender/contracts/ingestion-work';
import type { ClaimedIngestion } from '@laketender/store/ingestion-repository';
import { withoutSecrets } from '@laketender/store/secrets';
import { environmentWithoutSecrets } from '../child.ts';
import { whileLeased } from '../lease.ts';
import { MaskedOutputFilter } from '../masked-output-filter.ts';
import type { StorageWatch } from '../storage-watch.ts';
import type { WorkerOptions } from '../worker.ts';
import { writablePlaceOf } from '../writable-place.ts';

/** The ingestion process is killed this long after a stop. It normally ends itself sooner. */
const STOP_LIMIT_MS = 25_000;
/** A topic in the wrong format must not fill the database with dead letters. */
const MAX_DEAD_LETTERS = 100_000;

/** Runs an ingestion's process while the lease holds, and stores what the process reports. */
export async function superviseIngestion(
  run: ClaimedIngestion,
  options: WorkerOptions,
  storage: StorageWatch,
  stopping: AbortController,
): Promise<void> {
  const { store, leaseMs, log } = options;
  const title = `The ingestion ${run.name}`;
  log(`${title} started.`);
  const lease = { title, renew: () => store.ingestions.renew(run, leaseMs), stopping };
  const work = () => storage.require([run.table.path]).then(() => runProcess(run, options, stopping.signal));
  const failure = await whileLeased(lease, options, work).catch((error: unknown) =>
    withoutSecrets(messageOf(error)),
  );
  const outputFilter = await MaskedOutputFilter.about(run.tableId, options);
  if (failure === undefined) log(`${title} stopped.`);
  else log(`${title} failed. ${outputFilter.told(failure)}`, { level: 'error' });
  await store.ingestions.release(run, failure);
}

async function runProcess(
  run: ClaimedIngestion,
  options: WorkerOptions,
  stopping: AbortSignal,
): Promise<undefined> {
  const order = await orderOf(run, options);
  const outputFilter = await MaskedOutputFilter.about(run.tableId, options);
  if (stopping.aborted) return;
  const child = fork(options.ingestionProgram, {
    env: environmentWithoutSecrets(),
    execArgv: [],
    stdio: ['ignore', 2, 'pipe', 'ipc'],
  });
  createInterface(child.stderr!).on('line', (line) =>
    options.log(`The ingestion ${run.name}: ${outputFilter.told(line)}`, { level: 'warn' }),
  );
  const closed = new Promise((resolve) => child.on('close', resolve).on('error', resolve));
  let limit: NodeJS.Timeout | undefined;
  const stop = (): void => {
    child.kill('SIGUSR2');
    limit ??= setTimeout(() => child.kill('SIGKILL'), STOP_LIMIT_MS);
  };
  stopping.addEventListener('abort', stop);
  // A send fails only when the process has died, which also ends `reports`.
  const send = (message: IngestionOrder | IngestionAnswer): boolean => child.send(message, () => undefined);
  try {
    const reports = on(child, 'message', { close: ['close'] });
    send(order);
    for await (const [message] of reports)
      send(
        (await storeReport(ingestionReportSchema.parse(message), run, options)) ?? {
          replays: [],
          hasDeadLetters: false,
        },
      );
    if (!stopping.aborted) throw new LaketenderError('Its process died, as happens when memory runs out.');
  } finally {
    // The process is waiting for the worker's answer, so it is not in the middle of a commit.
    child.kill('SIGKILL');
    await closed;
    stopping.removeEventListener('abort', stop);
    clearTimeout(limit);
  }
}

async function orderOf(
  { id, source, settings, request, table }: ClaimedIngestion,
  { store, roots, memoryBytes }: WorkerOptions,
): Promise<IngestionOrder> {
  return ingestionOrderSchema.parse({
    id,
    source: store.secrets.decryptSource(source),
    settings,
    request,
    ...(await writablePlaceOf(table, roots)),
    memoryBytes,
    outboundHosts: roots.outbound.entries,
  });
}

async function storeReport(
  report: IngestionReport,
  run: ClaimedIngestion,
  { store: { ingestions, masks } }: WorkerOptions,
): Promise<IngestionAnswer | void> {
  switch (report.kind) {
    case 'resumed':
      return ingestions.dropLetters(run, report.replayed);
    case 'rejected':
      if ((await ingestions.keepLetters(run, report.letters)) <= MAX_DEAD_LETTERS) return;
      throw new LaketenderError(
        `It has over ${MAX_DEAD_LETTERS} dead letters. Fix their cause, or discard them.`,
      );
    case 'progress':
      await ingestions.noteProgress(run, report.progress, report.isSettled);
      return {
        replays: report.wantsReplays ? await ingestions.replaysOf(run) : [],
        hasDeadLetters: await ingestions.hasDeadLetters(run),
      };
    case 'columns':
      return masks.followColumns(run.tableId, report.added, report.renamed);
    case 'committed':
      await ingestions.dropLetters(run, report.replayed);
      return ingestions.noteCommit(run, report.instant, report.records);
    case 'compared':
      return ingestions.noteComparison(run, report.comparison, report.fulfilled);
    case 'failed':
      throw new LaketenderError(report.message);
  }
}
