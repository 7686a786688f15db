import { setTimeout as sleep } from 'node:timers/promises';
import { findingSchema } from '@laketender/contracts/decisions';
import { isDoctorRule } from '@laketender/contracts/doctor';
import { isLastingCode } from '@laketender/contracts/job-codes';
import type { TableRoots } from '@laketender/security/table-roots';
import { isolateMounts } from '@laketender/storage/local/file-calls';
import { withLogFields, type Log } from '@laketender/store/log';
import { repeat } from '@laketender/store/loop';
import type { Consumer } from '@laketender/store/queues';
import type { Store } from '@laketender/store/store';
import { runAttempt } from './attempt.ts';
import { runCheckups } from './checkups.ts';
import { Children } from './children.ts';
import { Ingestions } from './ingestion/ingestions.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';
import { Presence } from './presence.ts';
import { QuerySlots } from './query/query-slots.ts';
import { Refreshes } from './refreshes.ts';
import { Stalls, StorageWatch } from './storage-watch.ts';

const RECONCILE_EVERY_MS = 2000;
const CLAIM_REFRESH_EVERY_MS = 400;

export interface WorkerOptions {
  store: Store;
  roots: TableRoots;
  pool: string;
  /** How many jobs run at once, each on a different table. */
  concurrency: number;
  memoryBytes: number | undefined;
  /** The engine for jobs that ask for `auto`. */
  engine: 'auto' | 'native' | 'spark';
  /** The time limit for one attempt. */
  timeLimitSeconds: number;
  /** How long a worker may go without renewing a lease before its jobs are given to another worker. */
  leaseMs: number;
  /** The time between two full checks of a table. With 0, a full check runs only on request. */
  checkupEveryMs: number;
  /** The built form of `job-process.ts`. */
  jobProgram: string;
  /** How many queries run at once, and how long each may run. */
  querySlots: number;
  querySeconds: number;
  /** The built form of `query-process.ts`. */
  queryProgram: string;
  /** How many ingestions run at once, each in a process of its own. */
  ingestionSlots: number;
  /** The built form of `ingestion-process.ts`. */
  ingestionProgram: string;
  /** How many projections and steps are refreshed at once. */
  refreshSlots: number;
  log: Log;
}

export interface RunningWorker {
  /** Takes no more jobs. Those still running after `drainMs` are interrupted, and go back in the queue. */
  stop(drainMs: number): Promise<void>;
}

export async function startWorker(options: WorkerOptions): Promise<RunningWorker> {
  const { store, pool, concurrency, leaseMs, log } = options;
  isolateMounts();
  const interrupting = new AbortController();
  const runningJobs = new Set<Promise<void>>();
  const storage = new StorageWatch(options.roots, log);
  const stalls = new Stalls(storage);
  const presence = new Presence(options);
  const children = new Children(options.jobProgram, (line) => log(line, { level: 'warn' }));
  const queries = new QuerySlots(options, storage);
  const ingestions = new Ingestions(options, storage);
  const refreshes = new Refreshes(options, children, storage);
  let isStopping = false;
  let isDraining = false;

  const work = async (jobId: string, giveUpSlot: () => void) => {
    const path = await store.jobs.pathOf(jobId);
    if (path === undefined) return;
    if (await storage.hangs([path])) return store.jobs.waitForStorage(jobId);
    const job = isStopping ? undefined : await store.jobs.claim(jobId, pool, leaseMs);
    if (!job) return;
    const title = `Job ${job.id} (${job.service} of ${job.table.name})`;
    log(`${title} started attempt ${job.attempts}.`);
    const outputFilter = await MaskedOutputFilter.about(job.tableId, options);
    const attempt = () => runAttempt(job, options, children, interrupting.signal, outputFilter);
    const outcome = await stalls.during([path], attempt, giveUpSlot);
    // A job may have repaired what the last full check found.
    const hadFindings = findingSchema
      .array()
      .parse(job.table.findings)
      .some(({ rule }) => isDoctorRule(rule));
    // A job that failed with a lasting code may have hit a fault that a full check would report.
    if (!job.dryRun && (hadFindings || job.service === 'repair' || isLastingCode(outcome.result?.code)))
      await store.examinations.askForCheckup(job.tableId);
    await store.jobs.settle(job, outcome);
    log(`${title} ${outcome.kind}. ${outputFilter.told(outcome.reason)}`, {
      level: outcome.kind === 'failed' ? 'error' : 'info',
    });
  };
  // A message that is dropped here is announced again by the next reconciliation.
  const take = async (jobId: string) => {
    if (isStopping || runningJobs.size - stalls.count >= concurrency) return;
    // BullMQ hands over the next message when this promise resolves.
    await new Promise<void>((giveUpSlot) => {
      const working = withLogFields({ jobId, pool }, () =>
        work(jobId, giveUpSlot).catch((error: Error) =>
          log(`Cannot start or record job ${jobId}: ${error.message}`, { level: 'error' }),
        ),
      ).finally(() => {
        runningJobs.delete(working);
        giveUpSlot();
      });
      runningJobs.add(working);
    });
  };

  let consumer: Consumer | undefined;
  const closing: Promise<void>[] = [];
  const stopTaking = () => {
    if (consumer)
      closing.push(consumer.close().catch((error: Error) => log(`Cannot leave the queue: ${error.message}`)));
    consumer = undefined;
  };
  const attend = async () => {
    isDraining = await presence.report(runningJobs.size, isStopping);
    await queries.attend(!isDraining && !isStopping);
    await ingestions.attend(!isDraining && !isStopping);
    if (isDraining) stopTaking();
    else if (!isStopping && store.queues.connected)
      consumer ??= await store.queues.consume(pool, concurrency, take);
  };
  await attend().catch(async (error: unknown) => {
    await Promise.all([children.close(), queries.close(), ingestions.close()]);
    throw error;
  });
  const loops = [
    repeat(RECONCILE_EVERY_MS, attend, (error) => log(`Cannot report to the database: ${error.message}`)),
    repeat(
      RECONCILE_EVERY_MS,
      () => store.jobs.reconcile(pool),
      (error) => log(`Cannot check for waiting jobs: ${error.message}`),
    ),
    repeat(
      CLAIM_REFRESH_EVERY_MS,
      async () => (isDraining ? undefined : refreshes.attend()),
      (error) => log(`Cannot check for refreshes: ${error.message}`),
    ),
    repeat(
      RECONCILE_EVERY_MS,
      () => runCheckups(options, storage, () => !isStopping, interrupting.signal),
      (error) => log(`Cannot run the full checks: ${error.message}`),
    ),
  ];

  return {
    stop: async (drainMs) => {
      isStopping = true;
      stopTaking();
      closing.push(ingestions.close(), refreshes.close());
      await queries.attend(false);
      if (runningJobs.size > 0 && drainMs > 0)
        log(`Draining: running jobs get ${drainMs / 1000} s to finish.`);
      await Promise.race([Promise.allSettled(runningJobs), sleep(drainMs, undefined, { ref: false })]);
      interrupting.abort();
      await Promise.all(loops.map((loop) => loop.stop()));
      stopTaking();
      await Promise.allSettled([...closing, ...runningJobs, refreshes.close()]);
      await Promise.all([children.close(), queries.close()]);
      await presence.leave();
    },
  };
}
