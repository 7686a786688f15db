import { randomBytes } from 'node:crypto';
import { findingSchema, type Decision, type Finding } from '@laketender/contracts/decisions';
import { Prisma, type Health, type Table, type TableSchedule } from '../generated/client.ts';
import type { DecisionRow } from '../rows/models.ts';
import { fromNow, NOW, uuids } from '../sql/statements.ts';
import { isOfTableOwnedBy } from '../sql/visibility.ts';
import { storable } from '../text/storable.ts';
import { usesProfile } from './profile-repository.ts';
import { Repository, type PageRange } from './repository.ts';

/** The SQL assignment that makes a row of `table_schedules` due for a decision. */
export const DECIDE_NOW = Prisma.sql`"nextDecisionAt" = least("nextDecisionAt", ${NOW})`;

/** How far down a pool's line the dispatcher looks for a table whose decision is current. */
const MAX_PASSED_OVER = 1000;

/** All that a table's own rows contribute to a decision, and what the last decision stored. */
export interface DecisionSubject
  extends
    Pick<Table, 'id' | 'name' | 'path' | 'pool' | 'lock' | 'writer' | 'paused' | 'writerEvidence'>,
    Pick<TableSchedule, 'findings' | 'health' | 'missesObjective' | 'rank' | 'nextJob'> {
  /** PostgreSQL's `xmin` of the table's schedule, which each write to that row changes. */
  stamp: string;
  /** The JSON of the table's policy. Many tables have the same text, which need be parsed only once. */
  policy: string;
  /** Likewise, the JSON of the last decisions. */
  decisions: string;
  managedSinceMs: number;
  observedAtMs: number;
  observationError: string | null;
  facts: unknown;
  /** Those of the quick check, and then those of the full check. Null until the doctor has checked the table. */
  doctorFindings: unknown;
  nextDecisionMs: number;
}

/**
 * A subject that is still text. Parsing each one only when its turn comes keeps few objects alive, which spares a
 * pass over many tables most of its garbage collection.
 */
export interface UnparsedSubject {
  id: string;
  /** When the last observation began. Null if it failed. */
  readAtMs: number | null;
  parse: () => DecisionSubject;
}

/**
 * The values to write to a table's schedule. One that is undefined stays, but `rank` and `nextJob` are
 * cleared.
 */
export interface DecisionOutcome {
  id: string;
  stamp: string;
  nextAtMs: number;
  decisions?: object | undefined;
  findings?: object | undefined;
  health?: Health;
  missesObjective?: boolean;
  isNews?: boolean;
  rank?: number | undefined;
  nextJob?: object | undefined;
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

  async subjectsOf(ids: string[]): Promise<UnparsedSubject[]> {
    // With the range of the ids, PostgreSQL reads a run of neighbours in one scan, rather than one by one.
    const sorted = ids.toSorted();
    const inRange = Prisma.sql`BETWEEN ${sorted[0] ?? null}::uuid AND ${sorted.at(-1) ?? null}::uuid`;
    const rows = await this.db.$queryRaw<
      (Omit<UnparsedSubject, 'parse'> & Record<'policy' | 'decisions' | 'rest', string>)[]
    >`
      SELECT id::text, CASE WHEN error IS NULL THEN ${msOf('observedAt')} END AS "readAtMs",
        concat('{"profile":', to_json(profile), ',"overrides":', overrides, ',"switches":', switches, '}') AS policy,
        decisions::text, (SELECT row_to_json(rest)::text FROM (
          SELECT id, schedule.xmin::text AS stamp, tables.name, path, tables.pool, lock, writer, paused, "writerEvidence",
            ${msOf('managedSince')}::bigint AS "managedSinceMs", ${msOf('observedAt')}::bigint AS "observedAtMs",
            error AS "observationError", facts,
            "quickFindings" || coalesce("fullCheck" -> 'findings', '[]') AS "doctorFindings",
            ${msOf('nextDecisionAt')}::bigint AS "nextDecisionMs", findings, health, "missesObjective", rank, "nextJob") AS rest) AS rest
      FROM tables JOIN table_observations AS observation ON observation."tableId" = id AND observation."tableId" ${inRange}
        JOIN table_schedules AS schedule ON schedule."tableId" = id AND schedule."tableId" ${inRange}
        LEFT JOIN table_diagnoses AS diagnosis ON diagnosis."tableId" = id AND diagnosis."tableId" ${inRange}
      WHERE id = ANY (${uuids(ids)}) AND id ${inRange} ORDER BY tables.id`;
    return rows.map(({ id, readAtMs, policy, decisions, rest }) => ({
      id,
      readAtMs,
      parse: () => Object.assign(JSON.parse(rest) as DecisionSubject, { policy, decisions }),
    }));
  }

