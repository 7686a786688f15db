import { findingSchema, type Decision, type Finding } from '@laketender/contracts/decisions';
import {
  Prisma,
  type Health,
  type Table,
  type TableObservation,
  type TableSchedule,
} from '../generated/client.ts';
import type { DecisionRow } from '../rows/models.ts';
import { databaseNow, fromNow, NOW } from '../sql/statements.ts';
import { tablesOf } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { Repository, type PageRange } from './repository.ts';

/** The SQL assignment that makes a row of `table_schedules` due for a decision. */
export const DECIDE_NOW = Prisma.sql`"nextDecisionAt" = least("nextDecisionAt", ${NOW})`;

/** All that a table's own rows contribute to a decision. */
export type DecisionSubject = Omit<Table, 'createdAt' | 'tags' | 'owner' | 'version'> &
  Pick<TableObservation, 'observedAt' | 'facts'> &
  Pick<TableSchedule, 'decisions' | 'findings'> & {
    observationError: string | null;
    /** PostgreSQL's `xmin` of the table's schedule, which each write to that row changes. */
    stamp: string;
  };

/**
 * The values to write to a table's schedule. One that is left out stays, but `rank` and `nextJob` are
 * cleared.
 */
export interface DecisionOutcome {
  id: string;
  stamp: string;
  nextAtMs: number;
  decisions?: object;
  findings?: object;
  health?: Health;
  missesObjective?: boolean;
  isNews?: boolean;
  rank?: number;
  nextJob?: object;
  /** The decisions whose state has changed, for the table's history. */
  changed: Pick<Decision, 'service' | 'state' | 'reason'>[];
}

export type WaitingTable = Pick<TableSchedule, 'tableId' | 'name' | 'pool' | 'nextJob'>;

/** What is next for each table: its observation, its decision, its job and its event. */
export class ScheduleRepository extends Repository {
  /** Has these tables observed at once, and read in full. Returns how many of them exist. */
  async requestObservation(...tableIds: string[]): Promise<number> {
    const count = await this.db.$executeRaw`
      UPDATE table_schedules SET "isObservationRequested" = true WHERE ${schedulesOf(tableIds)}`;
    this.announceObservation();
    return count;
  }

  /** Has the tables at or below a prefix observed again, if their last observation failed. It waits until every process has the prefix's new settings. */
  async observeUnreadableBelow(prefix: string): Promise<void> {
    await this.db.$executeRaw`
      UPDATE table_schedules SET "nextObservationAt" = least("nextObservationAt", ${fromNow(2000)})
      FROM tables JOIN table_observations AS observation ON observation."tableId" = id
      WHERE table_schedules."tableId" = id AND error IS NOT NULL AND starts_with(path || '/', ${prefix} || '/')`;
    this.announceObservation();
  }

  /**
   * Brings these tables' next regular observation forward. It reads a table only if its timeline has changed.
   */
  async observeSoon(...tableIds: string[]): Promise<void> {
    await this.db.$executeRaw`
      UPDATE table_schedules SET "nextObservationAt" = least("nextObservationAt", ${NOW})
      WHERE ${schedulesOf(tableIds)}`;
    this.announceObservation();
  }

  /** Call it after any change to an input of these tables' decisions. Returns how many of them exist. */
  async requestDecision(...tableIds: string[]): Promise<number> {
    const count = await this.db.$executeRaw`
      UPDATE table_schedules SET ${DECIDE_NOW} WHERE ${schedulesOf(tableIds)}`;
    this.announce('scheduling');
    return count;
  }

  /** Like `requestDecision`, for the tables that use a profile all day or for part of the day. */
  async requestDecisionsOfProfile(profile: string): Promise<void> {
    await this.db.$executeRaw`
      UPDATE table_schedules SET ${DECIDE_NOW} FROM tables
      WHERE id = "tableId" AND (profile = ${profile} OR switches @> ${JSON.stringify([{ profile }])}::jsonb)`;
    this.announce('scheduling');
  }

  /** Has the publisher open or resolve these tables' alerts, and say that the tables have changed. */
  async requestEvent(...tableIds: string[]): Promise<void> {
    await this.db.$executeRaw`UPDATE table_schedules SET "eventDue" = true WHERE ${schedulesOf(tableIds)}`;
    this.announce('publishing');
  }

  /** The findings of the table's last decision. */
  async findingsOf(tableId: string): Promise<Finding[]> {
    const row = await this.db.tableSchedule.findFirst({ where: { tableId }, select: { findings: true } });
    return findingSchema.array().parse(row?.findings ?? []);
  }

  /** The ids of the tables that are due for a decision, the longest due first. */
  async dueForDecision(limit: number): Promise<string[]> {
    const rows = await this.db.$queryRaw<{ tableId: string }[]>`
      SELECT "tableId" FROM table_schedules WHERE "nextDecisionAt" <= ${NOW} ORDER BY "nextDecisionAt" LIMIT ${limit}`;
    return rows.map(({ tableId }) => tableId);
  }

  subjectsOf(ids: string[]): Promise<DecisionSubject[]> {
    return this.db.$queryRaw`
      SELECT schedule.xmin::text AS stamp, id, tables.name, path, profile, overrides, switches, "managedSince", tables.pool,
        lock, writer, paused, "writerEvidence", "observedAt", error AS "observationError", facts, decisions, findings
      FROM tables JOIN table_observations AS observation ON observation."tableId" = id
        JOIN table_schedules AS schedule ON schedule."tableId" = id
      WHERE id = ANY (${ids}::uuid[]) ORDER BY id`;
  }

