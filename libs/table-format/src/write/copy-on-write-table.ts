import { crc32 } from 'node:zlib';
import type { WritableStorage } from '@laketender/storage/storage';
import { markPartition } from '../file-group/partitions.ts';
import { formatJavaProperties } from '../properties/java-properties.ts';
import { PROPERTIES, type TableConfig } from '../properties/table-config.ts';
import { ARCHIVE_FOLDERS } from '../properties/table-properties.ts';
import { encodeCommitMetadata, type WriteStat } from '../timeline/commit-metadata.ts';
import { timelineLayoutOf } from '../timeline/layout.ts';

/**
 * The properties that are not copied, since they describe the other table's files and indexes, not its rows.
 */
const NOT_INHERITED =
  /^hoodie\.(table\.(metadata|index|cdc|create)|database|timeline\.(path|history)|archivelog)\b/;

export interface FirstCommit {
  /** The commit's instant time, in UTC. */
  time: string;
  /** The Avro schema, without the meta fields. */
  schema: string;
  partitionToWriteStats: Record<string, WriteStat[]>;
}

/**
 * Creates a copy-on-write table from base files that are already in place, with the version, keys and
 * partitioning of the table `like`. The properties are written last, so a half-finished folder is not a
 * table.
 */
export async function createCopyOnWriteTable(
  storage: WritableStorage,
  name: string,
  like: TableConfig,
  { time, schema, partitionToWriteStats }: FirstCommit,
): Promise<void> {
  const properties = new Map([
    ...[...like.properties].filter(([key]) => !NOT_INHERITED.test(key)),
    ['hoodie.table.name', name],
    ['hoodie.table.checksum', String(crc32(`.${name}`))],
    ['hoodie.table.type', 'COPY_ON_WRITE'],
    ['hoodie.table.timeline.timezone', 'UTC'],
    ['hoodie.archivelog.folder', ARCHIVE_FOLDERS[like.features.timeline.archiveFormat]],
  ]);
  for (const partition of Object.keys(partitionToWriteStats)) {
    await markPartition(storage, partition, time);
  }
  const layout = timelineLayoutOf({ ...like, properties });
  for (const state of ['requested', 'inflight'] as const)
    await storage.write(layout.pendingPath(time, 'commit', state), Buffer.alloc(0));
  const commit = {
    partitionToWriteStats,
    compacted: false,
    extraMetadata: { schema },
    operationType: 'BULK_INSERT',
  };
  await storage.write(layout.completedPath(time, 'commit', time), encodeCommitMetadata(commit, layout));
  await storage.write(PROPERTIES, formatJavaProperties(properties));
}
