import type { Measure } from '@laketender/contracts/decisions';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import { compactionPlannerOf, writerMakesNoPlans } from '../planner.ts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { MINUTE } from '../units.ts';
import { FILE_COST, pendingPlan, type Need } from './need.ts';

/** A streaming writer that has not written for this long is assumed to have stopped. */
const STREAM_IDLE = 5 * MINUTE;

export function compactionNeed(situation: Situation): Need {
  if (situation.facts.type === 'COPY_ON_WRITE')
    return { reason: 'A copy-on-write table has no logs to compact.' };
  return pendingPlan(situation, 'compaction') ?? backlogNeed(situation);
}

function backlogNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  const { backlog } = facts;
  const { deltaCommits, logAgeMinutes, logPercent, planner, strategy, maxBytes } = settings.compaction;
  const oldestAt = backlog.oldestLogAt === null ? now : Date.parse(backlog.oldestLogAt);
  // Logs with no base file at all would otherwise be an infinite share.
  const share = Math.floor((100 * backlog.logBytes) / (backlog.baseBytes || backlog.logBytes || 1));
  const measures: Measure[] = [
    { name: 'Delta commits', unit: 'count', value: backlog.deltaCommits, limit: deltaCommits },
    {
      name: 'Oldest log',
      unit: 'minutes',
      value: Math.floor((now - oldestAt) / MINUTE),
      limit: logAgeMinutes,
    },
    { name: 'Logs to base files', unit: 'percent', value: share, limit: logPercent },
  ];
  const logs = `${formatCount(backlog.logFiles, 'log file')} (${formatBytes(backlog.logBytes)})`;
  const reason = backlog.logFiles === 0 ? 'The latest file slices have no logs.' : `The backlog is ${logs}.`;

  const oldAt = oldestAt + logAgeMinutes * MINUTE;
  const met = [
    backlog.deltaCommits >= deltaCommits &&
      `${formatCount(backlog.deltaCommits, 'delta commit')} (limit ${deltaCommits})`,
    now >= oldAt &&
      `a log that is ${formatDuration(now - oldestAt)} old (limit ${formatDuration(logAgeMinutes * MINUTE)})`,
    share >= logPercent && `logs at ${share}% of their base files (limit ${logPercent}%)`,
  ].filter((trigger) => trigger !== false);
  if (backlog.logFiles === 0 || met.length === 0) {
    const more = formatCount(Math.max(1, deltaCommits - backlog.deltaCommits), 'more delta commit');
    const next = `${more}, a log that is ${formatDuration(logAgeMinutes * MINUTE)} old, or logs at ${logPercent}% of their base files.`;
    return { reason, measures, next, nextAt: backlog.logFiles > 0 ? oldAt : undefined };
  }
  const due = `The backlog is ${logs}, with ${met.join(' and ')}.`;
  const idleAt = Date.parse(facts.writes.lastAt ?? '') + STREAM_IDLE;
  const waitsForStream = now < idleAt && isLeftToStream(situation);
  if (planner === 'writer' || waitsForStream) {
    const reason = `${due} The writer plans compactions, and has made no plan for it.`;
    return {
      reason,
      measures,
      heldBy: 'writer-plan',
      next: 'A plan of the writer.',
      nextAt: waitsForStream ? idleAt : undefined,
    };
  }
  const bytes = backlog.baseBytes + backlog.logBytes;
  const part = Math.min(1, maxBytes / bytes);
  return {
    reason: due,
    measures,
    work: {
      request: { service: 'compaction', engine: settings.scheduling.engine, strategy, maxBytes },
      files: Math.ceil((backlog.logFiles + backlog.fileGroups) * part),
      bytes: Math.min(bytes, maxBytes),
      benefit: (backlog.logBytes + backlog.logFiles * FILE_COST) * part,
    },
  };
}

/**
 * Whether planning compactions is left to a streaming writer. If the stream makes no plans, or has stopped
 * (which the caller checks), Laketender plans in whatever gaps there are between writes.
 */
function isLeftToStream(situation: Situation): boolean {
  return (
    writerProfileOf(situation).engine !== 'spark' &&
    compactionPlannerOf(situation) === 'writer' &&
    !writerMakesNoPlans(situation)
  );
}
