import { randomUUID } from 'node:crypto';
import type { IngestionAnswer, Letter } from '@laketender/contracts/ingestion-work';
import type { Comparison, IngestionProgress } from '@laketender/contracts/ingestions';
import { AT_ONCE, databaseNow } from './clock.ts';
import { Prisma, type Ingestion, type PrismaClient, type Table } from './generated/client.ts';
import { storable, storableJson } from './storable.ts';

export type ClaimedIngestion = Ingestion & {
  holder: string;
  table: Pick<Table, 'path' | 'lock' | 'writer' | 'pool' | 'name'>;
};

const [FIRST_PAUSE_MS, MAX_PAUSE_MS] = [1000, 60_000];
const REPLAYS_PER_BATCH = 500;
const RELEASED = { holder: null, leaseExpiresAt: null, progress: Prisma.DbNull };

/**
 * A worker's access to ingestions. The lease only keeps two workers from doing the same work: correctness
 * rests on the table's commits.
 */
export class IngestionRepository {
  constructor(private readonly db: PrismaClient) {}

  /** Claims an ingestion that should run in this pool, and that no worker holds. */
  async claim(pool: string, leaseMs: number): Promise<ClaimedIngestion | null> {
    const holder = randomUUID();
    const [claimed] = await this.db.$queryRaw<{ id: string }[]>`
      UPDATE ingestions SET holder = ${holder}::uuid, progress = NULL,
        "leaseExpiresAt" = (now() AT TIME ZONE 'UTC') + ${leaseMs}::int * interval '1 millisecond'
      WHERE id = (
        SELECT i.id FROM ingestions i JOIN tables t ON t.id = i."tableId"
        WHERE t.pool = ${pool} AND NOT i.paused AND coalesce(greatest(i."leaseExpiresAt", i."notBefore") <= now() AT TIME ZONE 'UTC', true)
        ORDER BY i.failures, i.id LIMIT 1 FOR NO KEY UPDATE OF i SKIP LOCKED)
      RETURNING id`;
    const row = claimed && (await this.find(claimed.id));
    return row ? { ...row, holder } : null;
  }

  /** Extends the lease. Returns false if it is lost, the ingestion is paused, or settings have changed. */
  async renew(run: ClaimedIngestion, leaseMs: number): Promise<boolean> {
    const leaseExpiresAt = new Date((await databaseNow(this.db)).getTime() + leaseMs);
    const row = (await this.change(run, { leaseExpiresAt })) ? await this.find(run.id) : null;
    return (
      row !== null &&
      !row.paused &&
      row.version === run.version &&
      JSON.stringify(row.table) === JSON.stringify(run.table)
    );
  }

  async noteProgress(run: ClaimedIngestion, progress: IngestionProgress, isSettled: boolean): Promise<void> {
    await this.change(run, { progress });
    if (isSettled) await this.forgive(run);
  }

  async noteCommit(run: ClaimedIngestion, lastInstant: string, records: number): Promise<void> {
    const lastCommitAt = await databaseNow(this.db);
    await this.db.ingestion.updateMany({
      where: { id: run.id },
      data: { lastInstant, lastCommitAt, records: { increment: records } },
    });
    await this.db.table.updateMany({ where: { id: run.tableId }, data: { nextObservationAt: AT_ONCE } });
    await this.forgive(run);
  }

  async noteComparison(run: ClaimedIngestion, comparison: Comparison, fulfilled?: string): Promise<void> {
    await this.change(run, { lastComparison: storableJson(comparison) });
    if (fulfilled === undefined) return;
    await this.db.ingestion.updateMany({
      where: { id: run.id, request: { path: ['id'], equals: fulfilled } },
      data: { request: Prisma.DbNull },
    });
  }

  /**
   * Stores dead letters, and returns how many the ingestion then has. A replay that fails again keeps its
   * dead letter, with the new reason.
   */
  async keepLetters({ id: ingestionId }: ClaimedIngestion, letters: Letter[]): Promise<number> {
    const data = letters.map(({ place, payload, reason }) => ({
      ...{ ingestionId, place: storable(place), reason: storable(reason) },
      payload: Buffer.from(payload, 'base64'),
    }));
    const { count } = await this.db.deadLetter.createMany({ data, skipDuplicates: true });
    for (const { place, reason, payload } of count < data.length ? data : [])
      await this.db.deadLetter.updateMany({
        where: { ingestionId, place },
        data: { reason, payload, isReplaying: false },
      });
    return this.db.deadLetter.count({ where: { ingestionId } });
  }

  async hasDeadLetters({ id: ingestionId }: ClaimedIngestion): Promise<boolean> {
    return (await this.db.deadLetter.findFirst({ where: { ingestionId }, select: { id: true } })) !== null;
  }

  async replaysOf({ id: ingestionId }: ClaimedIngestion): Promise<IngestionAnswer['replays']> {
    const rows = await this.db.deadLetter.findMany({
      where: { ingestionId, isReplaying: true },
      orderBy: { id: 'asc' },
      take: REPLAYS_PER_BATCH,
    });
    return rows.map(({ id, place, payload }) => ({
      id,
      place,
      payload: Buffer.from(payload).toString('base64'),
    }));
  }

  async dropLetters({ id: ingestionId }: ClaimedIngestion, ids: string[]): Promise<void> {
    if (ids.length > 0) await this.db.deadLetter.deleteMany({ where: { ingestionId, id: { in: ids } } });
  }

  /**
   * Releases the lease. After a failure, the next run waits, and the wait doubles with each further failure.
   */
  async release(run: ClaimedIngestion, error?: string): Promise<void> {
    if (error === undefined) return void (await this.change(run, RELEASED));
    const [now, failures] = [await databaseNow(this.db), (await this.find(run.id))?.failures ?? 0];
    const notBefore = new Date(now.getTime() + Math.min(FIRST_PAUSE_MS * 2 ** failures, MAX_PAUSE_MS));
    await this.change(run, {
      ...RELEASED,
      notBefore,
      failures: failures + 1,
      lastError: storable(error),
      lastErrorAt: now,
    });
    await this.announce(run);
  }

  /** Releases every lease. Call it only when no other process can be running. */
  async releaseAll(): Promise<void> {
    await this.db.ingestion.updateMany({ data: RELEASED });
  }

  private async forgive(run: ClaimedIngestion): Promise<void> {
    const { count } = await this.db.ingestion.updateMany({
      where: { id: run.id, failures: { gt: 0 } },
      data: { failures: 0 },
    });
    if (count > 0) await this.announce(run);
  }

  private async announce({ tableId }: ClaimedIngestion): Promise<void> {
    await this.db.table.updateMany({ where: { id: tableId }, data: { eventDue: true } });
  }

  private async change(
    { id, holder }: ClaimedIngestion,
    data: Prisma.IngestionUpdateManyMutationInput,
  ): Promise<boolean> {
    return (await this.db.ingestion.updateMany({ where: { id, holder }, data })).count > 0;
  }

  private find(id: string): Promise<(Ingestion & Pick<ClaimedIngestion, 'table'>) | null> {
    const table = { select: { path: true, lock: true, writer: true, pool: true, name: true } } as const;
    return this.db.ingestion.findUnique({ where: { id }, include: { table } });
  }
}
