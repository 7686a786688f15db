import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { Timeline } from '@laketender/table-format/timeline/timeline';

/** A reason why part of the active timeline cannot be archived. */
export interface ArchivalLimit {
  rule:
    | 'pending'
    | 'savepoint'
    | 'next-compaction'
    | 'last-write'
    | 'cleaner'
    | 'consumer'
    | 'replaced-files'
    | 'metadata-table'
    | 'data-table';
  /** Instants from this time on stay active. Empty if all instants must stay. */
  time: string;
  /** Completes the sentence "Archival is held back, since …". */
  why: string;
}

/** Hudi's default for `hoodie.compact.inline.max.delta.commits`. */
const COMPACTION_TRIGGER = 5;
const SERVICES = ['COMPACT', 'CLUSTER', 'LOG_COMPACT', 'DELETE_PARTITION'];

/**
 * Readers treat anything older than the first completed write as committed, so a completed write must stay
 * active before a pending instant. So must every write that completed since the pending instant began,
 * because its conflict check needs them.
 */
export function pendingLimit({ instants, completedWrites }: Timeline): ArchivalLimit | null {
  const pending = instants.find(({ state, action }) => state !== 'completed' && action !== 'savepoint');
  if (!pending) return null;
  const earlier = completedWrites.filter(({ time }) => time < pending.time);
  const kept =
    earlier.find(({ completionTime = '' }) => completionTime > pending.time) ?? earlier.at(-1) ?? pending;
  return { rule: 'pending', time: kept.time, why: `the ${pending.action} ${pending.time} is pending` };
}

export function savepointLimit({ instants }: Timeline): ArchivalLimit | null {
  const time = instants.find(({ action }) => action === 'savepoint')?.time;
  return time === undefined ? null : { rule: 'savepoint', time, why: `${time} has a savepoint` };
}

/** Hudi reads incrementally from the active timeline. `from` is a requested or a completion time. */
export function consumerLimit({ completedWrites }: Timeline, from: string): ArchivalLimit {
  const unread =
    completedWrites.find(({ time, completionTime = time }) => completionTime >= from)?.time ?? from;
  return {
    rule: 'consumer',
    time: unread < from ? unread : from,
    why: `a consumer has read only up to ${from}`,
  };
}

/** Writers count the active delta commits since the last compaction, to know when the next is due. */
export function nextCompactionLimit({ config, timeline }: HudiTable): ArchivalLimit | null {
  if (config.type !== 'MERGE_ON_READ') return null;
  const since = deltaCommitsSinceCompaction(timeline);
  const kept = since.at(-COMPACTION_TRIGGER) ?? lastCompactionOf(timeline) ?? since[0];
  const why = `writers count up to ${COMPACTION_TRIGGER} delta commits since the last compaction to plan the next`;
  return kept ? { rule: 'next-compaction', time: kept.time, why } : null;
}

/**
 * The last ingestion stays active however many services have run since, because it holds the table's schema
 * and a stream's checkpoint.
 */
export async function lastWriteLimit(timeline: Timeline): Promise<ArchivalLimit | null> {
  for (const instant of timeline.completedWrites.toReversed()) {
    const { operationType, compacted } = await timeline.commitMetadata(instant);
    if (compacted || SERVICES.includes(operationType)) continue;
    return { rule: 'last-write', time: instant.time, why: `${instant.time} is the last ingestion` };
  }
  return null;
}

/**
 * Readers of the metadata table accept a log block only while its instant is active. `timeline` is that of
 * the data table or of the metadata table.
 */
export function metadataLimit(timeline: Timeline, metadata: MetadataTable): ArchivalLimit {
  const compaction = lastCompactionOf(metadata.timeline)?.time;
  if (compaction === undefined)
    return { rule: 'metadata-table', time: '', why: 'the metadata table has never been compacted' };
  const unfolded = timeline.instants.find(({ time, completionTime = time }) => completionTime >= compaction);
  return {
    rule: 'metadata-table',
    time: unfolded && unfolded.time < compaction ? unfolded.time : compaction,
    why: `the metadata table was last compacted at ${compaction}`,
  };
}

/** Rolling a write back needs its instant in the metadata table. */
export function dataTableLimit({ data }: MetadataTable): ArchivalLimit | null {
  const { instants, completedWrites } = data.timeline;
  const time = instants.find(
    (instant) => instant.state !== 'completed' || instant === completedWrites[0],
  )?.time;
  return time === undefined ? null : { rule: 'data-table', time, why: `${time} is active in the data table` };
}

export function lastCompactionOf({ completedWrites }: Timeline): Instant | undefined {
  return completedWrites.findLast(({ action }) => action === 'commit');
}

export function deltaCommitsSinceCompaction(timeline: Timeline): Instant[] {
  const compaction = lastCompactionOf(timeline)?.time ?? '';
  return timeline.completedWrites.filter(
    ({ action, time, completionTime = time }) => action === 'deltacommit' && completionTime > compaction,
  );
}
