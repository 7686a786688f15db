import type { Decision, Finding, Health, Holder } from '@laketender/contracts/decisions';
import { isLastingCode } from '@laketender/contracts/job-codes';
import { formatDuration } from './format.ts';
import { externalRunOf, streakOf } from './holds.ts';
import type { Situation } from './situation.ts';
import { MINUTE } from './units.ts';
import { writerFindings } from './writer-findings.ts';

/** Copy-on-write is adequate below about this many records a second. */
const COPY_ON_WRITE_RATE = 20_000;
/** Write amplification (rows written for each changed row) from which copy-on-write counts as costly. */
const COSTLY_AMPLIFICATION = 100;
const CHEAP_AMPLIFICATION = 5;
const FAILURES_IN_A_ROW = 2;
/**
 * The back-off between this many skipped jobs adds up to about 7 minutes. A busy writer can cause a shorter
 * run of skips.
 */
const SKIPS_IN_A_ROW = 5;
const SEVERITIES = ['critical', 'high', 'medium', 'information'];

const HOLDERS: Record<Holder, { name: string; severity: Finding['severity']; remedy: string }> = {
  'pending-write': {
    name: 'A pending write',
    severity: 'high',
    remedy:
      'Let its writer finish, or restart its Flink job. If it has failed and nothing will commit it, roll it back by its instant.',
  },
  'pending-plan': {
    name: 'A pending plan',
    severity: 'high',
    remedy: 'Run the service that the plan belongs to, or roll the plan back.',
  },
  savepoint: {
    name: 'A savepoint',
    severity: 'medium',
    remedy:
      'Delete the savepoint, or the snapshot view that needs it. To keep that state for long, export it.',
  },
  consumer: {
    name: "A consumer's checkpoint",
    severity: 'medium',
    remedy: 'Let the consumer catch up, or delete its checkpoint if it no longer reads the table.',
  },
  'writer-plan': {
    name: 'A plan that the writer has not made',
    severity: 'high',
    remedy:
      'Give the writer the settings under which it plans this service. If it has stopped writing, run the service on request.',
  },
  'writer-state': {
    name: "The writers' own record of file locations",
    severity: 'medium',
    remedy: 'Switch the service off for this table, or stop the writers and run it on request with force.',
  },
};

