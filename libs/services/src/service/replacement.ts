import { RefusedError } from '@laketender/common/errors';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import {
  assertNoConflict,
  ConflictError,
  partitionsWithUnplacedInserts,
  type Overlaps,
} from '@laketender/engine/run/other-writes';
import { hasRecordIndex } from '@laketender/table-format/metadata-table/record-index';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { ReplacementKind } from '@laketender/table-format/transaction/discard';
import {
  WritersBusyError,
  type AnnouncedWrite,
  type ConcurrentWritePolicy,
} from '@laketender/table-format/transaction/writes-in-flight';
import { runAttempt, type Attempted, type ClaimedPlan, type Execution } from './execution.ts';

// Clustering and expiry replace file groups without claiming them, so Hudi does not reject writes to those
// groups. The service gives way instead: it commits only if no write has touched the groups, and no write in
// flight still can.

export type Replaced<T> = { kind: 'committed'; receipt: Attempted<T> } | { kind: 'dropped'; reason: string };

/** What a service is about to replace. */
export interface ReplacedGroups {
  /** The table from which the service took its inputs. */
  read: HudiTable;
  reaches: Overlaps;
  partitions: string[];
}

/** Requests an instant with this placeholder as its plan, and runs it. Unless `work` commits, the instant and its files are removed. */
export async function attemptReplacement<Plan, T>(
  execution: Execution,
  kind: ReplacementKind<Plan>,
  placeholder: Plan & object,
  work: (claimed: ClaimedPlan) => Promise<T>,
): Promise<Replaced<T>> {
  const attempt = await execution.session.beginPlaceholder(kind, placeholder);
  try {
    const discard = (): Promise<void> => execution.session.discard(kind, attempt);
    return { kind: 'committed', receipt: await runAttempt(execution, kind, { attempt }, work, discard) };
  } catch (error) {
    if (!(error instanceof ConflictError || error instanceof WritersBusyError)) throw error;
    return { kind: 'dropped', reason: `${error.message} Writers come first, so we dropped the work.` };
  }
}

/** Removes what dead runs left at these instants. It waits for a run that is alive. */
export async function discardUnfinished(
  { session }: Execution,
  kind: ReplacementKind,
  times: string[],
): Promise<void> {
  for (const time of times) {
    const beginning = await session.begin(kind, time);
    if (beginning.kind === 'started') await session.discard(kind, beginning.attempt);
  }
}

/**
 * Returns the condition for committing `time`: every write in flight must be known not to touch the replaced
 * file groups.
 */
export function besideWriters(
  time: string,
  { read, reaches, partitions }: ReplacedGroups,
  { job, leavesGaps }: WriterProfile,
): ConcurrentWritePolicy {
  const isClear = async (table: HudiTable, writes: AnnouncedWrite[]): Promise<boolean> => {
    await assertNoConflict(table, read, time, reaches);
    for (const { profile } of writes) {
      const shared = partitionsWithUnplacedInserts(profile).filter((each) => partitions.includes(each));
      for (const partition of shared)
        if (!(await insertsOpenNewFiles(table, read, partition, profile.operationType))) return false;
    }
    return true;
  };
  return { leavesNoGaps: !leavesGaps, onlyAppends: job === 'append', isReady: isClear, accountFor: isClear };
}

/**
 * Whether the writer has shown, since `read`, that it leaves the small files of a partition alone when it
 * inserts.
 */
async function insertsOpenNewFiles(
  { timeline }: HudiTable,
  read: HudiTable,
  partition: string,
  operation: string,
): Promise<boolean> {
  const inserts: WriteStat[] = [];
  for (const instant of timeline.completedWrites.filter(({ time }) => !read.timeline.isCommitted(time))) {
    const { operationType, partitionToWriteStats } = await timeline.commitMetadata(instant);
    if (operationType !== operation || !Object.hasOwn(partitionToWriteStats, partition)) continue;
    inserts.push(...partitionToWriteStats[partition]!.filter(({ numInserts }) => numInserts));
  }
  return inserts.length > 0 && inserts.every(({ prevCommit }) => prevCommit === 'null');
}

/** Refuses a table whose record index cannot be told which keys leave the replaced file groups. */
export function checkKeysAreStored(table: HudiTable): void {
  if (!hasRecordIndex(table) || table.config.hasMetaFields) return;
  throw new RefusedError(
    `${table.storage.location}: a record index on a table without meta fields is not supported.`,
  );
}
