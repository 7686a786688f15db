import type { Measure } from '@laketender/contracts/decisions';
import { formatCount, formatDuration } from '../format.ts';
import { compactsMetadataFor, METADATA_TRIGGER } from '../metadata-compactor.ts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { DAY, HOUR, MINUTE } from '../units.ts';
import { FILE_COST, type Need } from './need.ts';

const NOTHING_READ = { files: 0, bytes: 0, benefit: 0 };

/** Where the timeline cannot tell a partition's age, a job reads it from the files this often. */
const AGE_CHECK_MS = 6 * HOUR;

export function expiryNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  const { olderThanDays, by } = settings.expiry;
  if (facts.oldestPartitionAt === null) return { reason: 'The table has no partition to drop.' };
  const isByDate = by === 'partition-date';
  const since = isByDate ? facts.oldestPartitionDate : facts.oldestPartitionAt;
  const expiry =
    olderThanDays !== null && ({ service: 'expiry', olderThanDays, ...(isByDate && { by }) } as const);
  const work = expiry ? { request: expiry, ...NOTHING_READ } : undefined;
  // The job will fail and list the supported date formats, and that failure opens a finding.
  if (!since) return { reason: "No partition's path names a date.", ...(work && { work }) };
  const age = Math.max(0, now - Date.parse(since));
  const reason = isByDate
    ? `The oldest partition's date ended ${formatDuration(age)} ago.`
    : `The stalest partition was last written ${formatDuration(age)} ago.`;
  if (olderThanDays === null || !work) return { reason };
  const limit = olderThanDays * DAY;
  const measures: Measure[] = [
    { name: 'Stalest partition', unit: 'minutes', value: Math.floor(age / MINUTE), limit: limit / MINUTE },
  ];
  const { keepsLocationsOutside } = writerProfileOf(situation);
  if (age <= limit) {
    const checkAt = isByDate || keepsLocationsOutside ? Infinity : nextAgeCheckAt(situation);
    if (checkAt <= now)
      return {
        reason: `${reason} Rows that a service rewrote may be older, which only their files say.`,
        measures,
        work,
      };
    const next = `A partition ${isByDate ? 'whose date has been over' : 'with no write'} for ${formatDuration(limit)}.`;
    return { reason, measures, next, nextAt: Math.min(checkAt, Date.parse(since) + limit + 1) };
  }
  if (keepsLocationsOutside) {
    return {
      reason: `${reason} The writers keep file locations outside the table, so no partition is dropped.`,
      measures,
      heldBy: 'writer-state',
      next: 'A writer that keeps no such state.',
    };
  }
  return { reason, measures, work };
}

function nextAgeCheckAt({ facts, jobs }: Situation): number {
  if (!facts.mayHaveOlderPartition) return Infinity;
  const last = jobs.find(({ service, endedAt }) => service === 'expiry' && endedAt !== null);
  return (last?.endedAt ?? -Infinity) + AGE_CHECK_MS;
}

/** If the writers should compact the metadata table, Laketender waits for three times their trigger. */
export function metadataNeed(situation: Situation): Need {
  const { metadataDeltaCommits: value, tableVersion } = situation.facts;
  if (value === null) return { reason: 'The table has no metadata table.' };
  const force = compactsMetadataFor(tableVersion, writerProfileOf(situation));
  const isOurs = force || situation.lock?.provider === 'none';
  const limit = isOurs ? METADATA_TRIGGER : 3 * METADATA_TRIGGER;
  const measures: Measure[] = [{ name: 'Delta commits', unit: 'count', value, limit }];
  const reason = `The metadata table has ${formatCount(value, 'delta commit')} since its last compaction.`;
  if (value < limit)
    return {
      reason,
      measures,
      next: `${limit - value} more${isOurs ? '' : ', if no writer compacts it first'}.`,
    };
  return {
    reason,
    measures,
    work: {
      request: { service: 'metadata', ...(force && { force }) },
      files: value,
      bytes: 0,
      benefit: value * FILE_COST,
    },
  };
}
