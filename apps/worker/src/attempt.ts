import { hostname } from 'node:os';
import { checkResolved } from '@laketender/common/address-guard';
import { newJobSchema, type NewJob } from '@laketender/contracts/job-requests';
import { baselineSchema, type AttemptOutcome, type WorkOrder } from '@laketender/contracts/work';
import { lockProviderOf } from '@laketender/locks/lock-spec';
import { circumstancesOf } from '@laketender/policy/doctor';
import { whyNoJobs } from '@laketender/policy/holds';
import { ABANDONED, MAX_FAILURES, runsAgain, type ClaimedJob } from '@laketender/store/job-repository';
import { toTableSettings } from '@laketender/store/rows';
import type { Children } from './children.ts';
import { withConsumerCheckpoints } from './consumers.ts';
import { jobOutcomeOfError } from './job/error-codes.ts';
import { holdLease, type Lease } from './lease.ts';
import type { MaskedOutputFilter } from './masked-output-filter.ts';
import {
  afterRecovery,
  baselineOf,
  NOTHING_RECOVERED,
  recoverSince,
  remainderOf,
  wasCutOff,
} from './recovery.ts';
import type { WorkerOptions } from './worker.ts';

/** Runs one attempt at a claimed job, and holds its lease meanwhile. */
export async function runAttempt(
  job: ClaimedJob,
  options: WorkerOptions,
  children: Children,
  stopping: AbortSignal,
  outputFilter: MaskedOutputFilter,
): Promise<AttemptOutcome> {
  const jobLog = await options.store.logs.writerFor(job);
  jobLog.add(`Attempt ${job.attempts} started on ${hostname()}, in pool ${job.pool}`);
  const lease = holdLease(job, jobLog, options);
  const log: WorkerOptions['log'] = (line, fields) => options.log(outputFilter.told(line), fields);
  const outcome = await attempt(job, { ...options, log }, children, lease, stopping).catch(jobOutcomeOfError);
  jobLog.add(`Attempt ${job.attempts} ${outcome.kind}. ${outcome.reason}`);
  await lease.release();
  return outputFilter.settled(outcome);
}

async function attempt(
  job: ClaimedJob,
  options: WorkerOptions,
  children: Children,
  lease: Lease,
  stopping: AbortSignal,
): Promise<AttemptOutcome> {
  const order = await toWorkOrder(job, options);
  const obstacle = obstacleTo(job, order);
  const earlier = baselineSchema.nullable().parse(job.baseline);
  const recovery = earlier ? await recoverSince(earlier, order) : NOTHING_RECOVERED;
  const controls = {
    stopping,
    overdue: lease.overdue,
    kill: lease.lost,
    onProgress: lease.note,
    log: (line: string) => options.log(line, { level: 'warn' }),
  };
  // A job with no attempt left must free its lock here, or the writers would wait for that lock forever.
  const freeLock = async (): Promise<void> => {
    if (order.lock && !job.dryRun && job.service !== 'trial')
      await children.run({ ...order, steps: ['tidy'] }, controls);
  };
  if (obstacle) {
    if (job.failures > 0) await freeLock();
    return afterRecovery(obstacle, recovery);
  }

  const baseline = earlier ?? (await baselineOf(order));
  if (baseline && !earlier) await options.store.jobs.keepBaseline(job, baseline);
  const outcome = await children.run(remainderOf(order, recovery), {
    ...controls,
    cancelled: lease.cancelled,
  });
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
  { store, roots, memoryBytes, engine }: WorkerOptions,
): Promise<WorkOrder> {
  const { lock, writer } = toTableSettings(job.table);
  // Spark's client for a lock's servers resolves their names itself, and so bypasses the guard on our sockets.
  const lockServers = lock ? lockProviderOf(lock).serversOf(lock) : [];
  await Promise.all(lockServers.map((server) => checkResolved(server.replace(/:\d+$/, ''))));
  const diagnosticInput =
    job.service === 'repair' ? await store.examinations.diagnosticInputOf(job.tableId) : undefined;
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
    circumstances: diagnosticInput && circumstancesOf(diagnosticInput),
  };
}

/** Applies the worker's engine if the request asks for `auto` and its service can run on that engine. */
function onEngine(request: NewJob, engine: WorkerOptions['engine']): NewJob {
  return (request.engine === 'auto' && newJobSchema.safeParse({ ...request, engine }).data) || request;
}

function obstacleTo({ failures, table }: ClaimedJob, { request }: WorkOrder): AttemptOutcome | undefined {
  if (failures >= MAX_FAILURES)
    return { kind: 'failed', reason: ABANDONED, retryable: true, result: { code: 'worker-lost' } };
  const reason = whyNoJobs(toTableSettings(table), request.service);
  return reason === undefined ? undefined : { kind: 'skipped', reason, result: { code: 'not-allowed' } };
}
