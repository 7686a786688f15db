import { HEALTHS } from '@laketender/contracts/decisions';
import type { TablePolicy } from '@laketender/contracts/profiles';
import type { NewTable, TableFilter, TableQuery } from '@laketender/contracts/tables';
import type { WriterEvidence } from '@laketender/contracts/writers';
import { Prisma, type Table, type TableObservation, type TableSchedule } from '../generated/client.ts';
import { escapeLike, nullableJson, uuids } from '../sql/statements.ts';
import { isOwnedBy, tablesOf, type TeamScope } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { observationColumnsOf, writerEvidenceIn, type ObservedState } from './observation-repository.ts';
import { Repository } from './repository.ts';

/** A table's settings, with what the API shows of its observation and its schedule. */
export type TableDetails = Table &
  Pick<TableObservation, 'summary' | 'observedAt' | 'changedAt' | 'lastWriteAt'> &
  Pick<TableSchedule, 'health' | 'missesObjective' | 'findings'> & { observationError: string | null };

export interface TableRegistration {
  settings: Omit<NewTable, 'name' | 'owner'> & { name: string; owner: string | null | undefined };
  writerEvidence: WriterEvidence | undefined;
  /** The table's first observation, and when it began. */
  state: ObservedState;
  observedAt: Date;
}

/** One page of a list of tables. */
export interface TableListing {
  filter: TableFilter;
  teams: string[] | undefined;
  sort: TableQuery['sort'];
  order: 'asc' | 'desc';
  /** The last table of the page before. */
  after: { sortValue: number; name: string } | undefined;
  limit: number;
}

const { sql, raw } = Prisma;

const DETAILS = sql`tables.*, summary, "observedAt", "changedAt", "lastWriteAt", error AS "observationError",
  health::text, "missesObjective", findings`;
const JOINS = {
  observation: sql`JOIN table_observations AS observation ON observation."tableId" = id`,
  schedule: sql`JOIN table_schedules AS schedule ON schedule."tableId" = id`,
};
const JOINED = sql`tables ${JOINS.observation} ${JOINS.schedule}`;
/** The filters that read a column of each of those rows. */
const FILTERS_OF = { observation: ['type'], schedule: ['health', 'missesObjective'] } as const;

const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');
const MAX_FEW_NAMES = 2000;
const MAX_INT = 2 ** 31 - 1;

/**
 * An order of tables by a column, with ties broken by name. Each has an index for its descending direction.
 */
interface Sort {
  row: 'observation' | 'schedule';
  column: string;
  /** The column as a number, which a cursor carries. By default, the column is one. */
  toNumber?: Prisma.Sql;
  fromNumber(value: number): Prisma.Sql;
}

const SORTS: Record<Exclude<TableQuery['sort'], 'name'>, Sort> = {
  backlog: { row: 'observation', column: 'logBytes', fromNumber: (value) => sql`${value}::float8` },
  size: { row: 'observation', column: 'bytes', fromNumber: (value) => sql`${value}::float8` },
  smallFiles: {
    row: 'observation',
    column: 'smallFiles',
    fromNumber: (value) => sql`${Math.min(value, MAX_INT)}::int`,
  },
  health: {
    row: 'schedule',
    column: 'health',
    toNumber: sql`array_position(${HEALTHS}::text[], health::text) - 1`,
    fromNumber: (value) => sql`${HEALTHS[value] ?? HEALTHS.at(-1)}::"Health"`,
  },
  lastWrite: {
    row: 'observation',
    column: 'lastWriteAt',
    toNumber: sql`round(extract(epoch FROM "lastWriteAt") * 1000)`,
    fromNumber: (value) => sql`${new Date(Math.min(value, LAST_MS))}::timestamp`,
  },
};

