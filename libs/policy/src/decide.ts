import type { Decision } from '@laketender/contracts/decisions';
import { SCHEDULED_SERVICES, type ScheduledService } from '@laketender/contracts/facts';
import type { NewJobBody } from '@laketender/contracts/job-requests';
import { holdOf, isRewrite } from './holds.ts';
import { clusteringNeed } from './needs/clustering.ts';
import { compactionNeed } from './needs/compaction.ts';
import type { Need, Work } from './needs/need.ts';
import { archivalNeed, cleaningNeed } from './needs/retention.ts';
import { rollbackNeed } from './needs/rollback.ts';
import { expiryNeed, metadataNeed } from './needs/upkeep.ts';
import { estimateOf, queuePositionOf } from './rank.ts';
import type { Situation } from './situation.ts';
import { MINUTE } from './units.ts';

export interface TableDecisions {
  /** One decision for each scheduled service. */
  decisions: Decision[];
  /** The job that the table should get next. Null if no service is due, or a job has not ended yet. */
  next: { request: NewJobBody; reason: string; place: number } | null;
  /** The earliest time at which these decisions can change merely because time has passed. */
  validUntil: number;
}

const NEEDS: Record<ScheduledService, (situation: Situation) => Need> = {
  rollback: rollbackNeed,
  compaction: compactionNeed,
  clustering: clusteringNeed,
  expiry: expiryNeed,
  cleaning: cleaningNeed,
  archival: archivalNeed,
  metadata: metadataNeed,
};

interface Evaluation {
  decision: Decision;
  validUntil: number;
  ready?: { work: Work; place: number; dueSince: number };
}

/** Says for each service whether it runs, waits or is not needed, and why. */
export function decide(situation: Situation): TableDecisions {
  const evaluations = SCHEDULED_SERVICES.map((service) => evaluate(situation, service));
  const activeJob = situation.jobs.find(({ endedAt }) => endedAt === null);
  const first = activeJob ? undefined : firstToRun(evaluations);
  const ahead = activeJob?.service ?? first?.decision.service;
  return {
    decisions: evaluations.map(({ decision, ready }) =>
      ready && decision.service !== ahead
        ? {
            ...decision,
            state: 'waiting',
            reason: `${decision.reason} The table's ${ahead} comes first.`,
            next: 'The end of that job.',
          }
        : decision,
    ),
    next: first?.ready
      ? {
          request: withinBudget(situation, first.decision.service, first.ready.work),
          reason: first.decision.reason,
          place: first.ready.place,
        }
      : null,
    validUntil: Math.min(...evaluations.map(({ validUntil }) => validUntil)),
  };
}

/**
 * Returns the services that the table needs, ignoring past jobs. The jobs of all other services affect no
 * decision or finding, except for a job that has not ended.
 */
export function servicesInNeed(situation: Situation): ScheduledService[] {
  const withoutJobs = { ...situation, jobs: [] };
  return SCHEDULED_SERVICES.filter((service) => {
    if (!isEnabled(situation, service)) return false;
    const { work, heldBy } = NEEDS[service](withoutJobs);
    return work !== undefined || heldBy !== undefined;
  });
}

function isEnabled({ settings }: Situation, service: ScheduledService): boolean {
  return service === 'expiry' ? settings.expiry.olderThanDays !== null : settings[service].enabled;
}

