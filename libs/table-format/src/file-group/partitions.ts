import { joinPath, type Storage, type StorageEntry } from '../storage/storage.ts';

export interface PartitionListing {
  /** Relative to the table; empty if the table is not partitioned. */
  partition: string;
  files: StorageEntry[];
}

/** Walks the table's folders. A partition is a folder with a `.hoodie_partition_metadata` file. */
export async function listPartitions(storage: Storage, folder = ''): Promise<PartitionListing[]> {
  const entries = await storage.list(folder);
  const files = entries.filter((entry) => !entry.isFolder);
  const found = files.some(({ name }) => name.startsWith('.hoodie_partition_metadata'))
    ? [{ partition: folder, files }]
    : [];
  const folders = entries.filter((entry) => entry.isFolder).map((entry) => entry.name);
  // A table that someone put inside this one is not part of it.
  if (folder !== '' && folders.includes('.hoodie')) return [];
  for (const name of folders.sort()) {
    if (name !== '.hoodie') found.push(...(await listPartitions(storage, joinPath(folder, name))));
  }
  return found;
}
