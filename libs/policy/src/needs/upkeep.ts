import type { Measure } from '@laketender/contracts';
import { writerProfileOf, type Situation } from '../situation.ts';
import { counted, DAY, lasting, MINUTE } from '../words.ts';
import { FILE_COST, type Need } from './need.ts';

/** Hudi's writers compact the metadata table after this many delta commits, and get three times that to do so. */
const METADATA_TRIGGER = 10;
const NOTHING_READ = { files: 0, bytes: 0, benefit: 0 };

export function expiryNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  const { olderThanDays } = settings.expiry;
  if (facts.oldestPartitionAt === null) return { reason: 'The table has no partition to drop.' };
  const age = now - Date.parse(facts.oldestPartitionAt);
  const reason = `The stalest partition was last written ${lasting(age)} ago.`;
  if (olderThanDays === null) return { reason };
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
  if (writerProfileOf(situation).keepsLocationsOutside) {
    return {
      reason: `${reason} The writers keep file locations outside the table, so no partition is dropped.`,
      measures,
      heldBy: 'writer-state',
      next: 'A writer that keeps no such state.',
    };
  }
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
