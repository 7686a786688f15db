import type { PendingInstant } from '@laketender/contracts/facts';
import { OBSERVE } from '@laketender/contracts/profiles';
import type { Writer, WriterEvidence } from '@laketender/contracts/writers';
import type { Prisma } from '@laketender/store/models';
import { storable, storableJson } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { Inject, Injectable } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import type { TableState } from './observe.ts';

/** A table whose observation has begun. */
export interface Turn {
  id: string;
  path: string;
  writer: Writer;
  /**
   * Null if the observation was explicitly requested, and so reads the table even if its timeline is
   * unchanged.
   */
  timelineMark: string | null;
  pending: PendingInstant[] | null;
  /** When the timeline was last found to have changed. */
  changedAt: Date;
  /** When the quick check last ran, and whether it had findings. Both are null before its first run. */
  examinedAt: Date | null;
  hasFindings: boolean | null;
  /**
   * The pause until the next observation, if the table is written so often that it is observed more often
   * than others.
   */
  streamPauseMs: number | null;
  /** When the observation began, by the database's clock. */
  startedAt: Date;
}

/**
 * Between observations, an idle table waits a tenth of the time for which it has been idle, and at most ten
 * times as long as a busy table.
 */
const IDLE_SHARE = 0.1;
const MAX_PAUSES = 10;

/**
 * A table whose profile is not `observe`, and that was written within the last two observation intervals, is
 * observed after every second write, up to ten times as often as others. Otherwise a fast stream would be
 * many commits past a threshold before the scheduler noticed.
 */
const WRITES_BETWEEN_OBSERVATIONS = 2;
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

export function columnsOf({ timelineMark, facts, observation }: TableState): Columns {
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

/**
 * Returns `heartbeat` if another writer's pending write has one. A writer keeps a heartbeat only under LAZY
 * cleaning, which it needs only in order to share the table.
 */
function evidenceIn(pending: PendingInstant[]): WriterEvidence | null {
  const beats = pending.some(
    ({ kind, attemptBy, heartbeatAt }) =>
      kind === 'write' && attemptBy !== 'laketender' && heartbeatAt !== null,
  );
  return beats ? 'heartbeat' : null;
}

/**
 * Claims the tables that are due for observation, and stores the results. Each statement preserves an
 * observation that was requested in the meantime, and never overwrites the result of one that began later, as
 * a new leader's can.
 */
@Injectable()
export class Observations {
  constructor(
    private readonly store: Store,
    @Inject(OPTIONS) private readonly options: ApiOptions,
  ) {}

  /**
   * Claims the tables that are due or, with `onlyAsked`, only those whose observation was explicitly
   * requested. If this process dies, the claimed tables fall due again.
   */
  takeTurns(most: number, onlyAsked: boolean, busy: string[]): Promise<Turn[]> {
    const everyMs = this.options.observeEveryMs;
    return this.store.db.$queryRaw<Turn[]>`
      WITH due AS MATERIALIZED (
        SELECT id, CASE WHEN profile <> ${OBSERVE}
            AND "lastWriteAt" > now() AT TIME ZONE 'UTC' - ${2 * everyMs}::float8 * interval '1 millisecond'
          THEN least(${everyMs}::float8, greatest(${everyMs / MAX_SPEED_UP}::float8,
            ${WRITES_BETWEEN_OBSERVATIONS}::float8 * (facts #>> '{writes,intervalMs}')::float8)) END AS "streamPauseMs"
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
        "examinedAt", symptoms <> '[]' AS "hasFindings", "streamPauseMs",
        date_trunc('milliseconds', now() AT TIME ZONE 'UTC') AS "startedAt"`;
  }

  /**
   * Stores observations that found no change. Most end that way, so they are stored in batches. A row that
   * another statement has locked is skipped, since waiting for it could deadlock. `takeTurns` has already set
   * the time of that table's next observation.
   */
  async keepUnchanged(turns: Turn[]): Promise<void> {
    const rows = turns.map((turn) => ({ id: turn.id, at: turn.startedAt, next: this.nextAfterIdle(turn) }));
    await this.store.db.$executeRaw`
      UPDATE tables SET "observedAt" = observed.at, "observationError" = NULL,
        "nextDecisionAt" = CASE WHEN "observationError" IS NULL THEN "nextDecisionAt" ELSE 'epoch' END,
        "nextObservationAt" = CASE WHEN "nextObservationAt" > 'epoch' THEN observed.next ELSE 'epoch' END
      FROM jsonb_to_recordset(${JSON.stringify(rows)}::jsonb) AS observed (id uuid, at timestamp, next timestamp)
      WHERE tables.id = observed.id AND "observedAt" <= observed.at AND tables.id = ANY (ARRAY(
        SELECT id FROM tables WHERE id = ANY (${turns.map(({ id }) => id)}::uuid[]) FOR NO KEY UPDATE SKIP LOCKED))`;
  }

  /**
   * Stores the liveness of pending instants. A table with a pending instant is not idle, so its next
   * observation is not postponed.
   */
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

  /** Stores a full observation. Returns false if a later one is already stored, or the table is gone. */
  async saveState({ id, startedAt }: Turn, state: TableState): Promise<boolean> {
    const columns = columnsOf(state);
    const facts = JSON.stringify(columns.facts);
    const version = state.facts.tableVersion;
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

  /**
   * Stores a failed observation. The table keeps its last facts but loses its timeline mark, so the next
   * observation must read it in full to clear the error.
   */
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
