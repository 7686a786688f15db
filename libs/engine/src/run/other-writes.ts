import { LaketenderError } from '@laketender/common/errors';
import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { affectedBy, type AffectedFileGroups } from '@laketender/table-format/instants/affected-file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { CommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import type { Instant } from '@laketender/table-format/timeline/instant';

// A service that replaces file groups must not overlap any write to them, or that write's rows would be lost.

/**
 * A write touched file groups that a service was about to replace or change. Writers take priority, so the
 * service committed nothing.
 */
export class ConflictError extends LaketenderError {}

export type Overlaps = (affected: AffectedFileGroups) => boolean;

/** Returns the partitions and file groups that each pending write or service has announced so far. */
export async function affectedByPending(table: HudiTable): Promise<AffectedFileGroups[]> {
  const reaches: AffectedFileGroups[] = [];
  for (const instant of table.timeline.pendingWrites) {
    const affected = await affectedBy(table, instant);
    if (affected) reaches.push(affected);
  }
  return reaches;
}

/**
 * The partitions in which a write in flight may change file groups that its profile does not name. Spark
 * packs inserts into small files, and under most indexes does not say into which.
 */
export function partitionsWithUnplacedInserts({ partitionToWriteStats }: CommitMetadata): string[] {
  return Object.entries(partitionToWriteStats)
    .filter(([, stats]) => stats.some(({ fileId, numInserts }) => !fileId && numInserts))
    .map(([partition]) => partition);
}

/**
 * Returns the first write, other than `own`, for which `reaches` is true. Completed writes that satisfy
 * `isKnown` are skipped.
 */
export async function firstConflict(
  table: HudiTable,
  own: string,
  isKnown: (completed: Instant) => boolean,
  reaches: Overlaps,
): Promise<Instant | undefined> {
  const { completedWrites, pendingWrites } = table.timeline;
  for (const instant of [...completedWrites.filter((write) => !isKnown(write)), ...pendingWrites]) {
    const affected = instant.time === own ? null : await affectedBy(table, instant);
    if (affected && reaches(affected)) return instant;
  }
  return undefined;
}

/**
 * Throws if another write conflicts with `own`. Call it under the lock, before the commit. `read` is the
 * table from which the service took its inputs.
 */
export async function assertNoConflict(
  now: HudiTable,
  read: HudiTable,
  own: string,
  reaches: Overlaps,
): Promise<void> {
  const conflict = await firstConflict(now, own, ({ time }) => read.timeline.isCommitted(time), reaches);
  const refuse = (cause: string): never => {
    throw new ConflictError(`${now.storage.location}: ${own} was not committed, since ${cause}.`);
  };
  if (conflict) refuse(`the ${conflict.action} ${conflict.time} changes file groups that it would replace`);
  // The service's pending instant keeps only later writes from being archived.
  const archived = read.timeline.pendingWrites.find(
    ({ time }) => !now.timeline.writeAt(time) && now.timeline.isArchived(time),
  );
  if (archived) refuse(`the write ${archived.time} was archived before we could see what it changed`);
}

export async function isAlive({ storage, timeline }: HudiTable, instant: Instant): Promise<boolean> {
  const sign =
    (await storage.stat(`.hoodie/.heartbeat/${instant.time}`)) ??
    (await storage.stat(timeline.pathOf(instant)));
  return sign !== null && storage.now() - sign.modifiedMs < DEFAULT_TIMING.hudiExpiryMs;
}
