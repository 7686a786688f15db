import { observationSchema } from '@laketender/contracts/timeline';
import { Prisma } from '../generated/client.ts';
import { CatalogSyncRepository, type FailingExportSync } from './catalog-sync-repository.ts';
import { Repository } from './repository.ts';

/** The key of the advisory lock for publishing. Any fixed number that nothing else locks will do. */
const PUBLISHING_LOCK = 72_707_370;

const JOB = {
  id: true,
  service: true,
  state: true,
  reason: true,
  dryRun: true,
  startedAt: true,
  finishedAt: true,
  table: { select: { id: true, name: true, owner: true } },
} as const;
const TABLE = {
  id: true,
  name: true,
  owner: true,
  schedule: { select: { health: true, findings: true } },
  observation: { select: { upgradedFrom: true } },
  alerts: { where: { resolvedAt: null } },
  checks: { where: { failure: { not: null } }, select: { name: true, failure: true } },
  snapshotSchedules: { where: { lastError: { not: null } }, select: { name: true, lastError: true } },
  ingestions: { select: { name: true, paused: true, failures: true, lastError: true, warning: true } },
  catalogSync: { select: { metastoreName: true, failures: true } },
  derivation: { select: { kind: true, paused: true, failures: true } },
} as const;

export type ChangedJob = Prisma.JobGetPayload<{ select: typeof JOB }>;

/** A table with its open alerts, its failing checks and snapshot schedules, and what writes to it. */
export type ChangedTable = Prisma.TableGetPayload<{ select: typeof TABLE }> & {
  exportSyncs: FailingExportSync[];
};

/**
 * The jobs and tables that have changed, and that no event reports yet. Taking one clears its `eventDue`, so
 * call these methods in the transaction that stores the events.
 */
export class OutboxRepository extends Repository {
  private readonly catalogSyncs = new CatalogSyncRepository(this.db, this.announce);

  /**
   * Keeps others from publishing until the transaction ends. Clients read events in id order. That is also
   * commit order only if one transaction at a time allocates ids.
   */
  async lock(): Promise<void> {
    await this.db.$executeRaw`SELECT pg_advisory_xact_lock(${PUBLISHING_LOCK}::bigint)`;
  }

  /** Takes changed jobs, oldest first. */
  async takeJobs(limit: number): Promise<ChangedJob[]> {
    const jobs = await this.db.job.updateManyAndReturn({
      where: { eventDue: true },
      data: { eventDue: false },
      limit,
      select: JOB,
    });
    return jobs.sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  async takeTables(limit: number): Promise<ChangedTable[]> {
    // Locked rows are skipped, since waiting for a row that a bulk change holds could deadlock.
    const taken = await this.db.$queryRaw<{ id: string }[]>`
    UPDATE table_schedules SET "eventDue" = false WHERE "tableId" = ANY (ARRAY(
      SELECT id FROM table_schedules JOIN tables ON id = "tableId" WHERE "eventDue" LIMIT ${limit}
      FOR KEY SHARE OF tables SKIP LOCKED FOR NO KEY UPDATE OF table_schedules SKIP LOCKED))
    RETURNING "tableId" AS id`;
    if (taken.length === 0) return [];
    const tables = await this.db.table.findMany({
      where: { id: { in: taken.map(({ id }) => id) } },
      select: TABLE,
    });
    const failing = await this.catalogSyncs.failingOfExports();
    return tables.map((table) => ({
      ...table,
      exportSyncs: failing.filter(({ tableId }) => tableId === table.id),
    }));
  }

  /**
   * Marks a table's change of version as published, and returns its version now. Returns undefined if its row
   * is busy.
   */
  async takeUpgrade(tableId: string): Promise<number | undefined> {
    // An observation that holds the row waits for the schedule, which this transaction holds. It then makes
    // the table due for an event again.
    const [row] = await this.db.$queryRaw<{ summary: unknown }[]>`
    UPDATE table_observations SET "upgradedFrom" = NULL WHERE "tableId" = (
      SELECT "tableId" FROM table_observations WHERE "tableId" = ${tableId}::uuid FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING summary`;
    return row && observationSchema.parse(row.summary).tableVersion;
  }
}
