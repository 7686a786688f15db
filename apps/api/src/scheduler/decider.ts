import { mapConcurrent } from '@laketender/common/concurrency';
import { messageOf } from '@laketender/common/errors';
import type { Finding } from '@laketender/contracts/decisions';
import { decide } from '@laketender/policy/decide';
import { findingsOf, healthOf } from '@laketender/policy/findings';
import type { DecisionOutcome, DecisionSubject } from '@laketender/store/repositories/schedule-repository';
import { Store } from '@laketender/store/store';
import { storableJson } from '@laketender/store/text/storable';
import { Inject, Injectable } from '@nestjs/common';
import { OPTIONS, type ApiOptions } from '../options.ts';
import { Situations, type CurrentSituation } from './situations.ts';

const TABLES_PER_ROUND = 2000;
/** The batch size is limited, since requests wait while a batch is being decided. */
const TABLES_PER_BATCH = 250;
/** Batches run concurrently, since each spends most of its time waiting for one query after another. */
const BATCH_CONCURRENCY = 3;
const PAUSE_AFTER_ERROR_MS = 10_000;
/** The observation that ends the staleness requests a decision itself. */
const PAUSE_WHILE_STALE_MS = 1000;
const PAUSE_DURING_JOB_MS = 1000;
const MAX_INTERVAL_MS = 3_600_000;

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
    const due = await this.store.schedules.dueForDecision(TABLES_PER_ROUND);
    const batches = Array.from({ length: Math.ceil(due.length / TABLES_PER_BATCH) }, (_, n) =>
      due.slice(n * TABLES_PER_BATCH, (n + 1) * TABLES_PER_BATCH),
    );
    let hasSavedAny = false;
    await mapConcurrent(BATCH_CONCURRENCY, batches, async (ids) => {
      if ((await this.decideForAll(await this.store.schedules.subjectsOf(ids))) > 0) hasSavedAny = true;
    });
    return due.length === TABLES_PER_ROUND && hasSavedAny;
  }

  /** Returns the number of tables whose decisions were stored. */
  private async decideForAll(rows: DecisionSubject[]): Promise<number> {
    const now = await this.store.now();
    const situations = await this.situations.underCurrentSettings(rows, now);
    const outcomes = rows.map((row, position) => {
      try {
        return decideFor(row, situations[position]!);
      } catch (error) {
        this.options.log.warn(`Cannot decide for ${row.name}: ${messageOf(error)}`);
        return postponed(row, now.getTime() + PAUSE_AFTER_ERROR_MS);
      }
    });
    return this.store.schedules.saveDecisions(outcomes);
  }
}

function decideFor(row: DecisionSubject, current: CurrentSituation | Error): DecisionOutcome {
  if (current instanceof Error) throw current;
  const { situation, isStale, lastJobId } = current;
  if (isStale) return postponed(row, situation.now + PAUSE_WHILE_STALE_MS);
  const { decisions, next, validUntil } = decide(situation);
  const findings = findingsOf(situation, decisions);
  const standing = decisions.map(({ service, state, dueSince }) => ({ service, state, dueSince }));
  const changed = decisions.filter(
    ({ service, state }) => situation.previous.find((each) => each.service === service)?.state !== state,
  );
  // Jitter keeps tables that were decided together from all falling due together again.
  const maxWaitMs = situation.jobs.some(({ endedAt }) => endedAt === null)
    ? PAUSE_DURING_JOB_MS
    : MAX_INTERVAL_MS * (1 - Math.random() / 2);
  return {
    id: row.id,
    stamp: row.stamp,
    nextAtMs: Math.ceil(Math.min(validUntil, situation.until, situation.now + maxWaitMs)),
    decisions: JSON.stringify(standing) === JSON.stringify(situation.previous) ? undefined : standing,
    findings: findings.length === 0 ? findings : storableJson(findings),
    health: healthOf(findings, decisions),
    missesObjective: decisions.some(({ missesObjective }) => missesObjective),
    isNews: changed.length > 0 || rulesOf(findings) !== rulesOf(row.findings as Finding[]),
    changed,
    rank: next?.place,
    nextJob: next
      ? storableJson({ request: next.request, reason: next.reason, after: lastJobId })
      : undefined,
  };
}

function postponed({ id, stamp }: DecisionSubject, nextAtMs: number): DecisionOutcome {
  return { id, stamp, nextAtMs, changed: [] };
}

function rulesOf(findings: Finding[]): string {
  return findings.map(({ rule, severity, service = '' }) => `${rule} ${severity} ${service}`).join();
}
