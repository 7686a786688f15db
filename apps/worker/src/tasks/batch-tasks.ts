import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '@laketender/common/durations';
import { messageOf } from '@laketender/common/errors';
import { withLogFields } from '@laketender/common/log';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import type { StartedBatch } from '@laketender/store/repositories/batch-repository';
import { endUnless, type Task } from '@laketender/store/tasks/task';
import { LRUCache } from 'lru-cache';
import { attemptInProcess, withTimeLimit } from '../process/attempt-outcome.ts';
import type { WorkerContext } from './context.ts';
import { MaskedOutputFilter } from './masked-output-filter.ts';

/** How long a worker holds a batch that it will not run. Without this pause, the queue would offer it again at once. */
const DECLINE_MS = 500;

/**
 * Runs batches of other processes' compactions and clusterings. A batch that fails here goes to its job's own process.
 * If the fault is the table's, that process meets it too, and fails the job with its cause. If it is this worker's, as
 * with a missing mount or a full scratch disk, the job goes on.
 */
export class BatchTasks {
  /** The attempts of which a batch has failed here. This worker leaves their other batches alone for a while. */
  private readonly failedAttempts = new LRUCache<string, true>({ max: 1000, ttl: MINUTE });

  constructor(private readonly context: WorkerContext) {}

  async run(task: Task): Promise<void> {
    const { store, name, pool } = this.context;
    if (await this.declines(task.subject)) return sleep(DECLINE_MS);
    if (task.stopping.aborted) return;
    const batch = await store.batches.start(task.subject, { holder: task.holder, worker: name });
    if (batch) await withLogFields({ jobId: batch.jobId, pool }, () => this.runStarted(batch, task));
  }

  private async declines(id: string): Promise<boolean> {
    this.failedAttempts.purgeStale();
    const batch = this.failedAttempts.size > 0 && (await this.context.store.batches.attemptOf(id));
    return !!batch && this.failedAttempts.has(`${batch.jobId} ${batch.attempt}`);
  }

  /** A batch whose run records nothing is free for another run once the task's lease is released. */
  private async runStarted(batch: StartedBatch, task: Task): Promise<void> {
    const { store, name, log } = this.context;
    const title = `Batch ${batch.number} of job ${batch.jobId}`;
    const outputFilter = await MaskedOutputFilter.about(batch.tableId, this.context);
    const ended = endUnless(task, () => store.batches.isWanted(task.holder));
    const outcome = await this.attempt(batch, task, ended, outputFilter).catch(
      (error: unknown): AttemptOutcome => ({ kind: 'failed', reason: messageOf(error), retryable: false }),
    );
    if (outcome.kind === 'succeeded') {
      await store.batches.finish(task.holder, batch);
      log.info(`${title} is done.`);
    } else if (ended.aborted || !(await store.batches.isWanted(task.holder))) {
      log.info(`${title} was stopped.`);
    } else {
      log.warn(`${title} failed. ${outputFilter.forLog(outcome.reason)}`);
      if (outcome.kind === 'failed' && outcome.hasDied) return;
      this.failedAttempts.set(`${batch.jobId} ${batch.attempt}`, true);
      await store.batches.fail(task.holder, `${name}. ${outcome.reason}`);
    }
  }

  private attempt(
    { path, plan, units, number, run }: StartedBatch,
    { lost }: Task,
    stopping: AbortSignal,
    outputFilter: MaskedOutputFilter,
  ): Promise<AttemptOutcome> {
    const { storage, roots, processes, memoryBytes, timeLimitSeconds, log } = this.context;
    return storage.unlessHung([path], async (hung) => {
      const order = { path: await roots.resolveTable(path), plan, units, number, run, memoryBytes };
      return withTimeLimit(timeLimitSeconds, (overdue) =>
        attemptInProcess(processes.job, 'batch', order, {
          stopping,
          lost: AbortSignal.any([lost, hung]),
          overdue,
          log: (line) => log.warn(outputFilter.forLog(line)),
        }),
      );
    });
  }
}
