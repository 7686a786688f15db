import { LaketenderError, messageOf } from '@laketender/common/errors';
import { withLogFields } from '@laketender/common/log';
import {
  ingestionOrderSchema,
  type IngestionAnswer,
  type IngestionOrder,
  type IngestionReport,
} from '@laketender/contracts/ingestion-work';
import type { ClaimedIngestion } from '@laketender/store/repositories/ingestion-run-repository';
import { endUnless, type Task, type TaskHandler } from '@laketender/store/tasks/task';
import { withoutSecrets } from '@laketender/store/text/redaction';
import type { WorkerContext } from './context.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';
import { writablePlaceOf } from './writable-place.ts';

/** After a stop, a commit in progress has this long to finish or to roll back. */
const STOP_LIMIT_MS = 20_000;
/** A topic in the wrong format must not fill the database with dead letters. */
const MAX_DEAD_LETTERS = 100_000;

/** Runs each ingestion in a process of its own, and stores what the process reports. */
export function ingestionTasks(context: WorkerContext): TaskHandler {
  const { pool, ingestionSlots, leaseMs } = context;
  return {
    kind: 'ingestion',
    target: pool,
    slots: ingestionSlots,
    leaseMs,
    stopsOnDrain: true,
    run: (task) => withLogFields({ pool }, () => supervise(task, context)),
  };
}

async function supervise(task: Task, context: WorkerContext): Promise<void> {
  const { store, storage, log } = context;
  const run = await store.ingestionRuns.start(task.subject, task.holder);
  if (!run) return;
  const title = `The ingestion ${run.name}`;
  log.info(`${title} started.`);
  const stopping = endUnless(task, () => store.ingestionRuns.isCurrent(run));
  const paths = [run.table.path];
  const work = () => storage.require(paths).then(() => runProcess(run, context, stopping));
  const failure = await storage
    .during(paths, work, task.setStalled)
    .catch((error: unknown) => withoutSecrets(messageOf(error)));
  const outputFilter = await MaskedOutputFilter.about(run.tableId, context);
  if (failure === undefined) log.info(`${title} stopped.`);
  else log.error(`${title} failed. ${outputFilter.forLog(failure)}`);
  await store.ingestionRuns.settle(run, failure);
}

async function runProcess(
  run: ClaimedIngestion,
  context: WorkerContext,
  stopping: AbortSignal,
): Promise<undefined> {
  const order = await orderOf(run, context);
  const outputFilter = await MaskedOutputFilter.about(run.tableId, context);
  if (stopping.aborted) return;
  const ending = await context.processes.ingestion.run('ingestion', order, {
    stops: [{ signal: stopping, graceMs: STOP_LIMIT_MS }],
    // The process waits for each answer, so a failure here never kills it in the middle of a commit.
    answer: async (report) =>
      (await storeReport(report, run, context)) ?? { replays: [], hasDeadLetters: false },
    log: (line) => context.log.warn(`The ingestion ${run.name}: ${outputFilter.forLog(line)}`),
  });
  if ('result' in ending && ending.result.failure !== null) throw new LaketenderError(ending.result.failure);
  if (!stopping.aborted) throw new LaketenderError('Its process died, as happens when memory runs out.');
}

async function orderOf(
  { id, source, settings, request, table }: ClaimedIngestion,
  { store, roots, memoryBytes }: WorkerContext,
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
  { store: { ingestionRuns, deadLetters, masks } }: WorkerContext,
): Promise<IngestionAnswer | void> {
  switch (report.kind) {
    case 'resumed':
      return deadLetters.deleteReplayed(run.id, report.replayed);
    case 'rejected':
      if ((await deadLetters.save(run.id, report.letters)) <= MAX_DEAD_LETTERS) return;
      throw new LaketenderError(
        `It has over ${MAX_DEAD_LETTERS} dead letters. Fix their cause, or discard them.`,
      );
    case 'progress':
      await ingestionRuns.recordProgress(run, report.progress, report.isSettled);
      return {
        replays: report.wantsReplays ? await deadLetters.replaysOf(run.id) : [],
        hasDeadLetters: await deadLetters.hasAny(run.id),
      };
    case 'columns':
      return masks.followColumns(run.tableId, report.added, report.renamed);
    case 'committed':
      await deadLetters.deleteReplayed(run.id, report.replayed);
      return ingestionRuns.recordCommit(run, report.instant, report.records);
    case 'compared':
      return ingestionRuns.recordComparison(run, report.comparison, report.fulfilled);
  }
}
