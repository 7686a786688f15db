import type { Comparison, IngestionProgress } from '@laketender/contracts/ingestions';
import { Prisma, type Ingestion, type Table } from '../generated/client.ts';
import { databaseNow } from '../sql/statements.ts';
import { storable, storableJson } from '../text/storable.ts';
import { CatalogSyncRepository } from './catalog-sync-repository.ts';
import { Repository } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

export type ClaimedIngestion = Ingestion & {
  holder: string;
  table: Pick<Table, 'path' | 'lock' | 'writer' | 'pool' | 'name'>;
};

const FIRST_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 60_000;
const RELEASED = { holder: null, progress: Prisma.DbNull };

/**
 * The runs of ingestions. The lease only keeps two workers from doing the same work: correctness
 * rests on the table's commits.
 */
export class IngestionRunRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);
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

  /**
   * Whether a run should go on. It should not once the ingestion is paused, or any of its settings has
   * changed.
   */
  async isCurrent(run: ClaimedIngestion): Promise<boolean> {
    const row = await this.find(run.id);
    return (
      row !== null &&
      !row.paused &&
      row.version === run.version &&
      JSON.stringify(row.table) === JSON.stringify(run.table)
    );
  }

  async recordProgress(
    run: ClaimedIngestion,
    progress: IngestionProgress,
    isSettled: boolean,
  ): Promise<void> {
    await this.change(run, { progress });
    if (isSettled) await this.resetFailures(run);
  }

  async recordCommit(run: ClaimedIngestion, lastInstant: string, records: number): Promise<void> {
    const lastCommitAt = await databaseNow(this.db);
    await this.db.ingestion.updateMany({
      where: { id: run.id },
      data: { lastInstant, lastCommitAt, records: { increment: records } },
    });
    await this.schedules.requestObservation(run.tableId);
    await this.catalogSyncs.request(run.tableId);
    await this.resetFailures(run);
  }

  async recordComparison(run: ClaimedIngestion, comparison: Comparison, fulfilled?: string): Promise<void> {
    await this.change(run, { lastComparison: storableJson(comparison) });
    if (fulfilled === undefined) return;
    await this.db.ingestion.updateMany({
      where: { id: run.id, request: { path: ['id'], equals: fulfilled } },
      data: { request: Prisma.DbNull },
    });
  }

  /**
   * Ends a run. After a failure, the next run waits, and the wait doubles with each further failure.
   */
  async settle(run: ClaimedIngestion, error?: string): Promise<void> {
    if (error === undefined) return void (await this.change(run, RELEASED));
    const now = await databaseNow(this.db);
    const failures = (await this.find(run.id))?.failures ?? 0;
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
