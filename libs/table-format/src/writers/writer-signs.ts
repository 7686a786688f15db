import { DamagedFileError } from '@laketender/common/errors';
import {
  resolveWriterProfile,
  type WriterDeclaration,
  type WriterEngine,
  type WriterProfile,
  type WriterSigns,
} from '@laketender/contracts/writer-profile';
import type { Storage } from '@laketender/storage/storage';
import { hasConsistentHashing } from '../instants/bucket-resize.ts';
import { summarizeInstant, type InstantSummary } from '../instants/instant-summary.ts';
import { BUCKET_FILE_ID, type WriteSigns } from '../instants/write-signs.ts';
import { estimateClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';

// Infers what it can about a table's writers from storage, since their settings are not in the table's
// properties.

/** How many of the writers' latest commits are examined. */
const RECENT_WRITES = 10;
/** How many writes it takes to show a pattern, such as leaving no gaps. */
const MIN_WRITES = 5;
/** A shorter pause between writes is over before a job could start in it. */
const MIN_GAP_MS = 5000;

/**
 * What the operator declared about the writers for a run. `index` and `timezone` override those in `writer`.
 */
export interface DeclaredWriters {
  writer?: WriterDeclaration | undefined;
  index?: string | undefined;
  timezone?: string | undefined;
}

/** The table's writers, from what was declared and from the latest commits. It lists no partition. */
export async function writerProfileOf(
  table: HudiTable,
  { writer, index = writer?.index, timezone = writer?.timezone }: DeclaredWriters = {},
): Promise<WriterProfile> {
  const signs = await writerSignsOf(table, await recentWritesOf(table));
  return resolveWriterProfile({ ...writer, index, timezone }, signs);
}

/**
 * `instants` are oldest first. Without `groups`, the file ids of the latest commits stand in for the table's.
 */
export async function writerSignsOf(
  table: HudiTable,
  instants: InstantSummary[],
  groups?: { fileId: string }[],
): Promise<WriterSigns> {
  const writes = instants.filter(isWritersCommit).slice(-RECENT_WRITES);
  const withFiles = writes.flatMap(({ signs }) =>
    signs?.fileId ? [{ ...signs, fileId: signs.fileId }] : [],
  );
  const [engine, isBucketed] = await Promise.all([
    engineOf(table, writes),
    hasBuckets(table, groups ?? withFiles),
  ]);
  return {
    engine,
    hasBuckets: isBucketed,
    isNonBlocking:
      table.config.features.concurrency.hasNonBlockingControl &&
      withFiles.some(({ isNonBlocking }) => isNonBlocking),
    onlyAppends: withFiles.length > 0 && withFiles.every(({ onlyAppends }) => onlyAppends),
    isBackToBack: isBackToBack(writes),
    streamIds: [...new Set(instants.flatMap(({ signs }) => signs?.streamId ?? []))],
  };
}

/**
 * Whether the table has a bucket index. One random file id in half a million looks like a bucket's, so most
 * of the ids must look like one.
 */
export async function hasBuckets({ storage }: HudiTable, groups: { fileId: string }[]): Promise<boolean> {
  return (
    groups.filter(({ fileId }) => BUCKET_FILE_ID.test(fileId)).length * 2 > groups.length ||
    (await hasConsistentHashing(storage))
  );
}

/**
 * When a Flink job last wrote its files under `.aux`, as each job does when it starts. Null if no job ever
 * has.
 */
export async function flinkStartOf(storage: Storage): Promise<number | null> {
  const files = (await storage.list('.hoodie/.aux')).filter(({ name }) =>
    /^(view_storage_conf|ckp_meta)/.test(name),
  );
  return files.length > 0 ? Math.max(...files.map(({ modifiedMs }) => modifiedMs)) : null;
}

type Write = InstantSummary & { signs: WriteSigns; endedMs: number };

function isWritersCommit(summary: InstantSummary): summary is Write {
  const { kind, isOurs, signs, endedMs } = summary;
  return kind === 'write' && !isOurs && signs !== null && endedMs !== null;
}

async function recentWritesOf(table: HudiTable): Promise<InstantSummary[]> {
  const clock = await estimateClock(table);
  const writes: InstantSummary[] = [];
  for (const instant of table.timeline.completedWrites.toReversed()) {
    if (writes.length === RECENT_WRITES) break;
    try {
      const summary = await summarizeInstant(table, clock, instant);
      if (isWritersCommit(summary)) writes.unshift(summary);
    } catch (error) {
      // A damaged commit says nothing of its writer, and must not stop the service that repairs it.
      if (!(error instanceof DamagedFileError)) throw error;
    }
  }
  return writes;
}

async function engineOf(table: HudiTable, writes: Write[]): Promise<WriterEngine | null> {
  const startMs = await flinkStartOf(table.storage);
  if (startMs !== null && !(await hasSparkTakenOver(table, writes, startMs))) return 'flink';
  // A batch job can write beside a stream, so one commit without a checkpoint does not end the stream.
  return writes.findLast(({ signs }) => signs.engine !== null)?.signs.engine ?? null;
}

/**
 * Whether Spark has replaced Flink as the writer. Flink never removes its files under `.aux`, so it counts as
 * gone once several writes in a row, all after its last start, are provably Spark's. Deletes prove nothing,
 * since a batch job often makes them beside a running Flink job.
 */
async function hasSparkTakenOver(table: HudiTable, writes: Write[], flinkStartMs: number): Promise<boolean> {
  const latest = writes.filter(({ operation }) => operation !== 'DELETE').slice(-MIN_WRITES);
  if (latest.length < MIN_WRITES || latest[0]!.startedMs <= flinkStartMs) return false;
  for (const { instant, signs } of latest.toReversed()) {
    const isSparks = signs.engine === null ? await hasWorkload(table, instant) : signs.engine !== 'flink';
    if (!isSparks) return false;
  }
  // An idle Flink job keeps one instant open, however many later writes complete.
  for (const instant of table.timeline.pendingWrites) {
    const isPassed = instant.time < latest.at(-1)!.instant.time && /^(delta)?commit$/.test(instant.action);
    if (isPassed && !(await hasWorkload(table, instant))) return false;
  }
  return true;
}

/** Spark's upserts and inserts describe their workload in the inflight file, which Flink leaves empty. */
async function hasWorkload({ storage, timeline }: HudiTable, instant: Instant): Promise<boolean> {
  return ((await storage.stat(timeline.pathOf(instant, 'inflight')))?.size ?? 0) > 0;
}

function isBackToBack(writes: Write[]): boolean {
  const gaps = writes.slice(1).map(({ startedMs }, before) => startedMs - writes[before]!.endedMs);
  // One long gap is allowed, since a single restart does not mean that the writer pauses between writes.
  return writes.length >= MIN_WRITES && gaps.filter((gap) => gap >= MIN_GAP_MS).length <= 1;
}
