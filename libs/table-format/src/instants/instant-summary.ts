import { fileNameOf, joinPath } from '@laketender/storage/storage';
import type { ArchivedInstant } from '../archive/archive.ts';
import { readContainer } from '../avro/container.ts';
import { parseLogFileName } from '../file-group/file-name.ts';
import { epochMsOf, type TimelineClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { WriteStat } from '../timeline/commit-metadata.ts';
import { isWrite, type Instant } from '../timeline/instant.ts';
import { readCleanMetadata } from './clean-metadata.ts';
import { groupsClaimedBy } from './pending-services.ts';
import { DELETE_PARTITION, readReplaceRequest } from './replace-request.ts';
import { decodeRollbackPlan, ROLLBACK_METADATA, type RollbackPlan } from './rollback-records.ts';
import { isSigned } from './signature.ts';
import { writeSignsOf, type WriteSigns } from './write-signs.ts';

/** `write` is a writer's own work, its overwrites and the partitions that it drops included. */
export type InstantKind =
  | 'write'
  | 'compaction'
  | 'logcompaction'
  | 'clustering'
  | 'expiry'
  | 'cleaning'
  | 'rollback'
  | 'restore'
  | 'savepoint'
  | 'indexing';

/** A summary of an instant in one state. None of it changes until the instant changes state. */
export interface InstantSummary {
  instant: Instant;
  kind: InstantKind;
  /** Hudi's name for what a completed write did, such as `UPSERT`. */
  operation: string | null;
  startedMs: number;
  endedMs: number | null;
  /** Whether Laketender completed the instant or, for a rollback, planned it. */
  isOurs: boolean;
  /**
   * The partitions in which the instant added, replaced or deleted files, or changed which files must be
   * kept.
   */
  partitions: string[] | 'any';
  /**
   * `changed` counts the rows inserted, updated or deleted, and `written` the rows written to make those
   * changes.
   */
  rows: { changed: number; written: number };
  /** The paths of the logs that the instant wrote rows to, and that are named after another instant. */
  logs: string[];
  /** The keys of the file groups that a pending plan claims. */
  claims: string[];
  /** What the commit shows of its writer. Null unless the instant is a completed write. */
  signs: WriteSigns | null;
}

type Details = Partial<Omit<InstantSummary, 'instant' | 'startedMs' | 'endedMs'>> & { kind: InstantKind };

/**
 * A requested file modified this long after its instant time has been copied since. The margin is wide, since
 * planning can take minutes.
 */
const COPIED_AFTER_MS = 10 * 60_000;

export async function summarizeInstant(
  table: HudiTable,
  clock: TimelineClock,
  instant: Instant,
): Promise<InstantSummary> {
  const startedMs = epochMsOf(clock, instant.time);
  const isCompleted = instant.state === 'completed';
  return {
    instant,
    operation: null,
    startedMs,
    endedMs: isCompleted ? await endOf(table, clock, instant, startedMs) : null,
    isOurs: false,
    partitions: [],
    rows: { changed: 0, written: 0 },
    logs: [],
    claims: [],
    signs: null,
    ...(await (isCompleted ? ofCompleted(table, instant) : ofPending(table, instant))),
  };
}

/** Summarizes an archived instant. `isOurs` is known only for a write, and is null otherwise. */
export function summarizeArchived({ action, commit }: ArchivedInstant): {
  kind: InstantKind;
  isOurs: boolean | null;
} {
  const isOurs = commit ? isSigned(commit.extraMetadata) : null;
  if (!isWrite({ action })) return { kind: kindOfAction(action), isOurs };
  return { kind: kindOfCommit({ files: {} }, commit?.operationType ?? '', isOurs === true), isOurs };
}

/**
 * When a completed instant ended. Table version 6 records no completion time, so the completed file's
 * modification time stands in for it, unless the table is a copy.
 */
async function endOf(
  { timeline }: HudiTable,
  clock: TimelineClock,
  instant: Instant,
  startedMs: number,
): Promise<number> {
  if (instant.completionTime) return Math.max(startedMs, epochMsOf(clock, instant.completionTime));
  const requestedMs = await timeline.writtenMsOf(instant, 'requested');
  if (requestedMs === undefined || Math.abs(requestedMs - startedMs) > COPIED_AFTER_MS) return startedMs;
  return Math.max(startedMs, Math.floor((await timeline.writtenMsOf(instant)) ?? 0));
}

async function ofPending(table: HudiTable, instant: Instant): Promise<Details> {
  const { action } = instant;
  if (action === 'rollback') return { kind: action, isOurs: await isOurRollback(table, instant) };
  if (!isWrite(instant)) return { kind: kindOfAction(action) };
  const claims = await groupsClaimedBy(table, instant);
  if (claims)
    return { kind: action === 'compaction' || action === 'logcompaction' ? action : 'clustering', claims };
  const request = await readReplaceRequest(table, instant);
  const isOurPlan = Object.keys(request?.extraMetadata ?? {}).some((key) => key.startsWith('laketender.'));
  return { kind: isOurPlan ? 'expiry' : 'write' };
}

async function ofCompleted(table: HudiTable, instant: Instant): Promise<Details> {
  if (isWrite(instant)) return ofCommit(table, instant);
  const kind = kindOfAction(instant.action);
  if (kind === 'cleaning') {
    const clean = await readCleanMetadata(table, instant);
    const partitions = clean?.partitions.filter(({ files, isDropped }) => files.length > 0 || isDropped);
    return {
      kind,
      isOurs: isSigned(clean?.extraMetadata ?? {}),
      partitions: partitions?.map(({ partition }) => partition) ?? 'any',
    };
  }
  if (kind === 'rollback') {
    return {
      kind,
      isOurs: await isOurRollback(table, instant),
      partitions: await partitionsRolledBack(table, instant),
    };
  }
  return { kind, partitions: kind === 'indexing' ? [] : 'any' };
}

function kindOfAction(action: string): InstantKind {
  if (action === 'clean') return 'cleaning';
  return action === 'rollback' || action === 'restore' || action === 'savepoint' ? action : 'indexing';
}

async function ofCommit({ timeline }: HudiTable, instant: Instant): Promise<Details> {
  const commit = await timeline.commitMetadata(instant);
  const isOurs = isSigned(commit.extraMetadata);
  const rows = { changed: 0, written: 0 };
  const logs: string[] = [];
  const partitions = new Set(Object.keys(commit.partitionToReplaceFileIds ?? {}));
  for (const [partition, stats] of Object.entries(commit.partitionToWriteStats)) {
    partitions.add(partition);
    for (const stat of stats) {
      const log = parseLogFileName(fileNameOf(stat.path ?? ''));
      // A log writes a record for each delete, whereas a base file just leaves the deleted rows out.
      const written = (stat.numWrites ?? 0) + (log ? (stat.numDeletes ?? 0) : 0);
      rows.changed += rowsChangedBy(stat);
      rows.written += written;
      if (log && written > 0 && log.instant !== instant.time) logs.push(joinPath(partition, log.name));
    }
  }
  const kind = kindOfCommit(instant, commit.operationType, isOurs);
  const signs = writeSignsOf(commit);
  return { kind, operation: commit.operationType, isOurs, partitions: [...partitions], rows, logs, signs };
}

function rowsChangedBy({ numInserts, numUpdateWrites, numDeletes }: WriteStat): number {
  return (numInserts ?? 0) + (numUpdateWrites ?? 0) + (numDeletes ?? 0);
}

function kindOfCommit({ files }: Pick<Instant, 'files'>, operation: string, isOurs: boolean): InstantKind {
  if (operation === 'COMPACT' || files.requested?.includes('.compaction.')) return 'compaction';
  if (operation === 'LOG_COMPACT' || files.requested?.includes('.logcompaction.')) return 'logcompaction';
  if (operation === 'CLUSTER') return 'clustering';
  return operation === DELETE_PARTITION && isOurs ? 'expiry' : 'write';
}

async function isOurRollback(table: HudiTable, instant: Instant): Promise<boolean> {
  return (await rollbackPlanOf(table, instant))?.plannedBy === 'laketender';
}

/** Returns null if the plan is missing or empty, as a writer that died can leave it. */
export async function rollbackPlanOf(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<RollbackPlan | null> {
  if (!instant.files.requested) return null;
  const path = timeline.pathOf(instant, 'requested');
  const bytes = await storage.read(path);
  return bytes.length === 0 ? null : decodeRollbackPlan(bytes, storage.describe(path));
}

async function partitionsRolledBack(
  { storage, timeline }: HudiTable,
  instant: Instant,
): Promise<string[] | 'any'> {
  const path = timeline.pathOf(instant);
  const bytes = await storage.read(path);
  if (bytes.length === 0) return 'any';
  const { partitionMetadata } = readContainer(bytes, storage.describe(path), ROLLBACK_METADATA) as {
    partitionMetadata?: object | null;
  };
  return Object.keys(partitionMetadata ?? {});
}
