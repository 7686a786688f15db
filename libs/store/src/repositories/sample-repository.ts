import type { Observation } from '@laketender/contracts/timeline';
import { Prisma } from '../generated/client.ts';
import type { FleetSampleRow, TableSampleRow } from '../rows/models.ts';
import { startOf, STEPS, type Range } from '../rows/sample-steps.ts';
import { isOfTableOwnedBy } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

const SUMMED = ['files', 'bytes', 'logFiles', 'logBytes', 'smallFiles', 'supersededBytes'];

export type FleetTotals = Omit<FleetSampleRow, 'stepMs'>;

/** The history of each table's totals, and of the fleet's. */
export class SampleRepository extends Repository {
  async recordTable(tableId: string, at: Date, totals: Observation): Promise<void> {
    const [lastWriteAt, oldestLogAt] = [totals.lastWriteAt, totals.oldestLogAt].map((text) =>
      text === null ? null : new Date(text),
    );
    await this.db.$executeRaw`
      INSERT INTO table_samples ("tableId", "stepMs", at, files, bytes, "logFiles", "logBytes", "smallFiles",
        "supersededBytes", instants, "recordsPerSecond", "lastWriteAt", "oldestLogAt")
      SELECT id, steps."stepMs", steps.at, ${totals.baseFiles + totals.logFiles}::int,
        ${totals.baseBytes + totals.logBytes}::float8, ${totals.logFiles}::int, ${totals.logBytes}::float8,
        ${totals.smallFiles}::int, ${totals.supersededBytes}::float8, ${totals.instants}::int,
        ${totals.recordsPerSecond}::float8, ${lastWriteAt}::timestamp, ${oldestLogAt}::timestamp
      FROM tables, jsonb_to_recordset(${stepsAt(at)}::jsonb) AS steps ("stepMs" int, at timestamp)
      WHERE id = ${tableId}::uuid FOR KEY SHARE OF tables
      ON CONFLICT ("tableId", "stepMs", at) DO UPDATE SET files = excluded.files, bytes = excluded.bytes,
        "logFiles" = excluded."logFiles", "logBytes" = excluded."logBytes", "smallFiles" = excluded."smallFiles",
        "supersededBytes" = excluded."supersededBytes", instants = excluded.instants,
        "recordsPerSecond" = excluded."recordsPerSecond", "lastWriteAt" = excluded."lastWriteAt",
        "oldestLogAt" = excluded."oldestLogAt"`;
  }

  async recordFleet(at: Date): Promise<void> {
    const total = (...names: string[]): Prisma.Sql =>
      Prisma.sql`coalesce(sum(amount) FILTER (WHERE name = ANY (${names}::text[])), 0)`;
    await this.db.$executeRaw`
      INSERT INTO fleet_samples ("stepMs", at, tables, files, bytes, "logFiles", "logBytes", "smallFiles", "supersededBytes")
      SELECT steps.*, totals.*
      FROM jsonb_to_recordset(${stepsAt(at)}::jsonb) AS steps ("stepMs" int, at timestamp), (
        SELECT ${total('health')}, ${total('baseFiles', 'logFiles')}, ${total('bytes')}, ${total('logFiles')},
          ${total('logBytes')}, ${total('smallFiles')}, ${total('supersededBytes')}
        FROM fleet_totals) AS totals
      ON CONFLICT ("stepMs", at) DO UPDATE SET tables = excluded.tables, files = excluded.files, bytes = excluded.bytes,
        "logFiles" = excluded."logFiles", "logBytes" = excluded."logBytes", "smallFiles" = excluded."smallFiles",
        "supersededBytes" = excluded."supersededBytes"`;
  }

  /** A table's samples in a range, in time order, after its last one before the range. */
  async ofTable(tableId: string, { stepMs, firstMs }: Range): Promise<TableSampleRow[]> {
    const { tableSample } = this.db;
    const first = new Date(firstMs);
    const [before, within] = await Promise.all([
      tableSample.findMany({
        where: { tableId, stepMs, at: { lt: first } },
        orderBy: { at: 'desc' },
        take: 1,
      }),
      tableSample.findMany({ where: { tableId, stepMs, at: { gte: first } }, orderBy: { at: 'asc' } }),
    ]);
    return [...before, ...within];
  }

  ofFleet({ stepMs, firstMs }: Range): Promise<FleetTotals[]> {
    return this.db.fleetSample.findMany({
      where: { stepMs, at: { gte: new Date(firstMs) } },
      orderBy: { at: 'asc' },
      omit: { stepMs: true },
    });
  }

  /**
   * The totals over the tables that these teams own now, at each step in which they changed. A table is
   * sampled only when it changes, so the totals are running sums of those changes.
   */
  ofTeams(teams: string[], range: Range): Promise<FleetTotals[]> {
    const each = (sql: (column: string) => string): Prisma.Sql =>
      Prisma.raw(SUMMED.map((name) => `${sql(`"${name}"`)} AS "${name}"`).join(', '));
    return this.db.$queryRaw`
    WITH changes AS (
      SELECT greatest(at, ${new Date(range.firstMs)}::timestamp) AS at, (lag(at) OVER earlier IS NULL)::int AS tables,
        ${each((column) => `${column} - coalesce(lag(${column}) OVER earlier, 0)`)}
      FROM table_samples
      WHERE "stepMs" = ${range.stepMs} AND ${isOfTableOwnedBy(teams)}
      WINDOW earlier AS (PARTITION BY "tableId" ORDER BY at))
    SELECT at, (sum(sum(tables)) OVER so_far)::int AS tables, ${each((column) => `(sum(sum(${column})) OVER so_far)::float8`)}
    FROM changes GROUP BY at WINDOW so_far AS (ORDER BY at) ORDER BY at`;
  }
}

function stepsAt(at: Date): string {
  return JSON.stringify(STEPS.map(({ stepMs }) => ({ stepMs, at: new Date(startOf(at.getTime(), stepMs)) })));
}
