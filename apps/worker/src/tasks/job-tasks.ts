import { withLogFields } from '@laketender/common/log';
import { isDoctorRule } from '@laketender/contracts/doctor';
import { isLastingCode } from '@laketender/contracts/job-codes';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import type { ClaimedJob } from '@laketender/store/repositories/job-repository';
import type { Task, TaskHandler } from '@laketender/store/tasks/task';
import { runAttempt } from './attempt.ts';
import { BatchTasks } from './batch-tasks.ts';
import type { WorkerContext } from './context.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';

export function jobTasks(context: WorkerContext): TaskHandler {
  const { pool, concurrency, leaseMs } = context;
  const batches = new BatchTasks(context);
  return {
    kind: 'job',
    otherKinds: ['job-batch'],
    target: pool,
    slots: concurrency,
    leaseMs,
    finishesOnShutdown: true,
    run: (task) =>
      task.kind === 'job'
        ? withLogFields({ jobId: task.subject, pool }, () => runJob(task, context))
        : batches.run(task),
  };
}

async function runJob(task: Task, context: WorkerContext): Promise<void> {
  const { store, storage, pool, log } = context;
  const path = await store.jobs.pathOf(task.subject);
  if (path === undefined) return;
  if (await storage.hangs([path])) return store.jobs.waitForStorage(task.subject);
  const job = task.stopping.aborted ? undefined : await store.jobs.start(task.subject, pool, task.holder);
  if (!job) return;

  const title = `Job ${job.id} (${job.service} of ${job.table.name})`;
  log.info(`${title} started attempt ${job.attempts}.`);
  const outputFilter = await MaskedOutputFilter.about(job.tableId, context);
  const outcome = await storage.during(
    [path],
    () => runAttempt(job, task, context, outputFilter),
    task.setStalled,
  );
  if (await needsFullCheck(job, outcome, context)) await store.diagnoses.requestFullCheck(job.tableId);
  await store.jobs.settle(job, outcome);
  log[outcome.kind === 'failed' ? 'error' : 'info'](
    `${title} ${outcome.kind}. ${outputFilter.forLog(outcome.reason)}`,
  );
}

/**
 * A job may have repaired what the last full check found. One that failed with a lasting code may have hit a fault
 * that a full check would report.
 */
async function needsFullCheck(
  job: ClaimedJob,
  { result }: AttemptOutcome,
  { store }: WorkerContext,
): Promise<boolean> {
  if (job.dryRun) return false;
  if (job.service === 'repair' || isLastingCode(result?.code)) return true;
  return (await store.schedules.findingsOf(job.tableId)).some(({ rule }) => isDoctorRule(rule));
}