/** The registered tables. */
export class TableRepository extends Repository {
  /**
   * Stores a table's three rows. Call it in a transaction. Returns undefined if its name or its path is
   * taken.
   */
  async register({
    settings,
    writerEvidence,
    state,
    observedAt,
  }: TableRegistration): Promise<string | undefined> {
    const [table] = await this.db.table.createManyAndReturn({
      data: {
        ...settings,
        lock: nullableJson(settings.lock),
        writerEvidence: writerEvidence ?? writerEvidenceIn(state.facts.pending),
      },
      skipDuplicates: true,
    });
    if (!table) return undefined;
    const { id: tableId, name, pool } = table;
    const columns = observationColumnsOf(state);
    await this.db.tableObservation.createMany({
      data: { tableId, name, observedAt, changedAt: observedAt, ...columns },
    });
    // The next observation is due at once for its quick check. It has a mark, so it costs only a timeline
    // listing.
    const due = { nextObservationAt: observedAt, nextDecisionAt: observedAt };
    await this.db.tableSchedule.createMany({
      data: {
        tableId,
        name,
        pool,
        logBytes: columns.logBytes,
        timelineMark: storable(state.timelineMark),
        ...due,
      },
    });
    this.announce('observation');
    this.announce('unserved-observation');
    return tableId;
  }

  async detailsOf(key: { id: string } | { path: string }): Promise<TableDetails | undefined> {
    const [row] = await this.db.$queryRaw<TableDetails[]>`
      SELECT ${DETAILS} FROM ${JOINED} WHERE ${'id' in key ? sql`id = ${key.id}::uuid` : sql`path = ${key.path}`}`;
    return row;
  }

  async list({
    filter,
    teams,
    sort: by,
    order,
    after,
    limit,
  }: TableListing): Promise<(TableDetails & { sortValue: number })[]> {
    const sort = by === 'name' ? undefined : SORTS[by];
    const name = raw(`${sort?.row ?? 'tables'}.name`);
    const column = sort ? raw(`${sort.row}."${sort.column}"`) : name;
    const beyond = raw(order === 'asc' ? '>' : '<');
    const bound = after && (sort ? sort.fromNumber(after.sortValue) : sql`${after.name}`);
    // The first condition is a bound at which an index scan can start. A condition with an OR in it is not.
    const following = bound
      ? sql`${column} ${beyond}= ${bound} AND (${column} ${beyond} ${bound} OR ${name} > ${after.name})`
      : sql`true`;
    const fewIds = await this.fewNamedLike(filter.search);
    const isFound = fewIds ? sql`id = ANY (${uuids(fewIds)})` : sql`true`;
    const ordering = sql`ORDER BY ${column} ${raw(order)}, ${name}`;
    // A filter can match many tables, so the page is chosen from only the rows that its filter and order need.
    const joins = (['observation', 'schedule'] as const)
      .filter((row) => sort?.row === row || FILTERS_OF[row].some((each) => filter[each] !== undefined))
      .map((row) => JOINS[row]);
    return this.db.$queryRaw`
      SELECT ${DETAILS}, (${sort ? (sort.toNumber ?? column) : raw('0')})::float8 AS "sortValue" FROM ${JOINED}
      WHERE id = ANY (ARRAY(
        SELECT id FROM ${Prisma.join([sql`tables`, ...joins], ' ')}
        WHERE ${isFound} AND ${matching(fewIds ? { ...filter, search: undefined } : filter, teams)} AND ${following}
        ${ordering} LIMIT ${limit}))
      ${ordering}`;
  }

  /** The tables with these ids, or that match this filter, in the order of their ids. */
  policiesOf(
    which: string[] | TableFilter,
    teams: string[] | undefined,
  ): Promise<Pick<Table, 'id' | 'name' | 'version' | 'tags' | keyof TablePolicy>[]> {
    const condition = Array.isArray(which)
      ? sql`id = ANY (${which}::uuid[]) AND ${matching({}, teams)}`
      : matching(which, teams);
    return this.db.$queryRaw`
      SELECT id, tables.name, version, profile, overrides, switches, tags FROM ${JOINED} WHERE ${condition} ORDER BY id`;
  }

