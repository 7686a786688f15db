import type { Measure } from '@laketender/contracts';
import { aliveUntil, writerProfileOf, type Situation } from '../situation.ts';
import { counted, DAY, lasting, MINUTE } from '../words.ts';
import { FILE_COST, pendingPlan, type Need } from './need.ts';

/** A writer in a long pause of its garbage collector gets this much beyond Hudi's own limit. */
const ROLLBACK_MARGIN = 3 * MINUTE;
/** Hudi's writers compact the metadata table after this many delta commits, and get three times that to do so. */
const METADATA_TRIGGER = 10;
const NOTHING_READ = { files: 0, bytes: 0, benefit: 0 };

export function rollbackNeed(situation: Situation): Need {
  if (writerProfileOf(situation).engine === 'flink')
    return { reason: 'Flink may commit a pending write after a restart, so none is rolled back.' };
  return pendingPlan(situation, 'rollback') ?? failedWriteNeed(situation);
}

function failedWriteNeed({ facts, settings, now }: Situation): Need {
  const writes = facts.pending.filter(({ kind }) => kind === 'write');
  const next = 'A pending write whose heartbeat has expired.';
  const [first] = writes;
  if (!first) return { reason: 'No write is pending.', next };
  const [stalest] = writes
    .filter(({ heartbeatAt }) => heartbeatAt !== null)
    .sort((a, b) => aliveUntil(a) - aliveUntil(b));
  if (!stalest)
    return {
      reason: `The write ${first.time} is pending, and keeps no heartbeat that would show it dead.`,
      next,
    };
  const deadAt = aliveUntil(stalest) + ROLLBACK_MARGIN;
  if (deadAt > now) return { reason: `The write ${stalest.time} is in flight.`, next, nextAt: deadAt };
  const request = { service: 'rollback', instant: stalest.time, engine: settings.scheduling.engine } as const;
  return {
    reason: `The heartbeat of the pending write ${stalest.time} has expired.`,
    work: { request, ...NOTHING_READ },
  };
}

export function expiryNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  const { olderThanDays } = settings.expiry;
  if (facts.oldestPartitionAt === null) return { reason: 'The table has no partition to drop.' };
  const age = now - Date.parse(facts.oldestPartitionAt);
  const reason = `The stalest partition was last written ${lasting(age)} ago.`;
  if (olderThanDays === null) return { reason };
  if (writerProfileOf(situation).keepsLocationsOutside)
    return { reason: 'The writers keep file locations outside the table, so no partition is dropped.' };
  const limit = olderThanDays * DAY;
  const measures: Measure[] = [
    { name: 'Stalest partition', unit: 'minutes', value: Math.floor(age / MINUTE), limit: limit / MINUTE },
  ];
  if (age <= limit)
    return {
      reason,
      measures,
      next: `A partition with no write for ${lasting(limit)}.`,
      nextAt: now + limit - age + 1,
    };
  return { reason, measures, work: { request: { service: 'expiry', olderThanDays }, ...NOTHING_READ } };
}

export function metadataNeed({ facts: { metadataDeltaCommits: value }, lock }: Situation): Need {
  if (value === null) return { reason: 'The table has no metadata table.' };
  const isAlone = lock?.provider === 'none';
  const limit = isAlone ? METADATA_TRIGGER : 3 * METADATA_TRIGGER;
  const measures: Measure[] = [{ name: 'Delta commits', unit: 'count', value, limit }];
  const reason = `The metadata table has ${counted(value, 'delta commit')} since its last compaction.`;
  if (value < limit)
    return {
      reason,
      measures,
      next: `${limit - value} more${isAlone ? '' : ', if no writer compacts it first'}.`,
    };
  return {
    reason,
    measures,
    work: { request: { service: 'metadata' }, files: value, bytes: 0, benefit: value * FILE_COST },
  };
}
