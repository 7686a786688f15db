import { hostname } from 'node:os';
import { checkResolved } from '@laketender/common/address-guard';
import type { PoolAnswer, PoolRequest } from '@laketender/contracts/batch-work';
import { newJobSchema, type NewJob } from '@laketender/contracts/job-requests';
import { baselineSchema, type AttemptOutcome, type WorkOrder } from '@laketender/contracts/job-work';
import { lockProviderOf } from '@laketender/locks/lock-spec';
import { circumstancesOf } from '@laketender/policy/doctor';
import { whyNoJobs } from '@laketender/policy/holds';
import {
  ABANDONED,
  MAX_FAILURES,
  runsAgain,
  type ClaimedJob,
} from '@laketender/store/repositories/job-repository';
import { toTableSettings } from '@laketender/store/rows/conversions';
import type { Task } from '@laketender/store/tasks/task';
import type { WorkerOptions } from '../options.ts';
import { attemptInProcess, withTimeLimit, type AttemptControls } from '../process/attempt-outcome.ts';
import { jobOutcomeOfError } from '../process/error-codes.ts';
import { withConsumerCheckpoints } from './consumers.ts';
import type { WorkerContext } from './context.ts';
import type { MaskedOutputFilter } from './masked-output-filter.ts';
import { poolAnswerer } from './pool-requests.ts';
import {
  afterRecovery,
  baselineOf,
  NOTHING_RECOVERED,
  recoverSince,
  remainderOf,
  wasCutOff,
} from './recovery.ts';
import { recordRenamesIfMasked } from './renames.ts';

/** Spark's own output goes in the job's log, but is not shown as progress, where it would hide the job's steps. */
const SPARK_OUTPUT = /^spark: /;

/** Runs one attempt at a job. Meanwhile it stores the job's progress and log, and watches for a cancellation. */
export async function runAttempt(
  job: ClaimedJob,
  task: Task,
  context: WorkerContext,
  outputFilter: MaskedOutputFilter,
): Promise<AttemptOutcome> {
  const { store, timeLimitSeconds, log } = context;
  const jobLog = await store.logs.writerFor(job);
  jobLog.add(`Attempt ${job.attempts} started on ${hostname()}, in pool ${job.pool}`);

  const cancelled = new AbortController();
  let progress: string | undefined;
  task.onHeartbeat(async () => {
    const cancelledBy = await store.jobs.saveProgress(job, progress);
    if (cancelledBy !== null) cancelled.abort(cancelledBy);
    await jobLog.flush();
  });
  const answer = poolAnswerer(job, task, context, (line) => jobLog.add(line));
  const outcome = await withTimeLimit(timeLimitSeconds, (overdue) =>
    attempt(job, context, answer, {
      stopping: task.stopping,
      lost: task.lost,
      cancelled: cancelled.signal,
      overdue,
      onProgress: (message) => {
        jobLog.add(message);
        if (!SPARK_OUTPUT.test(message)) progress = outputFilter.forProgress(message);
      },
      log: (line) => log.warn(outputFilter.forLog(line)),
    }),
  ).catch(jobOutcomeOfError);

  jobLog.add(`Attempt ${job.attempts} ${outcome.kind}. ${outcome.reason}`);
  if (!task.lost.aborted)
    await jobLog
      .flush()
      .catch((error: Error) => log.warn(`Cannot store the log of job ${job.id}: ${error.message}`));
  return outputFilter.forOutcome(outcome);
}

async function attempt(
  job: ClaimedJob,
  context: WorkerContext,
  answer: (request: PoolRequest) => Promise<PoolAnswer>,
  controls: AttemptControls,
): Promise<AttemptOutcome> {
  const order = await toWorkOrder(job, context);
  const refusal = outcomeWithoutRun(job, order);
  const earlier = baselineSchema.nullable().parse(job.baseline);
  const recovery = earlier ? await recoverSince(earlier, order) : NOTHING_RECOVERED;
  // A job with no attempt left must free its lock here, or the writers would wait for that lock forever.
  const freeLock = async (): Promise<void> => {
    if (order.lock && !job.dryRun && job.service !== 'trial')
      await attemptInProcess(
        context.processes.job,
        'job',
        { ...order, steps: ['free-lock'] },
        { ...controls, cancelled: undefined },
      );
  };
  if (refusal) {
    if (job.failures > 0) await freeLock();
    return afterRecovery(refusal, recovery);
  }

  const baseline = earlier ?? (await baselineOf(order));
  if (baseline && !earlier) await context.store.jobs.saveBaseline(job, baseline);
  await recordRenamesIfMasked(job.tableId, order.path, context);
  const outcome = await attemptInProcess(
    context.processes.job,
    'job',
    remainderOf(order, recovery),
    controls,
    answer,
  );
  await recordRenamesIfMasked(job.tableId, order.path, context);
  if (runsAgain(job, outcome)) return outcome;
  if (outcome.kind === 'failed' && outcome.hasDied) await freeLock();
  // No later attempt will check the timeline for what this one did before it was cut off, so check now.
  return afterRecovery(
    outcome,
    baseline && wasCutOff(outcome) ? await recoverSince(baseline, order) : recovery,
  );
}

/**
 * Builds the order for the job process. The table's settings and symbolic links may have changed since the
 * job was submitted, so both are checked again.
 */
async function toWorkOrder(
  job: ClaimedJob,
  { store, roots, memoryBytes, shareAboveBytes, engine }: WorkerOptions,
): Promise<WorkOrder> {
  const { lock, writer } = toTableSettings(job.table);
  // Spark's client for a lock's servers resolves their names itself, and so bypasses the guard on our sockets.
  const lockServers = lock ? lockProviderOf(lock).serversOf(lock) : [];
  await Promise.all(lockServers.map((server) => checkResolved(server.replace(/:\d+$/, ''))));
  const diagnosticInput =
    job.service === 'repair' ? await store.diagnoses.diagnosticInputOf(job.tableId) : undefined;
  return {
    request: await withConsumerCheckpoints(
      onEngine(newJobSchema.parse(job.request), engine),
      job.tableId,
      store,
    ),
    requestedBy: job.requestedBy,
    steps: ['serve'],
    path: await roots.resolveTable(job.table.path),
    lock: lock && (await roots.resolveLock(lock)),
    writer,
    memoryBytes,
    shareAboveBytes,
    circumstances: diagnosticInput && circumstancesOf(diagnosticInput),
  };
}

/** Applies the worker's engine if the request asks for `auto` and its service can run on that engine. */
function onEngine(request: NewJob, engine: WorkerOptions['engine']): NewJob {
  return (request.engine === 'auto' && newJobSchema.safeParse({ ...request, engine }).data) || request;
}

function outcomeWithoutRun(
  { failures, table }: ClaimedJob,
  { request }: WorkOrder,
): AttemptOutcome | undefined {
  if (failures >= MAX_FAILURES)
    return { kind: 'failed', reason: ABANDONED, retryable: true, result: { code: 'worker-lost' } };
  const reason = whyNoJobs(toTableSettings(table), request.service);
  return reason === undefined ? undefined : { kind: 'skipped', reason, result: { code: 'not-allowed' } };
}