  /**
   * Stores the outcomes of decisions that were made under these versions of the profiles, and returns the ids of the
   * tables for which it did not. Whatever changes another input of a decision also writes the table's schedule. So a
   * row that has been written since it was read, or is being written, is skipped.
   */
  async saveDecisions(
    outcomes: DecisionOutcome[],
    profileVersions: Record<string, number>,
  ): Promise<string[]> {
    if (outcomes.length === 0) return [];
    const json = JSON.stringify(outcomes.map((outcome) => ({ ...outcome, changed: undefined })));
    const rows = await this.db.$queryRaw<{ id: string }[]>`
      UPDATE table_schedules AS schedule SET
        decisions = coalesce(outcome.decisions, schedule.decisions),
        findings = coalesce(outcome.findings, schedule.findings),
        health = coalesce(outcome.health, schedule.health),
        "missesObjective" = coalesce(outcome."missesObjective", schedule."missesObjective"),
        "eventDue" = "eventDue" OR outcome."isNews" IS TRUE,
        rank = outcome.rank,
        "nextJob" = outcome."nextJob",
        "nextDecisionAt" = to_timestamp(outcome."nextAtMs" / 1000) AT TIME ZONE 'UTC'
      FROM json_to_recordset(${json}::json) AS outcome (
        id uuid, stamp xid, "nextAtMs" float8, decisions json, findings jsonb, health "Health",
        "missesObjective" boolean, "isNews" boolean, rank float8, "nextJob" jsonb),
        LATERAL (
          SELECT ctid FROM table_schedules WHERE "tableId" = outcome.id AND xmin = outcome.stamp
          FOR NO KEY UPDATE SKIP LOCKED) AS unchanged
      WHERE schedule.ctid = unchanged.ctid
        AND NOT EXISTS (SELECT FROM profiles WHERE version <> (${JSON.stringify(profileVersions)}::jsonb ->> name)::int)
      RETURNING outcome.id::text`;
    const savedIds = new Set(rows.map(({ id }) => id));
    const saved = outcomes.filter(({ id }) => savedIds.has(id));
    await this.recordChanges(saved);
    if (saved.some(({ isNews }) => isNews)) this.announce('publishing');
    return outcomes.filter(({ id }) => !savedIds.has(id)).map(({ id }) => id);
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

  /**
   * The first of a pool's waiting tables, without those whose decision is out of date: it is due again, or the pass
   * after a change of the table's profile has yet to reach it.
   */
  nextInPool(pool: string, take: number): Promise<WaitingTable[]> {
    return this.db.$queryRaw`
      SELECT "tableId", name, pool, "nextJob" FROM (
        SELECT "tableId", name, pool, "nextJob", rank FROM table_schedules
        WHERE pool = ${pool} AND rank IS NOT NULL AND ("nextDecisionAt" > ${NOW}) IS TRUE
        ORDER BY rank LIMIT ${take + MAX_PASSED_OVER}) AS line
      WHERE NOT EXISTS (
        SELECT FROM profiles, tables
        WHERE "passAfter" < "tableId" AND id = "tableId" AND ${usesProfile(Prisma.sql`profiles.name`)} OFFSET 0)
      ORDER BY rank LIMIT ${take}`;
  }

  /** The first waiting tables, of one pool or of all, and of these teams or of all. */
  async upcoming(
    pool: string | undefined,
    teams: string[] | undefined,
    take: number,
  ): Promise<WaitingTable[]> {
    const pools = pool === undefined ? await this.poolsWithWaitingTables() : [pool];
    return this.db.$queryRaw`
      SELECT "tableId", name, pool, "nextJob" FROM unnest(${pools}::text[]) AS wanted, LATERAL (
        SELECT * FROM table_schedules WHERE pool = wanted AND rank IS NOT NULL AND ${isOfTableOwnedBy(teams)}
        ORDER BY rank LIMIT ${take}) AS line
      ORDER BY rank LIMIT ${take}`;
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

  /** Adds to the tables' histories. The ids are version 7 UUIDs that end in a counter, so they sort as they were added. */
  private async recordChanges(outcomes: DecisionOutcome[]): Promise<void> {
    const changes = outcomes.flatMap(({ id, changed }) =>
      changed.map(({ service, state, reason }) => ({ id, service, state, reason: storable(reason) })),
    );
    if (changes.length === 0) return;
    const idPrefix = `${Date.now().toString(16).padStart(12, '0')}70008${randomBytes(5).toString('hex')}`;
    await this.db.$executeRaw`
      INSERT INTO decisions (id, "tableId", service, state, reason, "decidedAt")
      SELECT (${idPrefix} || lpad(to_hex(ordinality), 5, '0'))::uuid, id, service, state, reason, ${NOW}
      FROM ROWS FROM (json_to_recordset(${JSON.stringify(changes)}::json) AS (id uuid, service text, state text, reason text))
        WITH ORDINALITY`;
  }
}

function msOf(column: string): Prisma.Sql {
  return Prisma.raw(`round(date_part('epoch', "${column}") * 1000)`);
}

/**
 * The SQL condition for these tables' schedules. It locks each table before its schedule, as a rename or a
 * delete does. A transaction that took them in the other order could deadlock with those.
 */
function schedulesOf(tableIds: string[]): Prisma.Sql {
  return Prisma.sql`"tableId" = ANY (ARRAY(SELECT id FROM tables WHERE id = ANY (${tableIds}::uuid[]) FOR KEY SHARE))`;
}
