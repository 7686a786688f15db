import { RefusedError } from '@laketender/common/errors';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import { affectedBy, type AffectedFileGroups } from '@laketender/table-format/instants/affected-file-groups';
import { isSigned } from '@laketender/table-format/instants/signature';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { ConflictError, isAlive } from '../run/other-writes.ts';
import type { WritePlan } from './plan-write.ts';

/**
 * Checks for conflicts under optimistic concurrency, more strictly than Hudi, which compares only file groups
 * and so lets two writers insert the same key. This write also yields to a write in flight, because that
 * write would fail, while this one can simply retry.
 */
export async function checkConflicts(
  now: HudiTable,
  plan: WritePlan,
  own: string,
  hasWriters: boolean,
): Promise<void> {
  const { table: read } = plan.shape;
  const { completedWrites, pendingWrites } = now.timeline;
  const conflict = (what: string): never => {
    throw new ConflictError(`${now.storage.location}: ${what}.`);
  };
  const indexesOf = ({ config }: HudiTable): string => config.metadataPartitions.toSorted().join();
  if (indexesOf(now) !== indexesOf(read)) conflict("the metadata table's indexes have changed");
  for (const instant of [
    ...completedWrites.filter(({ time }) => !read.timeline.isCommitted(time)),
    ...pendingWrites,
  ]) {
    // A compaction known at planning is safe: this write's logs go to its slice, and this write rewrites none
    // of its file groups.
    if (instant.time === own || read.timeline.writeAt(instant.time)?.action === 'compaction') continue;
    const affected = await affectedBy(now, instant);
    if (!affected || !(await isConflicting(now, instant, affected, plan, hasWriters))) continue;
    const what = `the ${instant.action} ${instant.time}`;
    if (affected.isService && instant.state !== 'completed' && !(await isAlive(now, instant))) {
      throw new RefusedError(
        `${now.storage.location}: ${what} is pending on file groups that this write changes. Let it finish, or roll it back.`,
      );
    }
    conflict(`${what} changes what this write does`);
  }
  const isUnchanged = completedWrites.every(({ time }) => read.timeline.isCommitted(time));
  if (!isUnchanged && (await declaredSchemaOf(now))?.text !== plan.storedSchema)
    conflict('its schema has changed');
}

async function isConflicting(
  now: HudiTable,
  instant: Instant,
  affected: AffectedFileGroups,
  plan: WritePlan,
  hasWriters: boolean,
): Promise<boolean> {
  const { changes, destination } = plan;
  const met = changes.filter(({ partition, fileId }) => affected.touchesGroup(partition, fileId));
  const isNear = changes.some(({ partition }) => affected.touchesPartition(partition));
  const isDone = instant.state === 'completed';
  if (!affected.isService)
    return isDone
      ? isNear || destination.index.isGlobal
      : met.length > 0 && hasWriters && isAlive(now, instant);
  // The partition stats that Hudi writes replace those of earlier instants, and so would replace this
  // write's.
  const hasRanges = now.config.metadataPartitions.includes('partition_stats');
  if (isDone && isNear && hasRanges && !isSigned((await now.timeline.commitMetadata(instant)).extraMetadata))
    return true;
  const takesLaterLogs =
    now.config.features.concurrency.writeSurvivesLaterPlan &&
    ['compaction', 'commit'].includes(instant.action);
  return met.some(({ isRewritten }) => isRewritten || !takesLaterLogs);
}
