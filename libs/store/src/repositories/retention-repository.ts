import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { Repository } from './repository.ts';

/**
 * The maximum number of rows that one statement deletes, since the embedded database serves no other query
 * while a statement runs.
 */
const BATCH = 1000;

type RetentionTimes = Record<
  | 'jobs'
  | 'decisions'
  | 'alerts'
  | 'checkRuns'
  | 'queries'
  | 'events'
  | 'deliveries'
  | 'suggestions'
  | 'sessions',
  Date
>;

/** Deletes the records that are past their retention. */
export class RetentionRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);

  /** Deletes the samples of one resolution. */
  async deleteSamples(stepMs: number, before: Date): Promise<void> {
    await this.db.fleetSample.deleteMany({ where: { stepMs, at: { lt: before } } });
    // A table's last sample before the limit is kept, since its values apply until the next sample.
    await inBatches(
      () => this.db.$executeRaw`
        DELETE FROM table_samples WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM table_samples AS sample WHERE "stepMs" = ${stepMs} AND at < ${before} AND EXISTS (
            SELECT FROM table_samples
            WHERE "tableId" = sample."tableId" AND "stepMs" = sample."stepMs" AND at > sample.at AND at <= ${before})
          LIMIT ${BATCH}))`,
    );
  }

  /** Deletes the records of each kind from before its time. */
  async deleteRecords(before: RetentionTimes): Promise<void> {
    const { db } = this;
    const limit = BATCH;
    // Deleting a job also deletes its log.
    await inBatches(
      () => db.$executeRaw`
      DELETE FROM jobs WHERE id = ANY (ARRAY(
        SELECT id FROM jobs WHERE "finishedAt" < ${before.jobs} AND state NOT IN ('queued', 'running') LIMIT ${BATCH}))`,
    );
    await inBatches(
      () => db.$executeRaw`
      DELETE FROM decisions WHERE id = ANY (ARRAY(
        SELECT id FROM decisions WHERE "decidedAt" < ${before.decisions} LIMIT ${BATCH}))`,
    );
    await inBatches(() => db.alert.deleteMany({ where: { resolvedAt: { lt: before.alerts } }, limit }));
    await inBatches(() => db.checkRun.deleteMany({ where: { at: { lt: before.checkRuns } }, limit }));
    await this.catalogSyncs.resolvingAlerts(() =>
      inBatches(() => db.query.deleteMany({ where: { createdAt: { lt: before.queries } }, limit })),
    );
    await inBatches(() => db.event.deleteMany({ where: { at: { lt: before.events } }, limit }));
    await inBatches(() =>
      db.delivery.deleteMany({ where: { nextAttemptAt: null, createdAt: { lt: before.deliveries } }, limit }),
    );
    await db.suggestion.deleteMany({ where: { lastAt: { lt: before.suggestions } } });
    await db.session.deleteMany({ where: { expiresAt: { lt: before.sessions } } });
  }
}

async function inBatches(deleteSome: () => Promise<number | { count: number }>): Promise<void> {
  for (;;) {
    const result = await deleteSome();
    if ((typeof result === 'number' ? result : result.count) < BATCH) return;
  }
}
