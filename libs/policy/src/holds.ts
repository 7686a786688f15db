import type { ScheduledService } from '@laketender/contracts/facts';
import type { Service } from '@laketender/contracts/services/declarations';
import { featuresOf } from '@laketender/contracts/table-features';
import type { Table } from '@laketender/contracts/tables';
import { blockingFindingOf } from './doctor.ts';
import { formatBytes, formatCount, formatDuration } from './format.ts';
import type { Work } from './needs/need.ts';
import { planNeedsGap } from './planner.ts';
import { isOpen, nextChange } from './profiles/windows.ts';
import { aliveUntil, writerProfileOf, type PastJob, type Situation } from './situation.ts';
import { HOUR, MINUTE } from './units.ts';
import { awaitsWriterEvidence } from './writer-findings.ts';

/** Why needed work does not start. */
export interface Hold {
  reason: string;
  next: string;
  until?: number;
  /** The operator asked for this wait, so it does not count against the objective. */
  isChosen?: true;
}

type Check = (situation: Situation, service: ScheduledService, work: Work) => Hold | undefined;

export function holdOf(situation: Situation, service: ScheduledService, work: Work): Hold | undefined {
  for (const check of [
    unreadableOrDisabled,
    writersUnconfirmed,
    blockingFinding,
    planBeingRun,
    afterExternalRun,
    window,
    budget,
    backOff,
    writeInFlight,
  ] satisfies Check[]) {
    const hold = check(situation, service, work);
    if (hold) return hold;
  }
  return undefined;
}

/**
 * Returns the reason why no job, scheduled or requested, may run on the table, or undefined if jobs may run.
 * A trial only reads, so it needs no lock.
 */
export function whyNoJobs(
  { lock, paused }: Pick<Table, 'lock' | 'paused'>,
  service: Service,
): string | undefined {
  if (lock === null && service !== 'trial') {
    return 'No lock is declared, so the table is only observed. Declare the lock that its writers use, or "none" if nothing else writes here.';
  }
  return paused ? 'The table is paused.' : undefined;
}

/**
 * Returns the instant at which another process last ran the service, if Laketender still pauses the service
 * because of that external run.
 */
export function externalRunOf(
  { facts, settings, managedSince, now }: Situation,
  service: ScheduledService,
): { time: string; until: number } | undefined {
  const run = facts.runByOthers[service];
  // Writers are expected to maintain the metadata table, and may roll back their own failed writes.
  if (!run || service === 'metadata' || service === 'rollback') return undefined;
  const until = Date.parse(run.at) + settings.scheduling.standBackMinutes * MINUTE;
  return Date.parse(run.at) > managedSince && until > now ? { time: run.time, until } : undefined;
}

/** Returns the service's latest consecutive jobs that ended in the same state, since the settings changed. */
export function streakOf({ jobs, changedAt }: Situation, service: ScheduledService): PastJob[] {
  const ended = jobs.filter(
    (job) => job.service === service && job.endedAt !== null && job.endedAt > changedAt,
  );
  const other = ended.findIndex(({ state }) => state !== ended[0]?.state);
  return other < 0 ? ended : ended.slice(0, other);
}

export function isRewrite(service: ScheduledService, { plan }: Work): boolean {
  return (service === 'compaction' || service === 'clustering') && !plan;
}

function unreadableOrDisabled(situation: Situation, service: ScheduledService): Hold | undefined {
  if (situation.observationError !== null)
    return { reason: 'The table cannot be read.', next: 'An observation that succeeds.' };
  const reason = whyNoJobs(situation, service);
  if (reason === undefined) return undefined;
  return situation.lock === null
    ? { reason, next: 'A declared lock.' }
    : { reason, next: 'Resuming it.', isChosen: true };
}

function writersUnconfirmed(situation: Situation): Hold | undefined {
  if (!awaitsWriterEvidence(situation)) return undefined;
  return {
    reason: 'Nothing shows yet that the writers have our settings.',
    next: 'A write with a heartbeat, a passed check of their settings, or writer.confirmed.',
  };
}

function blockingFinding(situation: Situation, service: ScheduledService): Hold | undefined {
  const finding = blockingFindingOf(situation, service);
  return (
    finding && { reason: `It is unsafe: ${finding.summary}`, next: `The end of the finding ${finding.rule}.` }
  );
}

