import type { Facts, PendingInstant } from '@laketender/contracts/facts';
import type { Observation } from '@laketender/contracts/timeline';
import type { Writer, WriterEvidence } from '@laketender/contracts/writers';
import { Prisma, type TableObservation } from '../generated/client.ts';
import { fromNow, NOW } from '../sql/statements.ts';
import { shareOf, UNSERVED_SHARE } from '../tasks/observers.ts';
import { storable, storableJson } from '../text/storable.ts';
import { Repository } from './repository.ts';
import { DECIDE_NOW } from './schedule-repository.ts';

/**
 * A managed table that was written within the last two observation intervals is observed after every second
 * write, up to ten times as often as others. Otherwise a fast stream would be many commits past a threshold
 * before the scheduler noticed.
 */
const WRITES_BETWEEN_OBSERVATIONS = 2;
const MAX_SPEED_UP = 10;
/**
 * The sources of derived tables are observed this often however idle they are, but at most 50 of them a
 * second.
 */
const SOURCE_PAUSE_MS = 5000;
const MS_PER_SOURCE = 20;

/** A table whose observation has begun. */
export interface ClaimedObservation {
  id: string;
  path: string;
  writer: Writer;
  /**
   * Null if the observation must read the table even if its timeline is unchanged, as when it was requested.
   */
  timelineMark: string | null;
  pending: PendingInstant[] | null;
  /** When the timeline was last found to have changed. */
  changedAt: Date;
  quickCheckAt: Date | null;
  hasFindings: boolean;
  isRereadRequested: boolean;
  /**
   * The pause until the next observation, if the table is written so often that it is observed more than
   * others.
   */
  streamPauseMs: number | null;
  /** The longest pause until the next observation, if the table is a source of derived tables. */
  maxPauseMs: number | null;
  /** When the observation began, by the database's clock. */
  startedAt: Date;
}

export interface ObservationClaim {
  /** The id of the worker, or '' for the tables of pools that have none. */
  observer: string;
  limit: number;
  onlyRequested: boolean;
  /** The ids of the tables that the observer is already observing. */
  except: string[];
  everyMs: number;
  /** The profile that runs no service. */
  passiveProfile: string;
}

/** The result of one full observation of a table. */
export interface ObservedState {
  timelineMark: string;
  facts: Facts;
  observation: Observation;
}

type Begun = Pick<ClaimedObservation, 'id' | 'startedAt'>;

/**
 * Claims the tables that are due for observation, and stores the results. No statement overwrites the result
 * of an observation that began later, as another observer's can. One that writes both rows locks the
 * observation first.
 */
export class ObservationRepository extends Repository {
  /**
   * Claims the observer's tables that are due, requested ones first. If the observer dies, they fall due
   * again.
   */
  claim({
    observer,
    limit,
    onlyRequested,
    except,
    everyMs,
    passiveProfile,
  }: ObservationClaim): Promise<ClaimedObservation[]> {
    const { pools, isOwn } = observer ? shareOf(Prisma.sql`${observer}::uuid`) : UNSERVED_SHARE;
    const isAvailable = Prisma.sql`"tableId" <> ALL (${except}::uuid[]) AND ${isOwn}`;
    return this.db.$queryRaw`
      WITH requested AS MATERIALIZED (
        SELECT "tableId" FROM table_schedules AS schedule
        WHERE "isObservationRequested" AND (pool = ANY (ARRAY(${pools}))) IS TRUE AND ${isAvailable}
        LIMIT ${limit} FOR NO KEY UPDATE OF schedule SKIP LOCKED
      ), routine AS MATERIALIZED (
        SELECT "tableId" FROM (${pools}) AS own (pool), LATERAL (
          SELECT "tableId", "nextObservationAt" FROM table_schedules AS schedule
          WHERE NOT ${onlyRequested} AND pool = own.pool AND "nextObservationAt" <= ${NOW}
            AND NOT "isObservationRequested" AND ${isAvailable}
          ORDER BY "nextObservationAt" LIMIT ${limit} FOR NO KEY UPDATE OF schedule SKIP LOCKED) AS first
        ORDER BY "nextObservationAt" LIMIT ${limit} - (SELECT count(*) FROM requested)
      ), due AS MATERIALIZED (
        SELECT id, path, writer, facts -> 'pending' AS pending, "changedAt", "quickCheckAt",
          "quickFindings" <> '[]' IS TRUE AS "hasFindings", "isRereadRequested" IS TRUE AS "isRereadRequested",
          CASE WHEN profile <> ${passiveProfile} AND "lastWriteAt" > ${fromNow(-2 * everyMs)}
            THEN least(${everyMs}::float8, greatest(${everyMs / MAX_SPEED_UP}::float8,
              ${WRITES_BETWEEN_OBSERVATIONS}::float8 * (facts #>> '{writes,intervalMs}')::float8)) END AS "streamPauseMs",
          CASE WHEN error IS NULL AND EXISTS (SELECT FROM derivation_sources WHERE "tableId" = id)
            THEN greatest(${SOURCE_PAUSE_MS}::float8,
              ${MS_PER_SOURCE}::float8 * (SELECT count(DISTINCT "tableId") FROM derivation_sources)) END AS "maxPauseMs"
        FROM tables JOIN table_observations ON table_observations."tableId" = id
          LEFT JOIN table_diagnoses ON table_diagnoses."tableId" = id
        WHERE id = ANY (ARRAY(TABLE requested UNION ALL TABLE routine)))
      UPDATE table_schedules SET "isObservationRequested" = false,
        "timelineMark" = CASE WHEN NOT "isObservationRequested" THEN "timelineMark" END,
        "nextObservationAt" = ${NOW} + least(coalesce("streamPauseMs", ${everyMs}::float8), "maxPauseMs") * interval '1 millisecond'
      FROM due WHERE "tableId" = due.id
      RETURNING due.*, "timelineMark", ${NOW} AS "startedAt"`;
  }

