import { Prisma } from '../generated/client.ts';
import { isOwnedBy, type TeamScope } from '../sql/visibility.ts';
import { Repository } from './repository.ts';

/** The totals that the database function `totals_of` defines, by the relation whose rows add up to them. */
const TOTALS = {
  tables: ['profile', 'paused'],
  table_schedules: ['health', 'missingObjective', 'pool', 'waiting'],
  table_observations: [
    'unreadable',
    'bytes',
    'logBytes',
    'smallFiles',
    'baseFiles',
    'logFiles',
    'supersededBytes',
  ],
  jobs: ['jobs'],
} as const;

type Relation = keyof typeof TOTALS;
type NameOf<Of extends Relation> = (typeof TOTALS)[Of][number];

export interface Totals<Name> {
  /** The total over all its keys. */
  sum: (name: Name) => number;
  /** The total for each key, such as each profile. A key whose total is 0 is left out. */
  byKey: (name: Name) => Map<string, number>;
}

/** Totals over tables and jobs. Triggers maintain those of the whole fleet, so reading them visits no table's row. */
export class TotalRepository extends Repository {
  /** The totals of these relations. Those of some teams are counted from their tables' rows. */
  async of<Of extends Relation>(relations: Of[], teams?: TeamScope): Promise<Totals<NameOf<Of>>> {
    const parts = teams
      ? Prisma.join(
          relations.map((relation) => partsOfTeams(relation, teams)),
          ' UNION ALL ',
        )
      : Prisma.sql`SELECT * FROM fleet_totals WHERE name = ANY (${relations.flatMap((each) => TOTALS[each])}::text[])`;
    const rows = await this.db.$queryRaw<{ name: string; key: string; amount: number }[]>`
      SELECT name, key, sum(amount)::float8 AS amount FROM (${parts}) AS parts GROUP BY name, key HAVING sum(amount) <> 0`;
    const named = (name: string): typeof rows => rows.filter((row) => row.name === name);
    return {
      sum: (name) => named(name).reduce((sum, { amount }) => sum + amount, 0),
      byKey: (name) => new Map(named(name).map(({ key, amount }) => [key, amount])),
    };
  }

  /** Merges the parts of each total into one row. */
  async merge(): Promise<void> {
    await this.db.$executeRaw`
      WITH parts AS (
        DELETE FROM fleet_totals WHERE ctid = ANY (ARRAY(
          SELECT ctid FROM fleet_totals
          WHERE (name, key) IN (SELECT name, key FROM fleet_totals GROUP BY name, key HAVING count(*) > 1)
          FOR UPDATE SKIP LOCKED))
        RETURNING *)
      INSERT INTO fleet_totals SELECT name, key, sum(amount) FROM parts GROUP BY name, key HAVING sum(amount) <> 0`;
  }
}

function partsOfTeams(relation: Relation, teams: string[]): Prisma.Sql {
  return Prisma.sql`
    SELECT part.* FROM ${Prisma.raw(relation)} AS each, totals_of(each) AS part
    WHERE ${Prisma.raw(relation === 'tables' ? 'id' : '"tableId"')} IN (SELECT id FROM tables WHERE ${isOwnedBy(teams)})`;
}
