import type { TimelineEntry } from '@laketender/contracts/table-contents';
import type { ReactNode } from 'react';
import { Badge } from '../components/feedback.tsx';
import { formatDuration, formatSpan } from '../format.ts';

export type ShownInstant = TimelineEntry & { isArchived?: boolean };

/** The label of each kind of instant, in the order of the timeline chart's lanes. */
export const KINDS: Record<TimelineEntry['kind'], string> = {
  write: 'Write',
  compaction: 'Compaction',
  logcompaction: 'Log compaction',
  clustering: 'Clustering',
  expiry: 'Expiry',
  cleaning: 'Cleaning',
  indexing: 'Indexing',
  savepoint: 'Savepoint',
  rollback: 'Rollback',
  restore: 'Restore',
};

export const LOOKS = {
  theirs: 'Writers and others',
  ours: 'Laketender',
  pending: 'Pending or failed',
  undone: 'Rolled back',
};

/** Identifies an instant by time and kind, because its action can change as it goes through its states. */
export function keyOf({ time, kind }: TimelineEntry): string {
  return `${time}.${kind}`;
}

export function lookOf({ state, kind, runBy }: TimelineEntry): keyof typeof LOOKS {
  if (state !== 'completed') return 'pending';
  if (kind === 'rollback') return 'undone';
  return runBy === 'laketender' ? 'ours' : 'theirs';
}

export function runnerOf({ runBy, kind }: TimelineEntry): string {
  if (runBy === null) return '–';
  if (runBy === 'laketender') return 'Laketender';
  return kind === 'write' ? 'A writer' : 'Another process';
}

export function durationOf({ startedAt, endedAt }: TimelineEntry): string {
  if (endedAt === null) return `${formatSpan(Math.max(Date.now() - Date.parse(startedAt), 0))} so far`;
  const ms = Date.parse(endedAt) - Date.parse(startedAt);
  return ms > 0 ? formatDuration(ms) : '–';
}

export function InstantState({ instant: { state, isArchived } }: { instant: ShownInstant }): ReactNode {
  return <Badge tone={state === 'completed' ? 'neutral' : 'warn'}>{isArchived ? 'archived' : state}</Badge>;
}
