import { joinPath, type Storage, type StorageEntry, type WritableStorage } from '@laketender/storage/storage';

export interface PartitionListing {
  /** Relative to the table; empty if the table is not partitioned. */
  partition: string;
  files: StorageEntry[];
}

/** Writes the `.hoodie_partition_metadata` file that makes a folder a partition, unless it already exists. */
export async function markPartition(
  storage: WritableStorage,
  partition: string,
  time: string,
): Promise<void> {
  const depth = partition === '' ? 0 : partition.split('/').length;
  const content = Buffer.from(`commitTime=${time}\npartitionDepth=${depth}\n`);
  await storage.create(joinPath(partition, '.hoodie_partition_metadata'), content);
}

/** Finds the table's partitions by walking its folders. */
export async function listPartitions(storage: Storage, folder = ''): Promise<PartitionListing[]> {
  const { listing, subfolders } = await listFolder(storage, folder);
  const found = listing ? [listing] : [];
  for (const subfolder of subfolders) found.push(...(await listPartitions(storage, subfolder)));
  return found;
}

/**
 * Lists one folder and names its subfolders. A partition is a folder with a `.hoodie_partition_metadata`
 * file.
 */
export async function listFolder(
  storage: Storage,
  folder: string,
): Promise<{ listing: PartitionListing | null; subfolders: string[] }> {
  const entries = await storage.list(folder);
  const files = entries.filter((entry) => !entry.isFolder);
  const names = entries.filter((entry) => entry.isFolder).map((entry) => entry.name);
  // A table that someone put inside this one is not part of it.
  if (folder !== '' && names.includes('.hoodie')) return { listing: null, subfolders: [] };
  const isPartition = files.some(({ name }) => name.startsWith('.hoodie_partition_metadata'));
  return {
    listing: isPartition ? { partition: folder, files } : null,
    subfolders: names
      .filter((name) => name !== '.hoodie')
      .sort()
      .map((name) => joinPath(folder, name)),
  };
}
