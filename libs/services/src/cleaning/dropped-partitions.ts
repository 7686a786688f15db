import { joinPath } from '@laketender/storage/storage';
import type { Inventory } from '@laketender/table-format/file-system-view/inventory';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import { reloadTable } from '@laketender/table-format/table/hudi-table';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';

export function isPartitionMarker(name: string): boolean {
  return name.startsWith('.hoodie_partition_metadata');
}

/**
 * Returns the partitions, other than those in `toDelete`, that hold no file once the paths in `toDelete` are
 * deleted. Returns none while a write is pending.
 */
export async function emptiedPartitions(
  { table, listings }: Inventory,
  toDelete: ReadonlySet<string>,
): Promise<string[]> {
  if (table.timeline.pendingWrites.length > 0) return [];
  const emptied = listings
    .filter(({ partition, files }) => {
      const isLeft = (name: string): boolean =>
        !isBookkeeping(name) && !toDelete.has(joinPath(partition, name));
      return partition !== '' && !toDelete.has(partition) && !files.some(({ name }) => isLeft(name));
    })
    .map(({ partition }) => partition);
  if (emptied.length === 0) return [];
  // A partition that the metadata table does not list was added empty, and is waiting for its first rows.
  const metadata = await openMetadataTable(table);
  const listed = metadata && (await readFileListing(metadata));
  const found: string[] = [];
  for (const partition of emptied.filter((each) => listed?.has(each) ?? true)) {
    if (!(await table.storage.list(partition)).some(({ isFolder }) => isFolder)) found.push(partition);
  }
  return found;
}

/** Removes the given partitions that are empty, and returns them. Never deletes a folder recursively. */
export async function dropEmptyPartitions(hold: LockedTable, partitions: string[]): Promise<string[]> {
  const { table, storage } = hold;
  if (table.timeline.pendingWrites.length > 0) return [];
  const dropped: string[] = [];
  const removed = new Map<string, Buffer>();
  for (const partition of partitions.filter((each) => each !== '')) {
    const names = await storage.listNames(partition);
    if (!names.every(isBookkeeping)) continue;
    dropped.push(partition);
    for (const name of names.filter(isPartitionMarker)) {
      removed.set(joinPath(partition, name), await storage.read(joinPath(partition, name)));
    }
    await hold.verify();
    for (const name of names) await storage.delete(joinPath(partition, name));
  }
  if (dropped.length === 0) return [];

  // Writers of table version 6 start without the lock, and a writer that has seen a partition's marker file
  // does not write it again.
  if ((await reloadTable(table)).timeline.pendingWrites.length > 0) {
    for (const [path, bytes] of removed) await storage.create(path, bytes);
    return [];
  }
  for (const partition of dropped) await storage.deleteFolderIfEmpty(partition);
  return dropped;
}

/** Hadoop keeps a checksum file beside each file on a local disk. */
function isBookkeeping(name: string): boolean {
  return isPartitionMarker(name) || /^\..*\.crc$/.test(name);
}
