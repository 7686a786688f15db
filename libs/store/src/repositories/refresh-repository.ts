import type { RefreshReceipt } from '@laketender/contracts/derived-work';
import type { AttemptOutcome } from '@laketender/contracts/job-work';
import { Prisma } from '../generated/client.ts';
import type { RefreshRow } from '../rows/models.ts';
import { databaseNow, NOW } from '../sql/statements.ts';
import { storable } from '../text/storable.ts';
import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { ConsumerRepository } from './consumer-repository.ts';
import { Repository, type PageRange } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

const TABLE = {
  select: { path: true, lock: true, writer: true, pool: true, name: true, owner: true },
} as const;
const WITH_TABLES = {
  include: { table: TABLE, sources: { include: { table: TABLE }, orderBy: { name: 'asc' } } },
} as const;

export type ClaimedRefresh = Prisma.DerivationGetPayload<typeof WITH_TABLES> & {
  holder: string;
  startedAt: Date;
};

const FIRST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 300_000;

const MAX_STORED_REFRESHES = 200;
/**
 * The SQL assignments that request a refresh. A table service on a source also causes a refresh, since that
 * lets the checkpoint advance. Only a write counts as lag, and cuts short a wait at a gate.
 */
function refreshRequestSql(isWrite: Prisma.Sql): Prisma.Sql {
  return Prisma.sql`asked = asked + 1, "dueAt" = coalesce("dueAt", ${NOW}),
    "behindSince" = coalesce("behindSince", CASE WHEN ${isWrite} THEN ${NOW} END),
    "notBefore" = CASE WHEN "gateFailure" IS NULL OR NOT ${isWrite} THEN "notBefore" END`;
}

/**
 * Schedules and records the refreshes of derived tables. The lease only keeps two workers from doing the same
 * work: correctness rests on the table's commits.
 */
