import { OBSERVE, type PendingInstant, type Writer, type WriterEvidence } from '@laketender/contracts';
import { storable, storableJson, Store, type Prisma } from '@laketender/store';
import { Inject, Injectable } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { Sighting } from './look.ts';

/** A table whose look has begun. */
export interface Turn {
  id: string;
  path: string;
  writer: Writer;
  /** Null if the look was asked for, and so reads the table whether or not its timeline has moved. */
  timelineMark: string | null;
  pending: PendingInstant[] | null;
  /** When the timeline was last found to have moved. */
  changedAt: Date;
  /** When the doctor's cheap rules last ran, and whether they found something. Null before their first run. */
  examinedAt: Date | null;
  isSick: boolean | null;
  /** Until the next look, if the table is written so often that it is observed more often than others. */
  streamPauseMs: number | null;
  /** By the database's clock. */
  startedAt: Date;
}

/** An idle table waits a tenth of the time for which it has been idle, and at most ten times as long as a busy one. */
const IDLE_SHARE = 0.1;
const MAX_PAUSES = 10;

/**
 * A served table that was written within two pauses is observed after every second write, up to ten times as often as
 * others. Otherwise a quick stream would be many commits past a threshold before that is seen.
 */
const WRITES_BETWEEN_LOOKS = 2;
const MAX_SPEED_UP = 10;

export function pauseAfter(idleMs: number, everyMs: number): number {
  return Math.min(Math.max(idleMs * IDLE_SHARE, everyMs), everyMs * MAX_PAUSES);
}

export type Columns = Required<
  Pick<
    Prisma.TableCreateManyInput,
    | 'timelineMark'
    | 'facts'
    | 'observation'
    | 'type'
    | 'bytes'
    | 'logBytes'
    | 'smallFiles'
    | 'lastWriteAt'
    | 'writerEvidence'
  >
>;

export function columnsOf({ timelineMark, facts, observation }: Sighting): Columns {
  const { type, baseBytes, logBytes, smallFiles, lastWriteAt } = observation;
  return {
    timelineMark: storable(timelineMark),
    facts: storableJson(facts),
    observation,
    type,
    bytes: baseBytes + logBytes,
    logBytes,
    smallFiles,
    lastWriteAt: new Date(lastWriteAt ?? 0),
    writerEvidence: evidenceIn(facts.pending),
  };
}

/** A writer keeps a heartbeat only under LAZY cleaning, which it needs only to share the table. */
function evidenceIn(pending: PendingInstant[]): WriterEvidence | null {
  const beats = pending.some(
    ({ kind, attemptBy, heartbeatAt }) =>
      kind === 'write' && attemptBy !== 'laketender' && heartbeatAt !== null,
  );
  return beats ? 'heartbeat' : null;
}

/**
 * Hands out turns and keeps what they found. Each statement leaves a look that was asked for meanwhile in line, and
 * yields to a look that began later, as one of a new leader can.
 */
