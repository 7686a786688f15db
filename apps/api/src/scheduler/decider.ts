import { mapConcurrent } from '@laketender/common/concurrency';
import { messageOf } from '@laketender/common/errors';
import type { Decision, Finding, Health } from '@laketender/contracts/decisions';
import { decide } from '@laketender/policy/decide';
import { findingsOf, healthOf } from '@laketender/policy/findings';
import type { Situation } from '@laketender/policy/situation';
import { storable, storableJson } from '@laketender/store/storable';
import { Store } from '@laketender/store/store';
import { Inject, Injectable } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Situations, type Brief, type Subject } from './situations.ts';

const TABLES_A_ROUND = 2000;
/** The batch size is limited, since requests wait while a batch is being decided. */
const TABLES_A_BATCH = 250;
/** Batches run concurrently, since each spends most of its time waiting for one query after another. */
const BATCH_CONCURRENCY = 3;
const AFTER_AN_ERROR_MS = 10_000;
const WHILE_STALE_MS = 100;
const WHILE_A_JOB_RUNS_MS = 1000;
const MAX_INTERVAL_MS = 3_600_000;

/** `stamp` is PostgreSQL's `xmin`, which each write to the row changes. */
type DueTable = Subject & { stamp: string; findings: Finding[] };

/**
 * The values to write to a table's row. An omitted value stays as it is, except that `place` and `nextJob`
 * are cleared.
 */
interface Outcome {
  id: string;
  stamp: string;
  nextAtMs: number;
  decisions?: Situation['previous'];
  findings?: object;
  health?: Health;
  missesObjective?: boolean;
  isNews?: boolean;
  place?: number;
  nextJob?: object;
}

/**
 * Recomputes and stores the decisions for each table that has changed or whose next decision time has come.
 */
@Injectable()
export class Decider {
  constructor(
    private readonly store: Store,
    private readonly situations: Situations,
    @Inject(OPTIONS) private readonly options: Pick<ApiOptions, 'log'>,
  ) {}

  /** Decides for the tables that are due. Returns whether more tables are waiting. */
  async round(): Promise<boolean> {
    const due = await this.store.db.$queryRaw<{ id: string }[]>`
      SELECT id FROM tables WHERE "nextDecisionAt" <= now() AT TIME ZONE 'UTC'
      ORDER BY "nextDecisionAt" LIMIT ${TABLES_A_ROUND}`;
    const batches = Array.from({ length: Math.ceil(due.length / TABLES_A_BATCH) }, (_, n) =>
      due.slice(n * TABLES_A_BATCH, (n + 1) * TABLES_A_BATCH).map(({ id }) => id),
    );
    let hasKeptAny = false;
    await mapConcurrent(BATCH_CONCURRENCY, batches, async (ids) => {
      if ((await this.decideForAll(await this.tablesOf(ids))) > 0) hasKeptAny = true;
    });
    return due.length === TABLES_A_ROUND && hasKeptAny;
  }

  /** Returns the number of tables whose decisions were stored. */
  private async decideForAll(rows: DueTable[]): Promise<number> {
    const now = await this.store.now();
    const briefs = await this.situations.asTheyAre(rows, now);
    const results = rows.map((row, position) => {
      try {
        return decideFor(row, briefs[position]!);
      } catch (error) {
        this.options.log(`Cannot decide for ${row.name}: ${messageOf(error)}`);
        return putOff(row, now.getTime() + AFTER_AN_ERROR_MS);
      }
    });
    const kept = await this.keep(results.map(({ outcome }) => outcome));
    const data = results.flatMap(({ outcome: { id: tableId }, changed }) =>
      kept.has(tableId)
        ? changed.map(({ service, state, reason }) => ({ tableId, service, state, reason: storable(reason) }))
        : [],
    );
    if (data.length > 0) await this.store.db.decision.createMany({ data });
    return kept.size;
  }