  /**
   * Stores the outcomes of decisions, and returns how many were stored. Whatever changes an input of a
   * decision also writes the table's schedule. So a row that has been written since it was read, or is being
   * written, is skipped and stays due.
   */
  async saveDecisions(outcomes: DecisionOutcome[]): Promise<number> {
    const json = JSON.stringify(outcomes.map((outcome) => ({ ...outcome, changed: undefined })));
    const rows = await this.db.$queryRaw<{ tableId: string }[]>`
      UPDATE table_schedules AS schedule SET
        decisions = coalesce(outcome.decisions, schedule.decisions),
        findings = coalesce(outcome.findings, schedule.findings),
        health = coalesce(outcome.health, schedule.health),
        "missesObjective" = coalesce(outcome."missesObjective", schedule."missesObjective"),
        "eventDue" = "eventDue" OR outcome."isNews" IS TRUE,
        rank = outcome.rank,
        "nextJob" = outcome."nextJob",
        "nextDecisionAt" = to_timestamp(outcome."nextAtMs" / 1000) AT TIME ZONE 'UTC'
      FROM jsonb_to_recordset(${json}::jsonb) AS outcome (
        id uuid, stamp text, "nextAtMs" float8, decisions jsonb, findings jsonb, health "Health",
        "missesObjective" boolean, "isNews" boolean, rank float8, "nextJob" jsonb),
        LATERAL (
          SELECT FROM table_schedules WHERE "tableId" = outcome.id AND xmin::text = outcome.stamp
          FOR NO KEY UPDATE SKIP LOCKED) AS unchanged
      WHERE schedule."tableId" = outcome.id
      RETURNING schedule."tableId"`;
    const savedIds = new Set(rows.map(({ tableId }) => tableId));
    const saved = outcomes.filter(({ id }) => savedIds.has(id));
    const data = saved.flatMap(({ id: tableId, changed }) =>
      changed.map(({ service, state, reason }) => ({ tableId, service, state, reason: storable(reason) })),
    );
    if (data.length > 0) await this.db.decision.createMany({ data });
    if (saved.some(({ isNews }) => isNews)) this.announce('publishing');
    return saved.length;
  }

  /**
   * The pools in which tables wait for a job. The query skips through the index from one pool to the next, so
   * many waiting tables cost no more than a few.
   */
  async poolsWithWaitingTables(): Promise<string[]> {
    const rows = await this.db.$queryRaw<{ pool: string }[]>`
      WITH RECURSIVE pools (pool) AS (
        SELECT min(pool) FROM table_schedules WHERE rank IS NOT NULL
        UNION ALL
        SELECT (SELECT min(pool) FROM table_schedules WHERE rank IS NOT NULL AND pool > pools.pool)
        FROM pools WHERE pool IS NOT NULL)
      SELECT pool FROM pools WHERE pool IS NOT NULL`;
    return rows.map(({ pool }) => pool);
  }

  /** The first of a pool's waiting tables, without those whose decision is out of date. */
  async nextInPool(pool: string, take: number): Promise<WaitingTable[]> {
    return this.waiting({ pool, nextDecisionAt: { gt: await databaseNow(this.db) } }, take);
  }

  /** The first waiting tables, of one pool or of all, and of these teams or of all. */
  upcoming(pool: string | undefined, teams: string[] | undefined, take: number): Promise<WaitingTable[]> {
    return this.waiting({ pool, table: tablesOf(teams) }, take);
  }

  /** How many of a pool's other tables wait ahead of this rank. */
  countAhead({ id, pool }: Pick<Table, 'id' | 'pool'>, rank: number): Promise<number> {
    return this.db.tableSchedule.count({ where: { pool, rank: { lt: rank }, tableId: { not: id } } });
  }

  /** Records that a table waits no longer, since its job is being submitted. */
  async stopWaiting(tableId: string): Promise<void> {
    await this.db
      .$executeRaw`UPDATE table_schedules SET rank = NULL, ${DECIDE_NOW} WHERE "tableId" = ${tableId}::uuid`;
  }

  /** Lists the changes of a table's decisions, newest first. */
  pastDecisionsOf(tableId: string, { after, take }: PageRange): Promise<DecisionRow[]> {
    return this.db.decision.findMany({
      where: { tableId, id: { lt: after } },
      orderBy: { id: 'desc' },
      take,
    });
  }

  private announceObservation(): void {
    this.announce('observation');
    this.announce('unserved-observation');
  }

  private waiting(where: Prisma.TableScheduleWhereInput, take: number): Promise<WaitingTable[]> {
    return this.db.tableSchedule.findMany({
      where: { ...where, rank: { not: null } },
      select: { tableId: true, name: true, pool: true, nextJob: true },
      orderBy: { rank: 'asc' },
      take,
    });
  }
}

/**
 * The SQL condition for these tables' schedules. It locks each table before its schedule, as a rename or a
 * delete does. A transaction that took them in the other order could deadlock with those.
 */
function schedulesOf(tableIds: string[]): Prisma.Sql {
  return Prisma.sql`"tableId" = ANY (ARRAY(SELECT id FROM tables WHERE id = ANY (${tableIds}::uuid[]) FOR KEY SHARE))`;
}