  find(key: { id: string } | { path: string } | { name: string }): Promise<Table | null> {
    return this.db.table.findUnique({ where: key });
  }

  /** The table with this name, if it belongs to one of the teams. */
  findOwned(name: string, teams: TeamScope): Promise<Table | null> {
    return this.db.table.findUnique({ where: { name, ...tablesOf(teams) } });
  }

  async exists(key: { id: string } | { path: string } | { name: string }): Promise<boolean> {
    return (await this.db.table.count({ where: key })) > 0;
  }

  /** What operators have set for each table, in name order. */
  allSettings(): Promise<Pick<Table, keyof NewTable>[]> {
    return this.db.table.findMany({
      orderBy: { name: 'asc' },
      select: {
        path: true,
        name: true,
        profile: true,
        overrides: true,
        switches: true,
        pool: true,
        lock: true,
        writer: true,
        paused: true,
        tags: true,
        owner: true,
      },
    });
  }

  /** The distinct owners of these tables. */
  async ownersOf(ids: string[]): Promise<(string | null)[]> {
    const groups = await this.db.table.groupBy({ by: 'owner', where: { id: { in: ids } } });
    return groups.map(({ owner }) => owner);
  }

  async hasMasksViewsOrSnapshots(id: string): Promise<boolean> {
    const OR = [{ masking: { isNot: null } }, { views: { some: {} } }, { snapshots: { some: {} } }];
    return (await this.db.table.count({ where: { id, OR } })) > 0;
  }

  /** Deletes a table's rows, unless a job is running on it. Returns whether it did. */
  async unregister(id: string): Promise<boolean> {
    const { count } = await this.db.table.deleteMany({ where: { id, jobs: { none: { state: 'running' } } } });
    return count > 0;
  }

  /**
   * The ids of the tables whose names contain a text, from the index of bigrams. Returns undefined if they are many,
   * since a scan in the list's order then soon fills a page. PostgreSQL cannot estimate which case it is.
   */
  private async fewNamedLike(text: string | undefined): Promise<string[] | undefined> {
    if (text === undefined || [...text].length < 2) return undefined;
    const [{ ids }] = await this.db.$queryRaw<[{ ids: string | null }]>`
      SELECT string_agg(id::text, ',') AS ids FROM (
        SELECT id FROM tables WHERE bigrams_of(name) @> bigrams_of(${text}) AND ${nameContains(text)}
        LIMIT ${MAX_FEW_NAMES + 1}) AS found`;
    const found = ids?.split(',') ?? [];
    return found.length > MAX_FEW_NAMES ? undefined : found;
  }
}

function matching(filter: TableFilter, teams: string[] | undefined): Prisma.Sql {
  const conditions: { [Name in keyof Required<TableFilter>]: (value: string) => Prisma.Sql } = {
    search: nameContains,
    tag: (tag) => sql`tags @> ARRAY[${tag}::text]`,
    owner: (owner) => sql`owner = ${owner}`,
    profile: (profile) => sql`profile = ${profile}`,
    pool: (pool) => sql`tables.pool = ${pool}`,
    type: (type) => sql`type = ${type}`,
    health: (health) => sql`health = ${health}::"Health"`,
    paused: (value) => sql`paused = ${value === 'true'}`,
    missesObjective: (value) => sql`"missesObjective" = ${value === 'true'}`,
  };
  const given = Object.entries(conditions).flatMap(([name, condition]) => {
    const value = filter[name as keyof TableFilter];
    return value === undefined ? [] : [condition(value)];
  });
  return Prisma.join([isOwnedBy(teams), ...given], ' AND ');
}

function nameContains(text: string): Prisma.Sql {
  return sql`tables.name ILIKE ${`%${escapeLike(text)}%`}`;
}
