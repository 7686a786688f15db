import { DAY, MINUTE } from '@laketender/common/durations';
import { STEPS } from '@laketender/store/sample-steps';
import { Store } from '@laketender/store/store';
import { periodically } from '@laketender/store/tasks/task';
import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { Audit } from '../audit/audit.ts';
import { BackgroundTasks } from '../lifecycle/background-tasks.ts';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { JobTallies } from './job-tallies.ts';

/**
 * The maximum number of rows that one statement deletes, since the embedded database serves no other query
 * while a statement runs.
 */
const BATCH = 1000;

/** Samples the fleet, tallies its jobs, and deletes records that are past their retention. */
@Injectable()
export class Retention implements OnModuleInit {
  constructor(
    private readonly store: Store,

    private readonly tallies: JobTallies,
    private readonly audit: Audit,
    private readonly tasks: BackgroundTasks,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onModuleInit(): void {
    const sampleEveryMs = Math.min(this.options.observeEveryMs, MINUTE / 2);
    this.tasks.add(
      periodically('fleet-sample', sampleEveryMs, () => this.store.samples.recordFleet(new Date())),
      periodically('job-tally', MINUTE, (ended) => this.tallies.catchUp(ended)),
      periodically('retention', 10 * MINUTE, () => this.deleteOldRecords()),
    );
  }

  private async deleteOldRecords(): Promise<void> {
    const { retention, security } = this.options;
    await deleteExpired(this.store, retention, Date.now());
    if (security.auditRetentionMs > 0)
      await this.audit.removeOlderThan(new Date(Date.now() - security.auditRetentionMs));
  }
}

export async function deleteExpired(
  store: Store,
  days: ApiOptions['retention'],
  nowMs: number,
): Promise<void> {
  const { db } = store;
  const ago = (ms: number): Date => new Date(Math.max(0, nowMs - ms));
  for (const { stepMs, spanMs } of STEPS) {
    const before = ago(Math.min(spanMs, days.historyDays * DAY));
    await db.fleetSample.deleteMany({ where: { stepMs, at: { lt: before } } });
    // A table's last sample before the limit is kept, since its values apply until the next sample.
    await inBatches(
      () => db.$executeRaw`
        DELETE FROM table_samples WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM table_samples AS sample WHERE "stepMs" = ${stepMs} AND at < ${before} AND EXISTS (
            SELECT FROM table_samples
            WHERE "tableId" = sample."tableId" AND "stepMs" = sample."stepMs" AND at > sample.at AND at <= ${before})
          LIMIT ${BATCH}))`,
    );
  }
  // Deleting a job also deletes its log.
  const jobsBefore = ago(days.jobDays * DAY);
  await inBatches(
    () => db.$executeRaw`
      DELETE FROM jobs WHERE id = ANY (ARRAY(
        SELECT id FROM jobs WHERE "finishedAt" < ${jobsBefore} AND state NOT IN ('queued', 'running') LIMIT ${BATCH}))`,
  );
  const decisionsBefore = ago(days.decisionDays * DAY);
  await inBatches(
    () => db.$executeRaw`
      DELETE FROM decisions WHERE id = ANY (ARRAY(
        SELECT id FROM decisions WHERE "decidedAt" < ${decisionsBefore} LIMIT ${BATCH}))`,
  );
  const inBatchesOf = (deleteSome: (limit: number) => Promise<{ count: number }>): Promise<void> =>
    inBatches(async () => (await deleteSome(BATCH)).count);
  await inBatchesOf((limit) =>
    db.alert.deleteMany({ where: { resolvedAt: { lt: decisionsBefore } }, limit }),
  );
  await inBatchesOf((limit) => db.checkRun.deleteMany({ where: { at: { lt: jobsBefore } }, limit }));
  await inBatchesOf((limit) => db.query.deleteMany({ where: { createdAt: { lt: jobsBefore } }, limit }));
  await inBatchesOf((limit) => db.event.deleteMany({ where: { at: { lt: ago(DAY) } }, limit }));
  await inBatchesOf((limit) =>
    db.delivery.deleteMany({ where: { nextAttemptAt: null, createdAt: { lt: ago(7 * DAY) } }, limit }),
  );
  await db.suggestion.deleteMany({ where: { lastAt: { lt: ago(7 * DAY) } } });
  await db.session.deleteMany({ where: { expiresAt: { lt: ago(0) } } });
  await store.removeWorkers({ expiredBefore: ago(MINUTE) });
}

async function inBatches(deleteSome: () => Promise<number>): Promise<void> {
  while ((await deleteSome()) === BATCH);
}