@Injectable()
export class Observations {
  constructor(
    private readonly store: Store,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  /** Takes the tables that are due, or with `onlyAsked` those that must not wait. If we die, their turn comes again. */
  takeTurns(most: number, onlyAsked: boolean, busy: string[]): Promise<Turn[]> {
    const everyMs = this.options.observeEveryMs;
    return this.store.db.$queryRaw<Turn[]>`
      WITH due AS MATERIALIZED (
        SELECT id, CASE WHEN profile <> ${OBSERVE}
            AND "lastWriteAt" > now() AT TIME ZONE 'UTC' - ${2 * everyMs}::float8 * interval '1 millisecond'
          THEN least(${everyMs}::float8, greatest(${everyMs / MAX_SPEED_UP}::float8,
            ${WRITES_BETWEEN_LOOKS}::float8 * (facts #>> '{writes,intervalMs}')::float8)) END AS "streamPauseMs"
        FROM tables
        WHERE "nextObservationAt" <= CASE WHEN ${onlyAsked} THEN 'epoch' ELSE now() AT TIME ZONE 'UTC' END
          AND id <> ALL (${busy}::uuid[])
        ORDER BY "nextObservationAt" LIMIT ${most} FOR NO KEY UPDATE SKIP LOCKED)
      UPDATE tables SET
        "timelineMark" = CASE WHEN "nextObservationAt" > 'epoch' THEN "timelineMark" END,
        "nextObservationAt" = date_trunc('milliseconds', now() AT TIME ZONE 'UTC')
          + coalesce("streamPauseMs", ${everyMs}::float8) * interval '1 millisecond'
      FROM due LEFT JOIN examinations ON "tableId" = due.id WHERE tables.id = due.id
      RETURNING tables.id, path, writer, "timelineMark", facts -> 'pending' AS pending, "changedAt",
        "examinedAt", symptoms <> '[]' AS "isSick", "streamPauseMs",
        date_trunc('milliseconds', now() AT TIME ZONE 'UTC') AS "startedAt"`;
  }

  /**
   * Most looks end so, which is why they are kept many at a time. A row that another statement holds is passed over,
   * since waiting for it could deadlock. Its turn has already set the time of its next look.
   */
  async keepUnchanged(turns: Turn[]): Promise<void> {
    const rows = turns.map((turn) => ({ id: turn.id, at: turn.startedAt, next: this.nextAfterIdle(turn) }));
    await this.store.db.$executeRaw`
      UPDATE tables SET "observedAt" = looks.at, "observationError" = NULL,
        "nextDecisionAt" = CASE WHEN "observationError" IS NULL THEN "nextDecisionAt" ELSE 'epoch' END,
        "nextObservationAt" = CASE WHEN "nextObservationAt" > 'epoch' THEN looks.next ELSE 'epoch' END
      FROM jsonb_to_recordset(${JSON.stringify(rows)}::jsonb) AS looks (id uuid, at timestamp, next timestamp)
      WHERE tables.id = looks.id AND "observedAt" <= looks.at AND tables.id = ANY (ARRAY(
        SELECT id FROM tables WHERE id = ANY (${turns.map(({ id }) => id)}::uuid[]) FOR NO KEY UPDATE SKIP LOCKED))`;
  }

  /** While something is pending, the table is not idle. */
  async keepSignsOfLife({ id, startedAt, timelineMark }: Turn, pending: PendingInstant[]): Promise<void> {
    const json = JSON.stringify(pending);
    await this.store.db.$executeRaw`
      UPDATE tables SET "observedAt" = ${startedAt}, "observationError" = NULL,
        facts = jsonb_set(facts, '{pending}', ${json}::jsonb),
        "writerEvidence" = coalesce("writerEvidence", ${evidenceIn(pending)}),
        "nextDecisionAt" = CASE WHEN "observationError" IS NULL AND facts -> 'pending' = ${json}::jsonb
            AND ("writerEvidence" IS NOT NULL OR ${evidenceIn(pending)}::text IS NULL)
          THEN "nextDecisionAt" ELSE 'epoch' END
      WHERE id = ${id}::uuid AND "observedAt" <= ${startedAt} AND "timelineMark" = ${timelineMark}`;
  }

  /** Says whether it was kept. */
  async keepSighting({ id, startedAt }: Turn, sighting: Sighting): Promise<boolean> {
    const columns = columnsOf(sighting);
    const facts = JSON.stringify(columns.facts);
    const version = sighting.facts.tableVersion;
    const count = await this.store.db.$executeRaw`
      UPDATE tables SET "observedAt" = ${startedAt}, "changedAt" = ${startedAt}, "observationError" = NULL,
        "timelineMark" = ${columns.timelineMark}, facts = ${facts}::jsonb,
        observation = ${JSON.stringify(columns.observation)}::jsonb, type = ${columns.type}, bytes = ${columns.bytes},
        "logBytes" = ${columns.logBytes}, "smallFiles" = ${columns.smallFiles}, "lastWriteAt" = ${columns.lastWriteAt},
        "writerEvidence" = coalesce("writerEvidence", ${columns.writerEvidence}),
        "upgradedFrom" = coalesce("upgradedFrom", nullif((facts ->> 'tableVersion')::int, ${version}::int)),
        "eventDue" = "eventDue" OR coalesce((facts ->> 'tableVersion')::int <> ${version}::int, false),
        "nextDecisionAt" = 'epoch'
      WHERE id = ${id}::uuid AND "observedAt" <= ${startedAt}`;
    return count === 1;
  }

  /** The table keeps its last facts. Without its mark, the next look must read it whole to clear the error. */
  async keepFailure(turn: Turn, message: string, tookMs: number): Promise<void> {
    const [error, next] = [storable(message), new Date(this.nextAfterIdle(turn).getTime() + tookMs)];
    await this.store.db.$executeRaw`
      UPDATE tables SET "observationError" = ${error}, "timelineMark" = NULL,
        "nextDecisionAt" = CASE WHEN "observationError" = ${error} THEN "nextDecisionAt" ELSE 'epoch' END,
        "nextObservationAt" = CASE WHEN "nextObservationAt" > 'epoch' THEN ${next}::timestamp ELSE 'epoch' END
      WHERE id = ${turn.id}::uuid AND "observedAt" <= ${turn.startedAt}`;
  }

  private nextAfterIdle({ startedAt, changedAt, streamPauseMs }: Turn): Date {
    const idleMs = startedAt.getTime() - changedAt.getTime();
    return new Date(startedAt.getTime() + (streamPauseMs ?? pauseAfter(idleMs, this.options.observeEveryMs)));
  }
}