  /**
   * Stores observations that found no change. Most end that way, so they are stored in batches. A row that
   * another statement has locked is skipped, since waiting for it could deadlock. `claim` has already set a
   * time for that table's next observation. None of these tables had an error, which would have forced a full
   * read.
   */
  async saveUnchanged(observations: (Begun & { nextAt: Date })[]): Promise<void> {
    const json = JSON.stringify(observations.map(({ id, startedAt, nextAt }) => ({ id, startedAt, nextAt })));
    const unlocked = (table: string): Prisma.Sql => Prisma.sql`"tableId" = id AND "tableId" = ANY (ARRAY(
      SELECT "tableId" FROM ${Prisma.raw(table)} WHERE "tableId" = ANY (${observations.map(({ id }) => id)}::uuid[])
      FOR NO KEY UPDATE SKIP LOCKED))`;
    await this.db.$executeRaw`
      WITH saved AS (
        UPDATE table_observations SET "observedAt" = "startedAt"
        FROM jsonb_to_recordset(${json}::jsonb) AS observed (id uuid, "startedAt" timestamp, "nextAt" timestamp)
        WHERE ${unlocked('table_observations')} AND "observedAt" <= "startedAt" AND error IS NULL
        RETURNING id, "nextAt", "upgradedFrom")
      UPDATE table_schedules SET "nextObservationAt" = "nextAt", "eventDue" = "eventDue" OR "upgradedFrom" IS NOT NULL
      FROM saved WHERE ${unlocked('table_schedules')}`;
  }

  /**
   * Stores the liveness of pending instants. A table with one is not idle, so its next observation is not put
   * off.
   */
  async saveLiveness(
    { id, startedAt, timelineMark, pending: before }: ClaimedObservation,
    pending: PendingInstant[],
  ): Promise<void> {
    const json = JSON.stringify(pending);
    await this.noteWriterEvidence(id, pending);
    const count = await this.db.$executeRaw`
      WITH saved AS (
        UPDATE table_observations SET "observedAt" = ${startedAt}, facts = jsonb_set(facts::jsonb, '{pending}', ${json}::jsonb)::json
        WHERE "tableId" = ${id}::uuid AND "observedAt" <= ${startedAt}
          AND EXISTS (SELECT FROM table_schedules WHERE "tableId" = ${id}::uuid AND "timelineMark" = ${timelineMark})
        RETURNING "tableId" AS id)
      UPDATE table_schedules SET ${DECIDE_NOW} FROM saved
      WHERE "tableId" = saved.id AND ${json}::jsonb <> ${JSON.stringify(before)}::jsonb`;
    if (count > 0) this.announce('scheduling');
  }