/** Returns the findings that an operator should know about a table, the most severe first. */
export function findingsOf(situation: Situation, decisions: Decision[]): Finding[] {
  const isServed = decisions.some(({ state }) => state !== 'off');
  const findings = [
    ...situation.doctorFindings,
    ...unreadable(situation),
    ...(isServed && situation.lock === null ? [noLock(situation)] : []),
    ...writerFindings(situation, decisions),
    ...decisions.filter(({ state }) => state !== 'off').flatMap((decision) => ofService(situation, decision)),
    ...tableTypeAdvice(situation),
  ];
  return findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

export function healthOf(findings: Finding[], decisions: Decision[]): Health {
  if (findings.some(({ severity }) => severity === 'critical')) return 'critical';
  if (findings.some(({ severity }) => severity !== 'information')) return 'warning';
  return decisions.every(({ state }) => state === 'off') ? 'observed' : 'healthy';
}

function unreadable({ observationError }: Situation): Finding[] {
  if (observationError === null) return [];
  const remedy = 'Fix the cause, or unregister the table if it is gone. Nothing runs on it meanwhile.';
  return [
    {
      rule: 'unreadable',
      severity: 'critical',
      summary: 'The table cannot be read.',
      evidence: observationError,
      remedy,
    },
  ];
}

function noLock({ profile }: Situation): Finding {
  return {
    rule: 'no-lock',
    severity: 'high',
    summary: 'No lock is declared, so nothing runs.',
    evidence: `The profile ${profile} would run services, and a table's files do not say which lock its writers take.`,
    remedy: 'Declare the lock that the writers use, or "none" if nothing else writes here.',
  };
}

function ofService(
  situation: Situation,
  { service, reason, next, state, heldBy, missesObjective }: Decision,
): Finding[] {
  const findings: Finding[] = [];
  const streak = streakOf(situation, service);
  const failed = streak.filter((job) => job.state === 'failed');
  // An expiry job also runs just to read the partitions' ages, and then usually has nothing to drop.
  const skipped = streak.filter((job) => job.state === 'skipped' && (service !== 'expiry' || job.code));
  const grace = situation.settings.scheduling.graceMinutes * MINUTE;
  if (state !== 'not-needed' && failed[0] && isLastingCode(failed[0].code)) {
    findings.push({
      rule: 'jobs-failing',
      service,
      severity: 'critical',
      summary: `The ${service} is needed, and cannot run.`,
      evidence: failed[0].reason,
      remedy: 'Remove the cause that the job names, or switch the service off for this table.',
    });
  } else if (state !== 'not-needed' && failed.length >= FAILURES_IN_A_ROW) {
    findings.push({
      rule: 'jobs-failing',
      service,
      severity: 'critical',
      summary: `The last ${failed.length} ${service} jobs failed.`,
      evidence: failed[0]!.reason,
      remedy: "Read the job's log and fix the cause. Then retry the job, or wait for the next try.",
    });
  }
  if (state !== 'not-needed' && heldBy === null && skipped.length >= SKIPS_IN_A_ROW) {
    findings.push({
      rule: 'jobs-skipped',
      service,
      severity: 'medium',
      summary: `The ${service} is needed, and its last ${skipped.length} jobs were skipped.`,
      evidence: skipped[0]!.reason,
      remedy: 'Remove the cause that the jobs name, or switch the service off for this table.',
    });
  }
  if (missesObjective && heldBy !== null) {
    const { name, severity, remedy } = HOLDERS[heldBy];
    const summary = `${name} has held back the ${service} for over ${formatDuration(grace)}.`;
    findings.push({ rule: 'held-back', service, severity, summary, evidence: reason, remedy });
  } else if (missesObjective) {
    findings.push({
      rule: 'objective-missed',
      service,
      severity: 'high',
      summary: `The ${service} has been due for over ${formatDuration(grace)}.`,
      evidence: reason,
      remedy:
        state === 'waiting'
          ? `It waits for: ${next}`
          : "Give the table's pool more workers, or raise the table's priority.",
    });
  }
  const run = externalRunOf(situation, service);
  if (run) {
    findings.push({
      rule: 'service-run-by-others',
      service,
      severity: 'medium',
      summary: `Something else runs this table's ${service}, so Laketender has paused it.`,
      evidence: `Laketender did not complete the instant ${run.time}.`,
      remedy: `Switch it off in the writers and save the table's settings, or switch it off here.`,
    });
  }
  return findings;
}

function tableTypeAdvice({ facts: { type, writes, backlog } }: Situation): Finding[] {
  const { recordsPerSecond: rate, amplification } = writes;
  if (rate === null) return [];
  const advice = (summary: string, evidence: string): Finding[] => [
    {
      rule: 'table-type',
      severity: 'information',
      summary,
      evidence: `The writers change ${Number(rate.toPrecision(2)).toLocaleString('en')} records a second, and ${evidence}.`,
      remedy: `Copy-on-write serves below about ${COPY_ON_WRITE_RATE.toLocaleString('en')} a second, if a write rewrites little else. Change the type with Hudi's own tools.`,
    },
  ];
  if (type === 'COPY_ON_WRITE') {
    const isCostly = rate > COPY_ON_WRITE_RATE || (amplification ?? 0) >= COSTLY_AMPLIFICATION;
    return isCostly
      ? advice(
          'Merge-on-read would make writes cheaper.',
          `write ${Math.round(amplification ?? 1)} rows for each`,
        )
      : [];
  }
  // Under copy-on-write, each delta commit would have rewritten the base files that now have logs.
  const asCopyOnWrite = (backlog.baseBytes * backlog.deltaCommits) / backlog.logBytes;
  const isCheap =
    rate < COPY_ON_WRITE_RATE &&
    backlog.baseBytes > 0 &&
    backlog.deltaCommits > 1 &&
    asCopyOnWrite <= CHEAP_AMPLIFICATION;
  return isCheap
    ? advice(
        'Copy-on-write would serve, and need no compaction.',
        `would write about ${Math.ceil(asCopyOnWrite)} bytes for each that they log`,
      )
    : [];
}
