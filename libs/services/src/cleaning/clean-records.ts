import { META_FIELDS, columnNamesOf } from '@laketender/table-format/avro/table-schema';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import type { CleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import type { MetadataChanges } from '@laketender/table-format/metadata-table/delta-commit';
import { ALL_PARTITIONS_KEY, indexKeys, partitionKey } from '@laketender/table-format/metadata-table/keys';
import type { MaintainedIndexes } from '@laketender/table-format/metadata-table/maintained-indexes';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { mergeLists } from '@laketender/table-format/metadata-table/read-indexes';
import { RECORD_TYPE, type MetadataRecord } from '@laketender/table-format/metadata-table/record';
import { readHistories } from '@laketender/table-format/metadata-table/record-history';

/** Returns the changes that a clean must write to the metadata table, or null if there are none. */
export async function changesForClean(
  indexes: MaintainedIndexes,
  { partitions }: CleanMetadata,
): Promise<MetadataChanges | null> {
  const records = await tombstonesFor(indexes.metadata, partitions);
  if (records.length === 0) return null;
  const keys = await indexKeys();
  const changes: MetadataChanges = new Map([['files', { records }]]);
  // Statistics and bloom filters of files that are gone do no harm.
  if (!indexes.metadata.config.features.metadataTable.takesDeleteBlocks) return changes;
  const remove = (
    index: string,
    keysOf: (cleaned: CleanMetadata['partitions'][number]) => string[],
  ): void => {
    if (indexes.metadata.data.config.metadataPartitions.includes(index))
      changes.set(index, { deletedKeys: partitions.flatMap(keysOf) });
  };
  const columns = await indexedColumns(indexes);
  remove('column_stats', ({ partition, files }) =>
    files.flatMap((name) => columns.map((column) => keys.columnStats(column, partition, name))),
  );
  remove('partition_stats', ({ partition, isDropped }) =>
    isDropped ? columns.map((column) => keys.partitionStats(column, partition)) : [],
  );
  remove('bloom_filters', ({ partition, files }) =>
    files.filter(parseBaseFileName).map((name) => keys.bloomFilter(partition, name)),
  );
  for (const { partition: index, column, type } of indexes.expressions) {
    remove(index, ({ partition, files }) =>
      files.map((name) =>
        type === 'column_stats'
          ? keys.columnStats(column, partition, name)
          : keys.bloomFilter(partition, name),
      ),
    );
  }
  return changes;
}

/** Returns a path that the metadata table still lists though the clean has deleted it, if there is one. */
export async function stillListed(
  metadata: MetadataTable,
  { partitions }: CleanMetadata,
): Promise<string | undefined> {
  const [record] = await tombstonesFor(metadata, partitions);
  return record && `${record.key}/${Object.keys(record.filesystemMetadata ?? {})[0]}`;
}

/** Returns the names that the `files` index lists under each of these keys. */
async function listedNames(metadata: MetadataTable, keys: string[]): Promise<Map<string, Set<string>>> {
  const wanted = new Set(keys);
  const listed = new Map<string, Set<string>>();
  for await (const { key, records } of readHistories(metadata, 'files', (each) => wanted.has(each))) {
    listed.set(key, new Set(mergeLists(records).keys()));
  }
  return listed;
}

/**
 * Makes tombstones only for names that the metadata table lists. Hudi carries any other tombstone for ever,
 * and can fail on it.
 */
async function tombstonesFor(
  metadata: MetadataTable,
  partitions: CleanMetadata['partitions'],
): Promise<MetadataRecord[]> {
  const keys = partitions.map(({ partition }) => partitionKey(partition));
  const listed = await listedNames(metadata, [ALL_PARTITIONS_KEY, ...keys]);
  const record = (key: string, type: number, names: string[]): MetadataRecord[] => {
    const known = names.filter((name) => listed.get(key)?.has(name));
    const filesystemMetadata = Object.fromEntries(known.map((name) => [name, { size: 0n, isDeleted: true }]));
    return known.length === 0 ? [] : [{ key, type, filesystemMetadata }];
  };
  const dropped = partitions.filter(({ isDropped }) => isDropped).map(({ partition }) => partition);
  return [
    ...record(ALL_PARTITIONS_KEY, RECORD_TYPE.partitionList, dropped),
    ...partitions.flatMap(({ partition, files, isDropped }) => {
      const key = partitionKey(partition);
      return record(key, RECORD_TYPE.fileList, isDropped ? [...(listed.get(key) ?? [])] : files);
    }),
  ];
}

/**
 * Returns the columns that may have column stats. If the table declares no such columns, any top-level column
 * can be indexed. Deleting an absent key does no harm.
 */
async function indexedColumns({ metadata, stats }: MaintainedIndexes): Promise<string[]> {
  const { config, timeline, storage } = metadata.data;
  if (!config.metadataPartitions.includes('column_stats')) return [];
  const columns = new Set<string>([...META_FIELDS, ...(stats.columns ?? [])]);
  const seen = new Set<string>();
  for (const instant of stats.columns ? [] : timeline.completedWrites) {
    const { schema } = (await timeline.commitMetadata(instant)).extraMetadata;
    if (!schema?.startsWith('{') || seen.has(schema)) continue;
    seen.add(schema);
    for (const name of columnNamesOf(schema, storage.describe(timeline.pathOf(instant)))) columns.add(name);
  }
  return [...columns];
}