function evaluate(situation: Situation, service: ScheduledService): Evaluation {
  const { now, settings, profile } = situation;
  const { reason, measures = [], work, heldBy, next = null, nextAt = Infinity } = NEEDS[service](situation);
  // `blank` lists every field, because V8 is slow to add a field to a spread copy.
  const blank: Decision = {
    service,
    state: 'not-needed',
    reason,
    measures,
    heldBy: null,
    next: null,
    nextAt: null,
    estimate: null,
    dueSince: null,
    missesObjective: false,
  };
  const job = situation.jobs.find((each) => each.service === service && each.endedAt === null);
  const isOn = isEnabled(situation, service);
  if (job && !(isOn && work)) return { decision: { ...blank, ...activeJobState(job) }, validUntil: Infinity };
  if (!isOn) {
    return {
      decision: { ...blank, state: 'off', reason: `${reason} Under ${profile}, it runs only on request.` },
      validUntil: nextAt,
    };
  }
  if (!work && heldBy)
    return evaluateHeldBack(situation, { ...blank, heldBy, next, nextAt: isoTimeOf(nextAt) }, nextAt);
  if (!work)
    return {
      decision: { ...blank, next, nextAt: isoTimeOf(nextAt) },
      validUntil: nextAt,
    };

  const hold = job ? undefined : holdOf(situation, service, work);
  const dueSince = hold?.isChosen ? Infinity : dueSinceOf(situation, service);
  const lateAt = dueSince + settings.scheduling.graceMinutes * MINUTE;
  const estimate = estimateOf(situation, service, work);
  const needed = { ...blank, estimate, dueSince: isoTimeOf(dueSince), missesObjective: lateAt < now };
  const validUntil = Math.min(hold?.until ?? Infinity, lateAt < now ? Infinity : lateAt + 1);
  if (job) return { decision: { ...needed, ...activeJobState(job) }, validUntil };
  if (hold) {
    const waiting = {
      reason: `${reason} ${hold.reason}`,
      next: hold.next,
      nextAt: isoTimeOf(hold.until ?? Infinity),
    };
    return { decision: { ...needed, state: 'waiting', ...waiting }, validUntil };
  }
  return {
    decision: { ...needed, state: 'due', next: 'Its turn in the pool.' },
    validUntil,
    ready: { work, dueSince, place: queuePositionOf(situation, service, work, estimate, dueSince) },
  };
}

/** A service that is held back becomes overdue just as a due one does, unless the table is paused. */
function evaluateHeldBack(situation: Situation, decision: Decision, nextAt: number): Evaluation {
  const { now, paused, settings } = situation;
  const dueSince = paused ? Infinity : dueSinceOf(situation, decision.service);
  const lateAt = dueSince + settings.scheduling.graceMinutes * MINUTE;
  return {
    decision: { ...decision, state: 'waiting', dueSince: isoTimeOf(dueSince), missesObjective: lateAt < now },
    validUntil: Math.min(nextAt, lateAt < now ? Infinity : lateAt + 1),
  };
}

function activeJobState({
  state,
  reason,
}: Situation['jobs'][number]): Pick<Decision, 'state' | 'reason' | 'next'> {
  return state === 'running'
    ? { state, reason, next: null }
    : { state: 'due', reason, next: 'A free worker. Its job is queued.' };
}

/**
 * Returns the time since which the service has been due. A successful job resets that time, so a service that
 * is always due cannot starve the others.
 */
function dueSinceOf({ previous, jobs, now }: Situation, service: ScheduledService): number {
  const since = previous.find((decision) => decision.service === service)?.dueSince;
  const ranAt = jobs.find((job) => job.service === service && job.state === 'succeeded')?.endedAt ?? 0;
  return since ? Math.max(Date.parse(since), ranAt) : now;
}

/**
 * Picks the ready service that runs first. A rollback or a pending plan comes first, because it blocks other
 * services. Expiry is next, so that no partition is rewritten just before it is dropped. The rest run in the
 * order in which they became due, and ties follow `SCHEDULED_SERVICES`.
 */
function firstToRun(evaluations: Evaluation[]): Evaluation | undefined {
  const ready = evaluations.filter((each) => each.ready);
  return (
    ready.find(({ decision, ready }) => decision.service === 'rollback' || ready?.work.plan) ??
    ready.find(({ decision }) => decision.service === 'expiry') ??
    ready.toSorted((a, b) => a.ready!.dueSince - b.ready!.dueSince)[0]
  );
}

function withinBudget(
  { settings, bytesLastDay }: Situation,
  service: ScheduledService,
  work: Work,
): NewJobBody {
  const { bytesPerDay } = settings.scheduling;
  const { request } = work;
  if (bytesPerDay === null || !isRewrite(service, work) || !('maxBytes' in request)) return request;
  return { ...request, maxBytes: Math.min(request.maxBytes ?? Infinity, bytesPerDay - bytesLastDay) };
}

function isoTimeOf(ms: number): string | null {
  return Number.isFinite(ms) ? new Date(ms).toISOString() : null;
}
