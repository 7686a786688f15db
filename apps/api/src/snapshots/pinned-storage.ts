import type { SnapshotStorage } from '@laketender/contracts/snapshots';
import { savepointedSlices } from '@laketender/services/cleaning/obsolete-slices';
import { latestSliceOf } from '@laketender/table-format/file-group/file-slice';
import { filesOfSlice, takeInventory } from '@laketender/table-format/file-system-view/inventory';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';

/**
 * Returns the storage that these savepoints retain, and the instants that they hold back from archival.
 * Another savepoint may keep the same files.
 */
export async function pinnedStorageOf(table: HudiTable, times: string[]): Promise<SnapshotStorage> {
  const inventory = await takeInventory(table);
  const own = inventory.savepoints.filter(({ time }) => times.includes(time));
  const kept = savepointedSlices({ ...inventory, savepoints: own });
  const totals = { files: 0, bytes: 0, supersededBytes: 0 };
  for (const group of inventory.groups) {
    const latest = group.replacedBy ? null : latestSliceOf(group);
    for (const slice of group.slices.filter((each) => kept.has(each))) {
      const files = filesOfSlice(slice);
      const bytes = files.reduce((sum, { size }) => sum + size, 0);
      totals.files += files.length;
      totals.bytes += bytes;
      if (!latest || slice.baseInstant < latest.baseInstant) totals.supersededBytes += bytes;
    }
  }
  const oldest = own[0]?.time;
  const behind = table.timeline.instants.filter(
    ({ time, action }) => action !== 'savepoint' && oldest !== undefined && time >= oldest,
  );
  return {
    ...totals,
    missingSavepoints: times.filter((time) => !own.some((savepoint) => savepoint.time === time)),
    blocksArchival: oldest !== undefined && oldest === inventory.savepoints[0]?.time,
    instantsBehind: behind.length,
  };
}
