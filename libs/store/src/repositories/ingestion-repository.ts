import type { IngestionAnswer, Letter } from '@laketender/contracts/ingestion-work';
import type { Comparison, IngestionProgress } from '@laketender/contracts/ingestions';
import { Prisma, type Ingestion, type Table } from '../generated/client.ts';
import { databaseNow } from '../sql.ts';
import { storable, storableJson } from '../storable.ts';
import { Repository } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

export type ClaimedIngestion = Ingestion & {
  holder: string;
  table: Pick<Table, 'path' | 'lock' | 'writer' | 'pool' | 'name'>;
};

const [FIRST_PAUSE_MS, MAX_PAUSE_MS] = [1000, 60_000];
const REPLAYS_PER_BATCH = 500;
const RELEASED = { holder: null, progress: Prisma.DbNull };

/**
 * A worker's access to ingestions. The lease only keeps two workers from doing the same work: correctness
 * rests on the table's commits.
 */
export class IngestionRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  /** Starts a run under a task's lease, unless the ingestion has been paused or deleted. */
  async start(id: string, holder: string): Promise<ClaimedIngestion | null> {
    const { count } = await this.db.ingestion.updateMany({
      where: { id, paused: false },
      data: { holder, progress: Prisma.DbNull },
    });
    const row = count > 0 ? await this.find(id) : null;
    return row && { ...row, holder };
  }

  /** Whether a run should go on. It should not once the ingestion is paused, or any of its settings has changed. */
  async isCurrent(run: ClaimedIngestion): Promise<boolean> {
    const row = await this.find(run.id);
    return (
      row !== null &&
      !row.paused &&
      row.version === run.version &&
      JSON.stringify(row.table) === JSON.stringify(run.table)
    );
  }

  async noteProgress(run: ClaimedIngestion, progress: IngestionProgress, isSettled: boolean): Promise<void> {
    await this.change(run, { progress });
    if (isSettled) await this.resetFailures(run);
  }

  async noteCommit(run: ClaimedIngestion, lastInstant: string, records: number): Promise<void> {
    const lastCommitAt = await databaseNow(this.db);
    await this.db.ingestion.updateMany({
      where: { id: run.id },
      data: { lastInstant, lastCommitAt, records: { increment: records } },
    });
    await this.schedules.requestObservation(run.tableId);
    await this.resetFailures(run);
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
   * Ends a run. After a failure, the next run waits, and the wait doubles with each further failure.
   */
  async settle(run: ClaimedIngestion, error?: string): Promise<void> {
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
    await this.schedules.requestEvent(run.tableId);
  }

  private async resetFailures(run: ClaimedIngestion): Promise<void> {
    const { count } = await this.db.ingestion.updateMany({
      where: { id: run.id, failures: { gt: 0 } },
      data: { failures: 0 },
    });
    if (count > 0) await this.schedules.requestEvent(run.tableId);
  }

  private async change(
    { id, holder }: ClaimedIngestion,
    data: Prisma.IngestionUncheckedUpdateManyInput,
  ): Promise<boolean> {
    return (await this.db.ingestion.updateMany({ where: { id, holder }, data })).count > 0;
  }

  private find(id: string): Promise<(Ingestion & Pick<ClaimedIngestion, 'table'>) | null> {
    const table = { select: { path: true, lock: true, writer: true, pool: true, name: true } } as const;
    return this.db.ingestion.findUnique({ where: { id }, include: { table } });
  }
}
