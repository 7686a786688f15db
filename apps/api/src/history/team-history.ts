import type { FleetHistory } from '@laketender/contracts/history';
import { Prisma } from '@laketender/store/models';
import { carryForward, type Range } from '@laketender/store/sample-steps';
import type { Store } from '@laketender/store/store';
import { isOwnedBy, type Teams } from '../auth/teams.ts';

type Totals = Omit<FleetHistory['points'][number], 'at'> & { at: Date };

const SUMMED = ['files', 'bytes', 'logFiles', 'logBytes', 'smallFiles', 'supersededBytes'];

/**
 * Returns the history of totals over the tables that the caller's teams own now. A table is sampled only when
 * it changes, so the totals are running sums of those changes.
 */
export async function teamHistoryOf({ db }: Store, range: Range, caller: Teams): Promise<FleetHistory> {
  const each = (sql: (column: string) => string): Prisma.Sql =>
    Prisma.raw(SUMMED.map((name) => `${sql(`"${name}"`)} AS "${name}"`).join(', '));
  const totals = await db.$queryRaw<Totals[]>`
    WITH changes AS (
      SELECT greatest(at, ${new Date(range.firstMs)}::timestamp) AS at, (lag(at) OVER earlier IS NULL)::int AS tables,
        ${each((column) => `${column} - coalesce(lag(${column}) OVER earlier, 0)`)}
      FROM table_samples
      WHERE "stepMs" = ${range.stepMs} AND "tableId" IN (SELECT id FROM tables WHERE ${isOwnedBy(caller)})
      WINDOW earlier AS (PARTITION BY "tableId" ORDER BY at))
    SELECT at, (sum(sum(tables)) OVER so_far)::int AS tables, ${each((column) => `(sum(sum(${column})) OVER so_far)::float8`)}
    FROM changes GROUP BY at WINDOW so_far AS (ORDER BY at) ORDER BY at`;
  const points = carryForward(totals, range).map(({ atMs, sample }) => ({
    ...sample,
    at: new Date(atMs).toISOString(),
  }));
  return { stepSeconds: range.stepMs / 1000, points };
}