  /** Stores a full observation. Returns false if a later one is already stored, or the table is gone. */
  async saveState({ id, startedAt }: Begun, state: ObservedState): Promise<boolean> {
    const columns = observationColumnsOf(state);
    await this.noteWriterEvidence(id, state.facts.pending);
    const count = await this.db.$executeRaw`
      WITH saved AS (
        UPDATE table_observations SET "observedAt" = ${startedAt}, "changedAt" = ${startedAt}, error = NULL,
          facts = ${JSON.stringify(columns.facts)}::json, summary = ${JSON.stringify(columns.summary)}::jsonb,
          type = ${columns.type}, bytes = ${columns.bytes}, "logBytes" = ${columns.logBytes},
          "smallFiles" = ${columns.smallFiles}, "lastWriteAt" = ${columns.lastWriteAt},
          "upgradedFrom" = coalesce("upgradedFrom", nullif((facts ->> 'tableVersion')::int, ${state.facts.tableVersion}::int))
        WHERE "tableId" = ${id}::uuid AND "observedAt" <= ${startedAt}
        RETURNING "tableId" AS id, "upgradedFrom")
      UPDATE table_schedules SET ${DECIDE_NOW}, "timelineMark" = ${storable(state.timelineMark)},
        "logBytes" = ${columns.logBytes}, "eventDue" = "eventDue" OR "upgradedFrom" IS NOT NULL
      FROM saved WHERE "tableId" = saved.id`;
    for (const kind of ['scheduling', 'publishing', 'quality-checks', 'refresh-order'] as const)
      this.announce(kind);
    return count === 1;
  }

  /**
   * Stores a failed observation. The table keeps its last facts but loses its timeline mark, so the next
   * observation must read it in full to clear the error.
   */
  async saveFailure({ id, startedAt }: Begun, message: string, nextAt: Date): Promise<void> {
    const error = storable(message);
    await this.db.$executeRaw`
      WITH saved AS (
        UPDATE table_observations AS observation SET error = ${error} FROM table_observations AS old
        WHERE observation."tableId" = ${id}::uuid AND old."tableId" = ${id}::uuid AND observation."observedAt" <= ${startedAt}
        RETURNING old."tableId" AS id, old.error IS DISTINCT FROM ${error} AS "isNew")
      UPDATE table_schedules SET "timelineMark" = NULL, "nextObservationAt" = ${nextAt},
        "nextDecisionAt" = least("nextDecisionAt", CASE WHEN "isNew" THEN ${NOW} END)
      FROM saved WHERE "tableId" = saved.id`;
    this.announce('scheduling');
  }

  private async noteWriterEvidence(id: string, pending: PendingInstant[]): Promise<void> {
    const evidence = writerEvidenceIn(pending);
    if (evidence === null) return;
    const count = await this.db.$executeRaw`
      WITH noted AS (
        UPDATE tables SET "writerEvidence" = ${evidence} WHERE id = ${id}::uuid AND "writerEvidence" IS NULL RETURNING id)
      UPDATE table_schedules SET ${DECIDE_NOW} FROM noted WHERE "tableId" = noted.id`;
    if (count > 0) this.announce('scheduling');
  }
}

export function observationColumnsOf({
  facts,
  observation,
}: ObservedState): Pick<TableObservation, 'type' | 'bytes' | 'logBytes' | 'smallFiles' | 'lastWriteAt'> &
  Record<'facts' | 'summary', Prisma.InputJsonObject> {
  const { type, baseBytes, logBytes, smallFiles, lastWriteAt } = observation;
  return {
    facts: storableJson(facts),
    summary: observation,
    type,
    bytes: baseBytes + logBytes,
    logBytes,
    smallFiles,
    lastWriteAt: new Date(lastWriteAt ?? 0),
  };
}

/**
 * Returns `heartbeat` if another writer's pending write has one. A writer keeps a heartbeat only under LAZY
 * cleaning, which it needs only in order to share the table.
 */
export function writerEvidenceIn(pending: PendingInstant[]): WriterEvidence | null {
  const beats = pending.some(
    ({ kind, attemptBy, heartbeatAt }) =>
      kind === 'write' && attemptBy !== 'laketender' && heartbeatAt !== null,
  );
  return beats ? 'heartbeat' : null;
}