function planBeingRun(
  { settings, now }: Situation,
  _service: ScheduledService,
  { plan }: Work,
): Hold | undefined {
  if (!plan?.attemptBy) return undefined;
  // Most of Hudi's services keep no heartbeat, so such an attempt counts as dead only after a long time.
  const isSilent = plan.attemptBy === 'other' && plan.heartbeatAt === null;
  const until = isSilent
    ? Date.parse(plan.since) + settings.scheduling.standBackMinutes * MINUTE
    : aliveUntil(plan);
  if (until <= now || (plan.attemptBy === 'laketender' && plan.heartbeatAt === null)) return undefined;
  const who = plan.attemptBy === 'other' ? 'Something else' : 'Another Laketender process';
  return { reason: `${who} is running it.`, next: 'The end of that attempt.', until };
}

function afterExternalRun(situation: Situation, service: ScheduledService): Hold | undefined {
  const run = externalRunOf(situation, service);
  return (
    run && {
      reason: `Something else ran this service as ${run.time}, so Laketender has paused it.`,
      next: "A change of the table's settings, or a time in which nothing else runs it.",
      until: run.until,
    }
  );
}

function window({ settings, now }: Situation, service: ScheduledService, work: Work): Hold | undefined {
  const { windows } = settings.scheduling;
  if (!isRewrite(service, work) || windows.length === 0 || windows.some((each) => isOpen(each, now)))
    return undefined;
  return {
    reason: 'No window is open.',
    next: 'The next window.',
    until: nextChange(windows, now),
    isChosen: true,
  };
}

function budget(
  { settings, bytesLastDay, now }: Situation,
  service: ScheduledService,
  work: Work,
): Hold | undefined {
  const { bytesPerDay } = settings.scheduling;
  if (!isRewrite(service, work) || bytesPerDay === null || bytesLastDay < bytesPerDay) return undefined;
  const reason = `${formatBytes(bytesLastDay)} were read in the last 24 hours, and the budget is ${formatBytes(bytesPerDay)}.`;
  return { reason, next: 'Earlier jobs leaving those 24 hours.', until: now + 5 * MINUTE };
}

const FIRST_BACKOFF_MS = { failed: MINUTE, skipped: 5000, cancelled: 15 * MINUTE };

function backOff(situation: Situation, service: ScheduledService): Hold | undefined {
  const streak = streakOf(situation, service);
  const [last] = streak;
  if (!last?.endedAt || !(last.state === 'failed' || last.state === 'skipped' || last.state === 'cancelled'))
    return undefined;
  // A skipped job may succeed once the table has a new write, so the back-off then has a lower limit.
  const hasMoved = last.state === 'skipped' && Date.parse(situation.facts.writes.lastAt ?? '') > last.endedAt;
  const pause = Math.min(
    FIRST_BACKOFF_MS[last.state] * 4 ** (streak.length - 1),
    hasMoved ? 5 * MINUTE : 6 * HOUR,
  );
  if (last.endedAt + pause <= situation.now) return undefined;
  const which = streak.length === 1 ? 'The last job' : `The last ${formatCount(streak.length, 'job')}`;
  const ended = last.state === 'failed' ? 'failed' : `${streak.length === 1 ? 'was' : 'were'} ${last.state}`;
  return {
    reason: `${which} ${ended}: ${last.reason}`,
    next: `Another try, ${formatDuration(pause)} after it.`,
    until: last.endedAt + pause,
  };
}

/**
 * Holds a compaction or clustering back while a write is in flight. A new plan fails a write that has not
 * seen the plan, unless the Hudi release or the write itself rules that out.
 */
function writeInFlight(situation: Situation, service: ScheduledService, work: Work): Hold | undefined {
  const { facts, lock, settings, now } = situation;
  if (!isRewrite(service, work)) return undefined;
  // A native clustering reserves no file group, and waits by itself for a safe moment to commit.
  if (service === 'clustering' && settings.scheduling.engine !== 'spark') return undefined;
  const writes = facts.pending.filter(({ kind }) => kind === 'write');
  const next = 'A gap between writes.';
  if (service === 'compaction') {
    if (!writes[0] || !planNeedsGap(facts.tableVersion, writerProfileOf(situation))) return undefined;
    const reason = !featuresOf(facts.tableVersion).logs.slicedByCompletionTime
      ? `On table version ${facts.tableVersion}, a plan behind the pending write ${writes[0].time} could lose its rows.`
      : `On table version ${facts.tableVersion}, a plan now would make Flink's write ${writes[0].time} fail.`;
    return { reason, next: 'A gap between writes, or a plan of the writer.' };
  }
  const write = writes.find((each) => aliveUntil(each) > now && each.state === 'requested');
  if (!write || lock?.provider === 'none') return undefined;
  return { reason: `A plan now would make the write ${write.time} fail.`, next, until: aliveUntil(write) };
}
