import type { Inventory } from '@laketender/table-format/file-system-view/inventory';
import { BOUNDARY_KEY } from '@laketender/table-format/instants/clean-metadata';
import { SAVEPOINTS_KEY, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { completedActionOf } from '@laketender/table-format/timeline/instant';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import { savepointedSlices, type ObsoleteSlice } from './obsolete-slices.ts';
import { boundaryOf, type Retention } from './retention.ts';

/** What one clean instant deletes. */
export interface Batch {
  slices: ObsoleteSlice[];
  droppedPartitions: string[];
  /** When the first slice of the next batch was superseded. Null for the last batch. */
  resumesAt: string | null;
}

/** The inputs from which the batches of one run are planned. */
export interface BatchCriteria {
  inventory: Inventory;
  retention: Retention;
  /** The `earliestCommitToRetain` of the table's last clean. */
  lastBoundary: string;
}

/**
 * Groups slices into batches. A slice is never split, so one with more than `maxFiles` files is a batch of
 * its own.
 */
export function batchesOf(slices: ObsoleteSlice[], emptied: string[], maxFiles: number): Batch[] {
  const batches: Batch[] = [];
  let files = 0;
  for (const slice of slices) {
    const last = batches.at(-1);
    files += slice.files.length;
    if (last && files <= maxFiles) last.slices.push(slice);
    else {
      if (last) last.resumesAt = slice.supersededAt;
      batches.push({ slices: [slice], droppedPartitions: [], resumesAt: null });
      files = slice.files.length;
    }
  }
  if (emptied.length === 0) return batches;
  // An emptied partition's folder is deleted in the same batch as its last file.
  const empty: Batch = { slices: [], droppedPartitions: [], resumesAt: null };
  const lastOf = new Map(batches.flatMap((batch) => batch.slices.map(({ partition }) => [partition, batch])));
  for (const partition of emptied)
    (lastOf.get(partition) ?? batches[0] ?? empty).droppedPartitions.push(partition);
  return batches.length > 0 ? batches : [empty];
}

/**
 * Returns the `earliestCommitToRetain` of a batch. Slices are deleted in the order in which they were
 * superseded. So for all but the last batch, `resumesAt` fits both of the meanings that Hudi gives the field:
 * every slice superseded before that time is gone, and the snapshot at that time is complete. The result is
 * never before the last clean's boundary, or Hudi would allow time travel to snapshots that lack files.
 */
export function boundaryOfBatch(
  { inventory, retention, lastBoundary }: BatchCriteria,
  { resumesAt }: Batch,
): string {
  const { before } = boundaryOf(inventory.table.timeline, retention);
  if (retention.policy === 'KEEP_LATEST_FILE_VERSIONS' || typeof before === 'string') return '';
  const boundary = resumesAt ?? before.time;
  return boundary > lastBoundary ? boundary : lastBoundary;
}

/**
 * Builds a batch's clean plan. `fresh` is the table under the lock, and can have writes that the inventory
 * lacks.
 */
export function planOf(criteria: BatchCriteria, batch: Batch, fresh: HudiTable): CleanPlan {
  const { inventory, retention } = criteria;
  const { timeline } = inventory.table;
  const files = new Map(batch.droppedPartitions.map((partition): [string, string[]] => [partition, []]));
  for (const slice of batch.slices) {
    const names = files.get(slice.partition) ?? [];
    files.set(slice.partition, names);
    for (const { name } of slice.files) names.push(name);
  }
  const boundary = boundaryOfBatch(criteria, batch);
  const [time] = [boundary, batch.resumesAt, ...uncleanedReplacements(criteria, fresh)]
    .filter((each) => each)
    .sort();
  const savepoints = inventory.savepoints.map((savepoint) => savepoint.time).join(',');
  return {
    policy: retention.policy,
    earliestToRetain: time
      ? { time, action: completedActionOf(fresh.timeline.writeAt(time)?.action ?? 'commit') }
      : null,
    // While batches remain, Hudi's cleaner must not wait for another write.
    lastCompletedWrite: batch.resumesAt === null ? (timeline.completedWrites.at(-1)?.time ?? '') : '',
    files,
    // Left empty: if Hudi ran the plan, it would delete these folders along with any files written since.
    droppedPartitions: [],
    extraMetadata: {
      [PLANNER_KEY]: 'laketender',
      [BOUNDARY_KEY]: boundary,
      ...(savepoints && { [SAVEPOINTS_KEY]: savepoints }),
    },
  };
}

/**
 * Returns the times of the `replacecommit`s whose replaced file groups may outlast this clean. Once such a
 * commit is archived, any remaining file of those groups counts as live again.
 */
function uncleanedReplacements({ inventory, retention }: BatchCriteria, fresh: HudiTable): string[] {
  const { timeline } = inventory.table;
  const { before } = boundaryOf(timeline, retention);
  const savepointed = savepointedSlices(inventory);
  const spared = inventory.groups.flatMap(({ replacedBy, slices, compactingFrom }) =>
    replacedBy && (compactingFrom !== null || slices.some((slice) => savepointed.has(slice)))
      ? replacedBy.time
      : [],
  );
  const isPassed = (time: string): boolean =>
    timeline.writeAt(time)?.state === 'completed' &&
    (before === 'all' || (before !== 'none' && time < before.time));
  const ahead = fresh.timeline.instants.filter(
    ({ action, time }) => completedActionOf(action) === 'replacecommit' && !isPassed(time),
  );
  return [...spared, ...ahead.map(({ time }) => time)];
}