export class RefreshRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);
  private readonly consumers = new ConsumerRepository(this.db, this.announce);
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /** Requests a refresh of these derived tables, which may not have read a source's latest write. */
  async request(ids: string[], rebuilds = false): Promise<void> {
    if (ids.length === 0) return;
    await this.db.$executeRaw`
      UPDATE derivations SET ${refreshRequestSql(Prisma.sql`true`)}, "rebuildAsked" = CASE WHEN ${rebuilds} THEN asked + 1 ELSE "rebuildAsked" END
      WHERE id = ANY (${ids}::uuid[])`;
    this.announce('refresh-order');
  }

  /** Requests a refresh of each derived table that has a source which the observer has found changed. */
  async noticeChanges(): Promise<void> {
    await this.db.$executeRaw`
      WITH moved AS (
        UPDATE derivation_sources s SET "seenAt" = t."changedAt", "seenWriteAt" = t."lastWriteAt"
        FROM derivation_sources old JOIN table_observations t ON t."tableId" = old."tableId"
        WHERE (s."derivationId", s.name) = (old."derivationId", old.name) AND old."seenAt" <> t."changedAt"
        RETURNING s."derivationId" AS id, old."seenWriteAt" <> t."lastWriteAt" AS wrote
      ), causes AS (SELECT id, bool_or(wrote) AS wrote FROM moved GROUP BY id)
      UPDATE derivations d SET ${refreshRequestSql(Prisma.sql`wrote`)} FROM causes WHERE d.id = causes.id`;
  }

  /** Starts a refresh that the scheduler has released, under a task's lease. */
  async start(id: string, holder: string): Promise<ClaimedRefresh | null> {
    const [started] = await this.db.$queryRaw<{ startedAt: Date }[]>`
      UPDATE derivations SET holder = ${holder}::uuid WHERE id = ${id}::uuid AND released IS NOT NULL AND NOT paused
      RETURNING ${NOW} AS "startedAt"`;
    const row = started && (await this.db.derivation.findUnique({ where: { id }, ...WITH_TABLES }));
    return row ? { ...row, holder, startedAt: started.startedAt } : null;
  }

  /** Whether a refresh should go on. It should not once its derived table is paused or edited. */
  async isCurrent({ id, sql }: ClaimedRefresh): Promise<boolean> {
    return (await this.db.derivation.count({ where: { id, sql, paused: false } })) > 0;
  }

  async settle(run: ClaimedRefresh, outcome: AttemptOutcome): Promise<void> {
    await (outcome.refresh
      ? this.succeed(run, outcome.refresh, storable(outcome.reason))
      : this.fail(run, outcome));
    this.announce('refresh-order');
  }

  /** Like `request`, and ends the backoff from an earlier failure. */
  async requestNow(id: string, rebuilds: boolean): Promise<void> {
    await this.request([id], rebuilds);
    await this.db.derivation.updateMany({ where: { id }, data: { notBefore: null } });
    this.announce('refresh-order');
  }

  /** Like `request`, for those of the derived tables that have no refresh due. */
  async requestIfIdle(ids: string[], rebuilds: boolean): Promise<void> {
    if (ids.length === 0) return;
    const idle = await this.db.derivation.findMany({
      where: { id: { in: ids }, dueAt: null },
      select: { id: true },
    });
    await this.request(
      idle.map(({ id }) => id),
      rebuilds,
    );
  }

  async isRunning(id: string): Promise<boolean> {
    return (await this.db.derivation.count({ where: { id, holder: { not: null } } })) > 0;
  }

  /** Lists a derived table's refreshes, newest first. */
  list(derivationId: string, { after, take }: PageRange): Promise<RefreshRow[]> {
    return this.db.refresh.findMany({
      where: { derivationId, id: { lt: after } },
      orderBy: { id: 'desc' },
      take,
    });
  }

  private async fail(run: ClaimedRefresh, outcome: AttemptOutcome): Promise<void> {
    const { id, holder, failures } = run;
    const where = { id, holder };
    const unclaimed = { holder: null, released: null };
    if (outcome.kind === 'interrupted')
      return void (await this.db.derivation.updateMany({ where, data: unclaimed }));
    const now = await databaseNow(this.db);
    const lastError = storable(outcome.reason);
    const notBefore = new Date(now.getTime() + Math.min(FIRST_PAUSE_MS * 2 ** failures, MAX_PAUSE_MS));
    const data = { ...unclaimed, notBefore, lastError, failures: failures + 1 };
    if ((await this.db.derivation.updateMany({ where, data })).count === 0) return;
    if (lastError !== run.lastError)
      await this.record({ derivationId: id, mode: 'failed', reason: lastError });
    await this.schedules.requestEvent(run.tableId);
  }

  /**
   * Records a successful refresh. Checkpoints are saved and downstream refreshes requested before the lease
   * is released, so that a crash here only repeats those steps.
   */
  private async succeed(run: ClaimedRefresh, receipt: RefreshReceipt, reason: string): Promise<void> {
    const { id, holder, tableId, released, startedAt } = run;
    if ((await this.db.derivation.count({ where: { id, holder, sql: run.sql } })) > 0) {
      for (const { name, instant, keepFrom } of receipt.sources) {
        const source = run.sources.find((each) => each.name === name)!;
        await this.consumers.saveForDerivation(run, source.tableId, keepFrom);
        await this.db.derivationSource.updateMany({ where: { derivationId: id, name }, data: { instant } });
      }
      const { mode, instant, upserted, deleted, read, wallMs, cpuMs } = receipt;
      if (mode !== 'none')
        await this.record({
          derivationId: id,
          mode,
          reason,
          instant,
          upserted,
          deleted,
          bytesRead: read.bytes,
          wallMs,
          cpuMs,
        });
    }
    if (receipt.upserted + receipt.deleted > 0) {
      const next = await this.db.derivationSource.findMany({ where: { tableId } });
      await this.request(next.map(({ derivationId }) => derivationId));
    }
    if (receipt.instant !== null) {
      await this.schedules.requestObservation(tableId);
      await this.catalogSyncs.request(tableId);
    }
    if (run.failures > 0) await this.schedules.requestEvent(tableId);
    await this.db.$executeRaw`
      UPDATE derivations SET holder = NULL,  released = NULL, failures = 0, "lastError" = NULL,
        "dueAt" = CASE WHEN asked > ${released} THEN ${startedAt}::timestamp END,
        "behindSince" = CASE WHEN asked > ${released} AND "behindSince" IS NOT NULL THEN greatest("behindSince", ${startedAt}::timestamp) END,
        "rebuildAsked" = CASE WHEN "rebuildAsked" > ${released} THEN "rebuildAsked" END,
        "sourceMs" = CASE WHEN ${receipt.mode === 'full'} THEN ${receipt.queryMs} ELSE "sourceMs" END
      WHERE id = ${id}::uuid AND holder = ${holder}::uuid`;
  }

  private async record(data: Prisma.RefreshUncheckedCreateInput): Promise<void> {
    await this.db.refresh.create({ data });
    await this.db.$executeRaw`
      DELETE FROM refreshes WHERE id IN (
        SELECT id FROM refreshes WHERE "derivationId" = ${data.derivationId}::uuid ORDER BY id DESC OFFSET ${MAX_STORED_REFRESHES})`;
  }
}
