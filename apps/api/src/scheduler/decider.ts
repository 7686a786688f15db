import { isDeepStrictEqual } from 'node:util';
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
import { ProfilesService } from '../profiles/profiles.service.ts';
import { Situations, type CurrentSituation } from './situations.ts';

/** Batches run concurrently, since each spends most of its time waiting for one query after another. */
const BATCH_CONCURRENCY = 3;
const PAUSE_AFTER_ERROR_MS = 10_000;
/** The observation that ends the staleness requests a decision itself. */
const PAUSE_WHILE_STALE_MS = 1000;
const PAUSE_DURING_JOB_MS = 1000;
const MAX_INTERVAL_MS = 3_600_000;

/**
 * Recomputes the decisions for each table that has changed, whose profile has changed, or whose next decision time has
 * come. It stores only what differs.
 */
@Injectable()
export class Decider {
  /** Jobs wait for the end of a round to be queued, and requests wait while a batch is being decided. */
  limits = { tablesPerRound: 6000, tablesPerBatch: 500 };

  constructor(
    private readonly store: Store,
    private readonly situations: Situations,
    private readonly profiles: ProfilesService,
    @Inject(OPTIONS) private readonly options: Pick<ApiOptions, 'log'>,
  ) {}

  /** Decides for the tables that are due, and for the next ones of a changed profile. Returns whether more are waiting. */
  async round(): Promise<boolean> {
    const { tablesPerRound } = this.limits;
    const due = await this.store.schedules.dueForDecision(tablesPerRound);
    // A table whose decision could not be stored stays due.
    const unsaved = await this.decideInBatches(due);
    const hasPassed = await this.continueProfilePass();
    return hasPassed || (due.length === tablesPerRound && unsaved.length < due.length);
  }

  /** Returns false if no profile has changed. */
  private async continueProfilePass(): Promise<boolean> {
    const { profiles, schedules } = this.store;
    const pass = await profiles.nextPass();
    if (!pass) return false;
    const take = this.limits.tablesPerRound;
    const ids = await profiles.idsOfTablesUsing(pass.name, undefined, { after: pass.passAfter, take });
    const unsaved = await this.decideInBatches(ids);
    // These tables are not due, and the pass will not come back to them. One statement for all could deadlock.
    for (const id of await this.decideInBatches(unsaved)) await schedules.requestDecision(id);
    await profiles.advancePass(pass, ids[take - 1] ?? null);
    return true;
  }

  /** Returns the ids of the tables whose decisions could not be stored, since something changed meanwhile. */
  private async decideInBatches(ids: string[]): Promise<string[]> {
    const size = this.limits.tablesPerBatch;
    const batches = Array.from({ length: Math.ceil(ids.length / size) }, (_, n) =>
      ids.slice(n * size, (n + 1) * size),
    );
    return (await mapConcurrent(BATCH_CONCURRENCY, batches, (batch) => this.decideForAll(batch))).flat();
  }

  private async decideForAll(ids: string[]): Promise<string[]> {
    const rows = await this.store.schedules.subjectsOf(ids);
    const [now, profiles] = await Promise.all([this.store.now(), this.profiles.current()]);
    const outcomes: DecisionOutcome[] = [];
    await this.situations.underCurrentSettings(rows, profiles, now, {
      visit: (current) => {
        const outcome = decideFor(current);
        if (outcome) outcomes.push(outcome);
      },
      fail: (row, error) => {
        this.options.log.warn(`Cannot decide for ${row.name}: ${messageOf(error)}`);
        outcomes.push(postponed(row, now.getTime() + PAUSE_AFTER_ERROR_MS));
      },
    });
    return this.store.schedules.saveDecisions(outcomes, profiles.versions);
  }
}

/** Returns undefined if what is stored still holds. */
function decideFor({ row, situation, isStale, lastJobId }: CurrentSituation): DecisionOutcome | undefined {
  const { now, previous } = situation;
  if (isStale) return postponed(row, now + PAUSE_WHILE_STALE_MS);
  const { decisions, next, validUntil } = decide(situation);
  const findings = storableFindings(findingsOf(situation, decisions));
  const nextJob = next
    ? storableJson({ request: next.request, reason: next.reason, after: lastJobId })
    : undefined;
  const isBusy = situation.jobs.some(({ endedAt }) => endedAt === null);
  const latestMs = Math.ceil(
    Math.min(validUntil, situation.until, isBusy ? now + PAUSE_DURING_JOB_MS : Infinity),
  );

  const before = (service: string) => previous.find((each) => each.service === service);
  const changed = decisions.filter(({ service, state }) => before(service)?.state !== state);
  const hasSameDecisions =
    changed.length === 0 &&
    decisions.every(({ service, dueSince }) => before(service)?.dueSince === dueSince);
  const findingsBefore = row.findings as Finding[];
  const hasSameFindings = isDeepStrictEqual(findings, findingsBefore);
  const health = healthOf(findings, decisions);
  const missesObjective = decisions.some((each) => each.missesObjective);
  const holds =
    hasSameDecisions &&
    hasSameFindings &&
    health === row.health &&
    missesObjective === row.missesObjective &&
    (next?.place ?? null) === row.rank &&
    (!nextJob || isDeepStrictEqual(nextJob, row.nextJob));
  if (holds && now < row.nextDecisionMs && row.nextDecisionMs <= latestMs) return undefined;
  return {
    id: row.id,
    stamp: row.stamp,
    // Jitter keeps tables that were decided together from all falling due together again.
    nextAtMs: Math.min(latestMs, Math.ceil(now + MAX_INTERVAL_MS * (1 - Math.random() / 2))),
    decisions: hasSameDecisions
      ? undefined
      : decisions.map(({ service, state, dueSince }) => ({ service, state, dueSince })),
    findings: hasSameFindings ? undefined : findings,
    health,
    missesObjective,
    isNews: changed.length > 0 || rulesOf(findings) !== rulesOf(findingsBefore),
    changed,
    rank: next?.place,
    nextJob,
  };
}

function storableFindings(findings: Finding[]): Finding[] {
  return findings.length === 0 ? findings : (storableJson(findings) as unknown as Finding[]);
}

function postponed({ id, stamp }: DecisionSubject, nextAtMs: number): DecisionOutcome {
  return { id, stamp, nextAtMs, changed: [] };
}

function rulesOf(findings: Finding[]): string {
  return findings.map(({ rule, severity, service = '' }) => `${rule} ${severity} ${service}`).join();
}
