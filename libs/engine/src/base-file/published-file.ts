import { joinPath } from '@laketender/storage/storage';
import { BLOOM_FOOTER_KEYS } from '@laketender/table-format/bloom/bloom-filter';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { RowSummary } from './checksum.ts';
import type { WrittenFile } from './write-base-file.ts';

/** What a commit needs to know of a new base file. */
export interface PublishedFile extends RowSummary {
  file: NewBaseFile;
  stat: WriteStat;
}

export function publishedFile(
  table: HudiTable,
  place: Pick<NewBaseFile, 'partition' | 'fileId' | 'fileName'>,
  written: WrittenFile,
  furtherStats: WriteStat,
): PublishedFile {
  const { rows, checksum, size, columns } = written;
  return {
    rows,
    checksum,
    file: { ...place, size, columns, bloomFilter: bloomFilterOf(table, written.footer) },
    stat: {
      fileId: place.fileId,
      partitionPath: place.partition,
      path: joinPath(place.partition, place.fileName),
      numWrites: rows,
      numInserts: written.inserts,
      numUpdateWrites: written.updates,
      totalWriteBytes: size,
      fileSizeInBytes: size,
      ...furtherStats,
    },
  };
}

export function byPartition<T, V>(
  items: T[],
  partitionOf: (item: T) => string,
  valueOf: (item: T) => V,
): Record<string, V[]> {
  const lists = new Map<string, V[]>(items.map((item) => [partitionOf(item), []]));
  for (const item of items) lists.get(partitionOf(item))?.push(valueOf(item));
  return Object.fromEntries(lists);
}

/**
 * A bloom filter is large, so it is kept until the commit only if the metadata table indexes bloom filters.
 */
export function bloomFilterOf(
  { config }: HudiTable,
  footer: WrittenFile['footer'],
): NewBaseFile['bloomFilter'] {
  const serialized = footer[BLOOM_FOOTER_KEYS.filter];
  const type = footer[BLOOM_FOOTER_KEYS.type];
  return serialized && type && config.metadataPartitions.includes('bloom_filters')
    ? { type, serialized }
    : null;
}
