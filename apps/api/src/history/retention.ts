import { Store } from '@laketender/store/store';
import { Inject, Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Leadership } from '../scheduler/leadership.ts';
import { History } from './history.ts';
import { JobTallies } from './job-tallies.ts';
import { DAY, MINUTE, STEPS } from './steps.ts';

/**
 * The maximum number of rows that one statement deletes, since the embedded database serves no other query
 * while a statement runs.
 */
const BATCH = 1000;

/** Samples the fleet, tallies its jobs, and deletes records that are past their retention. */
@Injectable()
export class Retention implements OnApplicationBootstrap {
  constructor(
    private readonly store: Store,
    private readonly history: History,
    private readonly tallies: JobTallies,
    private readonly leadership: Leadership,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  onApplicationBootstrap(): void {
    const sampleEveryMs = Math.min(this.options.observeEveryMs, MINUTE / 2);
    this.leadership.whileLeading('sample the fleet', sampleEveryMs, () =>
      this.history.recordFleet(new Date()),
    );
    this.leadership.whileLeading('tally jobs', MINUTE, () => this.tallies.catchUp(this.leadership.stopping));
    this.leadership.whileLeading('delete old records', 10 * MINUTE, () =>
      deleteExpired(this.store, this.options.fleet, Date.now()),
    );
  }
}

export async function deleteExpired(
  { db }: Pick<Store, 'db'>,
  days: Pick<ApiOptions['fleet'], 'historyDays' | 'jobDays' | 'decisionDays'>,
  nowMs: number,
): Promise<void> {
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
  await db.worker.deleteMany({ where: { expiresAt: { lt: ago(MINUTE) } } });
}

async function inBatches(deleteSome: () => Promise<number>): Promise<void> {
  while ((await deleteSome()) === BATCH);
}