  private tablesOf(ids: string[]): Promise<DueTable[]> {
    return this.store.db.$queryRaw`
      SELECT xmin::text AS stamp, id, name, profile, overrides, switches, "managedSince", pool, lock, writer, paused,
        "writerEvidence", "observedAt", "observationError", facts, decisions, findings
      FROM tables WHERE id = ANY (${ids}::uuid[])`;
  }

  /**
   * Stores the outcomes, and returns the ids of the tables that were updated. Any code that changes an input
   * of a decision also writes the table's row. So a row that has been written since it was read, or is being
   * written, is skipped and stays due.
   */
  private async keep(outcomes: Outcome[]): Promise<Set<string>> {
    const kept = await this.store.db.$queryRaw<{ id: string }[]>`
      UPDATE tables SET
        decisions = coalesce(outcome.decisions, tables.decisions),
        findings = coalesce(outcome.findings, tables.findings),
        health = coalesce(outcome.health, tables.health),
        "missesObjective" = coalesce(outcome."missesObjective", tables."missesObjective"),
        "eventDue" = "eventDue" OR outcome."isNews" IS TRUE,
        place = outcome.place,
        "nextJob" = outcome."nextJob",
        "nextDecisionAt" = 'epoch'::timestamp + outcome."nextAtMs" * interval '1 millisecond'
      FROM jsonb_to_recordset(${JSON.stringify(outcomes)}::jsonb) AS outcome (
        id uuid, stamp text, "nextAtMs" float8, decisions jsonb, findings jsonb, health "Health",
        "missesObjective" boolean, "isNews" boolean, place float8, "nextJob" jsonb),
        LATERAL (
          SELECT FROM tables WHERE id = outcome.id AND xmin::text = outcome.stamp
          FOR NO KEY UPDATE SKIP LOCKED) AS unchanged
      WHERE tables.id = outcome.id
      RETURNING tables.id`;
    return new Set(kept.map(({ id }) => id));
  }
}

function decideFor(row: DueTable, brief: Brief | Error): { outcome: Outcome; changed: Decision[] } {
  if (brief instanceof Error) throw brief;
  const { situation, isStale, lastJobId } = brief;
  if (isStale) return putOff(row, situation.now + WHILE_STALE_MS);
  const { decisions, next, validUntil } = decide(situation);
  const findings = findingsOf(situation, decisions);
  const standing = decisions.map(({ service, state, dueSince }) => ({ service, state, dueSince }));
  const changed = decisions.filter(
    ({ service, state }) => situation.previous.find((each) => each.service === service)?.state !== state,
  );
  // Jitter keeps tables that were decided together from all falling due together again.
  const maxWaitMs = situation.jobs.some(({ endedAt }) => endedAt === null)
    ? WHILE_A_JOB_RUNS_MS
    : MAX_INTERVAL_MS * (1 - Math.random() / 2);
  const outcome = {
    id: row.id,
    stamp: row.stamp,
    nextAtMs: Math.ceil(Math.min(validUntil, situation.until, situation.now + maxWaitMs)),
    decisions: JSON.stringify(standing) === JSON.stringify(situation.previous) ? undefined : standing,
    findings: findings.length === 0 ? findings : storableJson(findings),
    health: healthOf(findings, decisions),
    missesObjective: decisions.some(({ missesObjective }) => missesObjective),
    isNews: changed.length > 0 || rulesOf(findings) !== rulesOf(row.findings),
    place: next?.place,
    nextJob: next
      ? storableJson({ request: next.request, reason: next.reason, after: lastJobId })
      : undefined,
  };
  return { outcome, changed };
}

function putOff({ id, stamp }: DueTable, nextAtMs: number): ReturnType<typeof decideFor> {
  return { outcome: { id, stamp, nextAtMs }, changed: [] };
}

function rulesOf(findings: Finding[]): string {
  return findings.map(({ rule, severity, service = '' }) => `${rule} ${severity} ${service}`).join();
}
