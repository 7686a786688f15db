import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import type { CatalogPlace } from '@laketender/contracts/metastores';
import { z } from 'zod';
import { Prisma } from '../generated/client.ts';
import type { CatalogSyncRow } from '../rows/models.ts';
import { databaseNow, fromNow, NOW } from '../sql/statements.ts';
import { storable } from '../text/storable.ts';
import { Repository } from './repository.ts';
import { ScheduleRepository } from './schedule-repository.ts';

const DETAILS = {
  metastore: true,
  table: { select: { path: true } },
  export: { select: { order: true } },
} as const;
export type CatalogSyncDetails = Prisma.CatalogSyncGetPayload<{ include: typeof DETAILS }>;

/** The sync of an export whose last attempt has failed. `tableId` is that of the table that was exported. */
export interface FailingExportSync extends Pick<
  CatalogSyncRow,
  'metastoreName' | 'database' | 'name' | 'failures'
> {
  tableId: string;
}

/** A table rests this many times as long as its sync took. */
const REST_FACTOR = 10;
const FIRST_RETRY_MS = MINUTE / 12;
const MAX_RETRY_MS = HOUR;

/** Which tables and exports are kept right in a metastore, and when each is next synced. */
export class CatalogSyncRepository extends Repository {
  private readonly schedules = new ScheduleRepository(this.db, this.announce);

  ofTable(tableId: string): Promise<CatalogSyncRow | null> {
    return this.db.catalogSync.findUnique({ where: { tableId } });
  }

  ofExports(ids: string[]): Promise<CatalogSyncRow[]> {
    return this.db.catalogSync.findMany({ where: { exportId: { in: ids } } });
  }

  detailsOf(id: string): Promise<CatalogSyncDetails | null> {
    return this.db.catalogSync.findUnique({ where: { id }, include: DETAILS });
  }

  failingOfExports(): Promise<FailingExportSync[]> {
    return this.db.$queryRaw`
      SELECT "order"->>'tableId' AS "tableId", "metastoreName", database, name, failures
      FROM catalog_syncs JOIN queries ON queries.id = "exportId" WHERE failures > 0`;
  }

  /** Runs a deletion that can take syncs with it, and then has the alerts of those resolved. */
  async resolvingAlerts<T>(deletion: () => Promise<T>): Promise<T> {
    const where = { failures: { gt: 0 } };
    const failing = await this.db.catalogSync.findMany({ where, include: DETAILS });
    const result = await deletion();
    if (failing.length > 0) await this.schedules.requestEvent(...failing.map(alertedTableOf));
    return result;
  }

  /** The paths of the tables that have a sync. */
  async syncedPaths(): Promise<string[]> {
    const tables = await this.db.table.findMany({
      where: { catalogSync: { isNot: null } },
      select: { path: true },
    });
    return tables.map(({ path }) => path);
  }

  /** Has a table's entries created and kept right, in place of any earlier sync. Call it in a transaction. */
  async declare(tableId: string, place: CatalogPlace): Promise<void> {
    await this.remove(tableId);
    const data = { ...columnsOf(place), tableId, creates: true, dueAt: await databaseNow(this.db) };
    await this.db.catalogSync.createMany({ data, skipDuplicates: true });
    this.announce('catalog-sync');
  }

  /** Has a discovered table's entries kept right from our first work on it, unless the table has a sync. */
  async adopt(tableId: string, place: CatalogPlace): Promise<void> {
    const data = { ...columnsOf(place), tableId, creates: false, requests: 0 };
    await this.db.catalogSync.createMany({ data, skipDuplicates: true });
  }

  /** Has an export's entries created once it has succeeded. Call it in the transaction that submits the export. */
  async declareForExport(exportId: string, place: CatalogPlace): Promise<void> {
    await this.db.catalogSync.create({ data: { ...columnsOf(place), exportId, creates: true } });
  }

  /** Returns whether the table had a sync. */
  async remove(tableId: string): Promise<boolean> {
    const { count } = await this.db.catalogSync.deleteMany({ where: { tableId } });
    if (count > 0) await this.schedules.requestEvent(tableId);
    return count > 0;
  }

  /** Notes that our work may have changed a table or finished an export. Its sync starts once it has rested. */
  request(id: string): Promise<void> {
    return this.requestWhere(Prisma.sql`"tableId" = ${id}::uuid OR "exportId" = ${id}::uuid`);
  }

  /** Notes that anyone may have changed a table. The writers of a discovered one sync their own commits. */
  noteChange(tableId: string): Promise<void> {
    return this.requestWhere(Prisma.sql`"tableId" = ${tableId}::uuid AND creates`);
  }

  /** Has a table synced at once. Returns whether it has a sync. */
  async requestNow(tableId: string): Promise<boolean> {
    const data = { requests: { increment: 1 }, dueAt: await databaseNow(this.db) };
    const { count } = await this.db.catalogSync.updateMany({ where: { tableId }, data });
    this.announce('catalog-sync');
    return count > 0;
  }

  /** Has a metastore's failing syncs tried again at once. */
  async retryFailing(metastoreName: string): Promise<void> {
    await this.db.catalogSync.updateMany({
      where: { metastoreName, failures: { gt: 0 } },
      data: { dueAt: await databaseNow(this.db) },
    });
    this.announce('catalog-sync');
  }

  /** A request that came during the sync keeps it due. Without one, a table is synced again after a day. */
  async succeed(run: CatalogSyncDetails, instant: string | null, tookMs: number): Promise<void> {
    const rested = fromNow(REST_FACTOR * tookMs);
    await this.db.$executeRaw`
      UPDATE catalog_syncs SET "syncedRequests" = ${run.requests}, "syncedAt" = ${NOW}, "syncedInstant" = ${instant},
        failures = 0, error = NULL, "restUntil" = ${rested},
        "dueAt" = CASE WHEN requests > ${run.requests} THEN ${rested} WHEN "tableId" IS NOT NULL THEN ${fromNow(DAY)} END
      WHERE id = ${run.id}::uuid`;
    this.announce('catalog-sync');
    if (run.failures > 0) await this.schedules.requestEvent(alertedTableOf(run));
  }

  async fail(run: CatalogSyncDetails, error: string): Promise<void> {
    const retryAt = fromNow(Math.min(FIRST_RETRY_MS * 2 ** run.failures, MAX_RETRY_MS));
    await this.db.$executeRaw`
      UPDATE catalog_syncs SET failures = failures + 1, error = ${storable(error)}, "restUntil" = ${retryAt}, "dueAt" = ${retryAt}
      WHERE id = ${run.id}::uuid`;
    this.announce('catalog-sync');
    await this.schedules.requestEvent(alertedTableOf(run));
  }

  private async requestWhere(condition: Prisma.Sql): Promise<void> {
    const count = await this.db.$executeRaw`
      UPDATE catalog_syncs SET requests = requests + 1, "dueAt" = least("dueAt", greatest(${NOW}, "restUntil"))
      WHERE ${condition}`;
    if (count > 0) this.announce('catalog-sync');
  }
}

/** An export has no alerts of its own, so those of its sync go to the table that was exported. */
function alertedTableOf(sync: CatalogSyncDetails): string {
  return sync.tableId ?? z.object({ tableId: z.string() }).parse(sync.export?.order).tableId;
}

function columnsOf({
  metastore,
  database,
  table,
}: CatalogPlace): Pick<CatalogSyncRow, 'metastoreName' | 'database' | 'name'> {
  return { metastoreName: metastore, database, name: table };
}
