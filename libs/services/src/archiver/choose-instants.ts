import { openArchive } from '@laketender/table-format/archive/open-archive';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText, isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import type { Timeline } from '@laketender/table-format/timeline/timeline';
import { cleanerLimit, hoursLimit } from './cleaner-limit.ts';
import * as limits from './limits.ts';
import type { ArchivalLimit } from './limits.ts';
import { replacementLimit } from './replacement-limit.ts';

/** Once a timeline has more than `keepMax` completed writes, it is cut to `keepMin`. */
export interface ArchivalRetention {
  keepMin: number;
  keepMax: number;
  /** The cleaner's retention in hours, if the operator declares one. */
  keepHours?: number | undefined;
  /** A consumer's checkpoint. */
  keepFrom?: string | undefined;
}

export interface ArchivalChoice {
  /** The instants to archive, oldest first. Archiving any prefix of the list is safe too. */
  instants: Instant[];
  /** The limit that keeps more than `keepMin` writes, if one does. */
  heldBy: ArchivalLimit | null;
}

/**
 * Chooses the instants of a data table to archive. `now` is the current instant time on the writers' clock.
 */
export async function chooseInstants(
  table: HudiTable,
  metadata: MetadataTable | null,
  retention: ArchivalRetention,
  now: string,
): Promise<ArchivalChoice> {
  const { timeline } = table;
  const { keepHours, keepFrom } = retention;
  const found = [
    limits.pendingLimit(timeline),
    limits.savepointLimit(timeline),
    metadata && limits.metadataLimit(timeline, metadata),
    keepHours === undefined ? await cleanerLimit(table, now) : hoursLimit(timeline, keepHours, now),
    keepFrom === undefined ? null : limits.consumerLimit(timeline, keepFrom),
    limits.nextCompactionLimit(table),
    await limits.lastWriteLimit(timeline),
  ];
  const replaced = await replacementLimit(table, metadata, within(timeline, retention, found).instants);
  return within(timeline, retention, [...found, replaced]);
}

export function chooseMetadataInstants(
  metadata: MetadataTable,
  retention: ArchivalRetention,
): ArchivalChoice {
  const { timeline } = metadata;
  return within(timeline, retention, [
    limits.pendingLimit(timeline),
    limits.metadataLimit(timeline, metadata),
    limits.dataTableLimit(metadata),
  ]);
}

/**
 * Returns the instants that a crashed archival wrote to the archive but did not delete from the active
 * timeline. It may have deleted enough that no further archival would be due. If a savepoint has been made
 * since, its write and all later instants stay active.
 */
export async function halfArchivedInstants(table: HudiTable): Promise<Instant[]> {
  const { timeline } = table;
  const kept = limits.savepointLimit(timeline)?.time;
  const candidates = timeline.instants.filter(
    (instant) => isArchivable(timeline, instant) && (kept === undefined || instant.time < kept),
  );
  const held = await openArchive(table).holding(candidates);
  return candidates.filter((instant) => held.has(instant));
}

function within(
  timeline: Timeline,
  retention: ArchivalRetention,
  found: (ArchivalLimit | null)[],
): ArchivalChoice {
  const writes = timeline.completedWrites;
  const [tightest] = found.filter((limit) => limit !== null).sort((a, b) => compareText(a.time, b.time));
  const isDue = writes.length > retention.keepMax;
  const surplus = isDue ? writes.slice(0, -retention.keepMin) : [];
  const firstKept = isDue ? (writes[surplus.length]?.time ?? '') : '';
  const end = tightest && tightest.time < firstKept ? tightest.time : firstKept;
  const overflow = new Set(overflowOf(timeline, retention, found));
  return {
    instants: timeline.instants.filter(
      (instant) => overflow.has(instant) || (instant.time < end && isArchivable(timeline, instant)),
    ),
    heldBy: surplus.some(({ time }) => time >= end) ? (tightest ?? null) : null,
  };
}

/**
 * Hudi 1.x looks for a write's completion time in the archive only if the write is older than every active
 * instant. Otherwise it puts the write's logs on the newest file slice. So on a timeline with completion
 * times, restores and index builds are archived too.
 */
function isArchivable({ layout }: Timeline, instant: Instant): boolean {
  if (instant.state !== 'completed' || instant.action === 'savepoint') return false;
  return layout.archivesEveryAction || isWrite(instant) || ['clean', 'rollback'].includes(instant.action);
}

/**
 * On table version 6, cleans and rollbacks are also archived by their own count, even when the archival of
 * writes is held back.
 */
function overflowOf(
  timeline: Timeline,
  retention: ArchivalRetention,
  found: (ArchivalLimit | null)[],
): Instant[] {
  if (!timeline.layout.archivesCleansSeparately) return [];
  const binding = found.filter((limit) => limit?.rule === 'metadata-table' || limit?.rule === 'data-table');
  return ['clean', 'rollback']
    .map((kind) => timeline.instants.filter(({ action, state }) => action === kind && state === 'completed'))
    .flatMap((all) => (all.length > retention.keepMax ? all.slice(0, -retention.keepMin) : []))
    .filter(({ time }) => binding.every((limit) => time < (limit?.time ?? '')));
}
