import type { Measure } from '@laketender/contracts/decisions';
import type { PendingInstant } from '@laketender/contracts/facts';
import { formatBytes, formatCount, formatDuration } from '../format.ts';
import type { Situation } from '../situation.ts';
import { HOUR, MINUTE } from '../units.ts';
import { FILE_COST, pendingPlan, sum, type Need } from './need.ts';

// Cleaning and archival both remove history. Both respect the retention and the consumers' checkpoints.

/** The weight of a byte of freed storage. It is worth less than a byte that every query no longer reads. */
const STORAGE_WEIGHT = 0.1;

export function cleaningNeed(situation: Situation): Need {
  return pendingPlan(situation, 'cleaning') ?? supersededNeed(situation);
}

function supersededNeed(situation: Situation): Need {
  const { facts, settings, jobs, now } = situation;
  const { keepCommits, keepHours, everyMinutes } = settings.cleaning;
  const kept =
    formatCount(keepCommits, 'commit') + (keepHours > 0 ? ` and ${formatDuration(keepHours * HOUR)}` : '');
  const [oldest] = facts.superseded;
  if (!oldest)
    return {
      reason: 'Every file is in a latest slice or a savepoint.',
      next: `A replaced file that outlives ${kept}.`,
    };

  const past = facts.superseded.filter(
    ({ writesAfter, at }) => writesAfter >= keepCommits && Date.parse(at) + keepHours * HOUR <= now,
  );
  const consumer = slowestConsumer(situation);
  const read = past.filter(({ time }) => !consumer || time < consumer.instant);
  const free = read.filter(({ heldBy }) => heldBy === undefined);
  const [files, bytes] = [sum(free.map((each) => each.files)), sum(free.map((each) => each.bytes))];
  const measures: Measure[] = [
    {
      name: 'Replaced files',
      unit: 'bytes',
      value: sum(facts.superseded.map((each) => each.bytes)),
      limit: null,
    },
    { name: 'Past retention', unit: 'bytes', value: bytes, limit: null },
  ];
  if (past.length === 0) {
    const commits = keepCommits - oldest.writesAfter;
    const oldAt = Date.parse(oldest.at) + keepHours * HOUR;
    const needed = [
      commits > 0 && formatCount(commits, 'more commit'),
      oldAt > now && `${formatDuration(oldAt - now)} more`,
    ];
    const next = `${needed.filter((each) => each !== false).join(' and ')}.`;
    return {
      reason: `No replaced file has outlived ${kept}.`,
      measures,
      next,
      nextAt: commits > 0 ? undefined : oldAt,
    };
  }
  if (consumer && read.length === 0) return { ...heldByConsumer(consumer), measures };
  if (free.length === 0) {
    const pending = facts.pending.find(({ time }) => time === read[0]?.heldBy);
    const held = formatCount(sum(read.map((each) => each.files)), 'replaced file');
    const reason = `${held} outlived ${kept}, and ${nameOf(pending)} may still read them.`;
    return { reason, measures, ...heldByPending(pending) };
  }

  const reason = `${formatCount(files, 'replaced file')} (${formatBytes(bytes)}) outlived ${kept}.`;
  const lastAt =
    jobs.find(({ service, state }) => service === 'cleaning' && state === 'succeeded')?.endedAt ?? -Infinity;
  const nextAt = lastAt + everyMinutes * MINUTE;
  if (nextAt > now)
    return {
      reason,
      measures,
      next: `${formatDuration(everyMinutes * MINUTE)} after the last clean.`,
      nextAt,
    };
  const request = {
    service: 'cleaning',
    engine: settings.scheduling.engine,
    keepCommits,
    ...(keepHours > 0 && { keepHours }),
  } as const;
  return { reason, measures, work: { request, files, bytes, benefit: bytes * STORAGE_WEIGHT } };
}

export function archivalNeed(situation: Situation): Need {
  const { facts, settings, now } = situation;
  const { keepMax } = settings.archival;
  const { keepCommits, keepHours } = settings.cleaning;
  const { completed, oldest } = facts.writes;
  const measures: Measure[] = [
    { name: 'Active writes', unit: 'count', value: completed, limit: keepMax + 1 },
  ];
  const reason = `The active timeline has ${formatCount(completed, 'write')}`;
  if (completed <= keepMax)
    return { reason: `${reason}.`, measures, next: `${formatCount(keepMax + 1 - completed, 'more write')}.` };

  // Hudi cannot read an archived write incrementally, so the active timeline keeps every commit that cleaning
  // keeps.
  const keepMin = Math.max(settings.archival.keepMin, keepCommits + 1);
  const batch = Math.min(keepMax - settings.archival.keepMin, oldest.length);
  const last = oldest[batch - 1];
  if (!last || completed - keepMin < batch) {
    return {
      reason: `${reason}, and cleaning keeps ${keepCommits}.`,
      measures,
      next: `${formatCount(keepMin + batch - completed, 'more write')}.`,
    };
  }
  const oldAt = Date.parse(last.at) + keepHours * HOUR;
  if (oldAt > now) {
    const next = `${formatCount(batch, 'write')} older than that.`;
    return {
      reason: `${reason}, and those of the last ${formatDuration(keepHours * HOUR)} are kept.`,
      measures,
      next,
      nextAt: oldAt,
    };
  }
  const consumer = slowestConsumer(situation);
  if (consumer && last.time >= consumer.instant) return { ...heldByConsumer(consumer), measures };
  const pending = facts.pending.find(({ time }) => time <= last.time);
  if (pending)
    return {
      reason: `${reason}, and ${nameOf(pending)} holds them there.`,
      measures,
      ...heldByPending(pending),
    };
  const savepoint = facts.savepoints?.find((time) => time <= last.time);
  if (savepoint !== undefined)
    return {
      reason: `${reason}, and the savepoint ${savepoint} holds them there.`,
      measures,
      heldBy: 'savepoint',
      next: 'The deletion of that savepoint.',
    };

  const isOld = ({ at }: { at: string }): boolean => Date.parse(at) + keepHours * HOUR <= now;
  const files = Math.min(completed - keepMin, oldest.filter(isOld).length) * 3;
  const request = {
    service: 'archival',
    engine: settings.scheduling.engine,
    keepMin,
    keepMax: Math.max(keepMax, keepMin + 1),
    keepHours,
  } as const;
  return {
    reason: `${reason} (limit ${keepMax}).`,
    measures,
    work: { request, files, bytes: 0, benefit: (files * FILE_COST) / 100 },
  };
}

type Checkpoint = Situation['checkpoints'][number];

function slowestConsumer({ checkpoints }: Situation): Checkpoint | undefined {
  return checkpoints.toSorted((a, b) => (a.instant < b.instant ? -1 : 1))[0];
}

function nameOf(pending: PendingInstant | undefined): string {
  if (!pending) return 'a pending instant';
  return `the pending ${pending.kind === 'other' ? 'instant' : pending.kind} ${pending.time}`;
}

function heldByPending(pending: PendingInstant | undefined): Pick<Need, 'heldBy' | 'next'> {
  return pending?.kind === 'write'
    ? { heldBy: 'pending-write', next: 'Its commit, or its rollback.' }
    : { heldBy: 'pending-plan', next: 'Its end.' };
}

function heldByConsumer({ name, instant, expiresAt }: Checkpoint): Need {
  return {
    reason: `The consumer "${name}" has read only up to ${instant}.`,
    heldBy: 'consumer',
    next: 'Its checkpoint moving on, or expiring.',
    nextAt: expiresAt,
  };
}
