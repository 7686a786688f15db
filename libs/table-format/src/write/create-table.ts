import { RefusedError } from '@laketender/common/errors';
import { featuresOf } from '@laketender/contracts/table-features';
import { joinPath, type Storage, type WritableStorage } from '@laketender/storage/storage';
import { logFileName } from '../file-group/file-name.ts';
import { markPartition } from '../file-group/partitions.ts';
import { writeHFile } from '../hfile/write.ts';
import { encodeDeletes } from '../log/delete-block.ts';
import { encodeLogBlock } from '../log/log-block.ts';
import { ALL_PARTITIONS_KEY } from '../metadata-table/keys.ts';
import { METADATA_FOLDER } from '../metadata-table/metadata-table.ts';
import { RECORD_TYPE, recordEncoder, recordSchemaOf } from '../metadata-table/record.ts';
import { formatJavaProperties } from '../properties/java-properties.ts';
import { BACKUP_PROPERTIES, configOf, PROPERTIES, type TableConfig } from '../properties/table-config.ts';
import { dataProperties, metadataProperties, type TableDesign } from '../properties/table-properties.ts';
import { columnNameOf } from '../record/column-types.ts';
import { encodeCommitMetadata, type WriteStat } from '../timeline/commit-metadata.ts';
import { instantTimeOf } from '../timeline/instant-time.ts';
import { timelineLayoutOf } from '../timeline/layout.ts';
import type { LockingOptions } from '../transaction/context.ts';
import { withLockedStorage } from '../transaction/locked-storage.ts';
import {
  INDEX_DECLARATION,
  writeIndexOf,
  type IndexDeclaration,
  type WriteIndex,
} from './index-declaration.ts';

export type { TableDesign };
export type NewTable = TableDesign & IndexDeclaration;

/** Hudi's minimum number of file groups for a record index. */
const RECORD_INDEX_GROUPS = 10;
const FILE_ID_PREFIXES: Record<string, string> = { files: 'files', record_index: 'record-index' };

export async function isTable(storage: Storage): Promise<boolean> {
  return (await storage.stat(PROPERTIES)) !== null || (await storage.stat(BACKUP_PROPERTIES)) !== null;
}

/**
 * Returns the configuration and index that a new table will have. Any design that can be refused before
 * creation is refused here.
 */
export async function planTable(
  storage: Storage,
  table: NewTable,
): Promise<{ config: TableConfig; index: WriteIndex }> {
  const design = designOf(table);
  const index = writeIndexOf({
    ...table,
    index: table.index ?? 'BLOOM',
    bucketFields: table.bucketFields?.map(fieldPathOf),
  });
  if (index.lookup === 'bucket' && index.buckets === undefined)
    throw new RefusedError('A new table with the index BUCKET needs its number of buckets.');
  if (index.bucketFields?.some((field) => !design.key.includes(field)))
    throw new RefusedError(`Buckets go by fields of the key, which has ${design.key.join(', ')}.`);
  await checkVacant(storage);
  const indexes = index.lookup === 'record-index' ? ['files', 'record_index'] : ['files'];
  return { config: configOf(dataProperties(design, indexes), storage.describe(PROPERTIES)), index };
}

/**
 * Creates an empty table unless one exists, and returns whether it did. The properties are written last, so a
 * half-finished folder is not a table.
 */
export async function createTable(
  storage: WritableStorage,
  table: NewTable,
  options: LockingOptions,
): Promise<boolean> {
  if (await isTable(storage)) return false;
  const { config, index } = await planTable(storage, table);
  return withLockedStorage(storage, options, 'the creation of the table', async (locked) => {
    if (await isTable(storage)) return false;
    await locked.storage.deleteFolder(METADATA_FOLDER);
    await createMetadataTable(
      locked.storage.within(METADATA_FOLDER),
      designOf(table),
      config.metadataPartitions,
    );
    const { index: type, buckets, bucketFields } = index;
    await locked.storage.write(
      INDEX_DECLARATION,
      Buffer.from(JSON.stringify({ index: type, buckets, bucketFields })),
    );
    await storage.makeFolder(timelineLayoutOf(config).folder);
    await locked.verify();
    return locked.storage.create(PROPERTIES, formatJavaProperties(config.properties));
  });
}

/** Converts a user's name for a column, or for a field inside one, to the table's spelling. */
export function fieldPathOf(name: string): string {
  return name.split('.').map(columnNameOf).join('.');
}

function designOf(table: NewTable): TableDesign {
  const { name, key, partitionBy, ordering } = table;
  return {
    ...table,
    name: columnNameOf(name),
    key: key.map(fieldPathOf),
    partitionBy: partitionBy.map(fieldPathOf),
    ordering: ordering && fieldPathOf(ordering),
  };
}

/**
 * Refuses a location that is not empty. A table that has only lost its properties must not be taken for an
 * empty folder.
 */
async function checkVacant(storage: Storage): Promise<void> {
  if ((await storage.stat(''))?.isFolder === false)
    throw new RefusedError(`${storage.location} is a file, and not a folder.`);
  const instants = [
    ...(await storage.listNames('.hoodie')),
    ...(await storage.listNames('.hoodie/timeline')),
  ];
  const found =
    (await storage.listNames('')).find((name) => name !== '.hoodie') ??
    instants.find((name) => /^\d/.test(name));
  if (found === undefined || (await isTable(storage))) return;
  throw new RefusedError(
    `${storage.location} is not a Hudi table, and holds ${JSON.stringify(found)}. A table is only created in an empty folder.`,
  );
}

/**
 * Initializes the metadata table as Hudi does: each partition has a delta commit with a synthetic time, and
 * each file group an empty log.
 */
async function createMetadataTable(
  storage: WritableStorage,
  design: TableDesign,
  partitions: string[],
): Promise<void> {
  const properties = metadataProperties(design);
  const layout = timelineLayoutOf(configOf(properties, storage.describe(PROPERTIES)));
  const schema = recordSchemaOf(design.version);
  const { firstInitialInstant } = featuresOf(design.version).metadataTable;
  await storage.write(PROPERTIES, formatJavaProperties(properties));
  for (const [position, partition] of partitions.entries()) {
    const time = String(position + firstInitialInstant).padStart(17, '0');
    const fileIdOf = (group: number): string =>
      `${FILE_ID_PREFIXES[partition]}-${String(group).padStart(4, '0')}-0`;
    await markPartition(storage, partition, time);
    for (let group = 0; group < (partition === 'files' ? 1 : RECORD_INDEX_GROUPS); group++) {
      const block = encodeLogBlock('delete', { instant: time }, encodeDeletes([], partition));
      await storage.write(joinPath(partition, logFileName(fileIdOf(group), time, 1, '0-0-0')), block);
    }
    const partitionToWriteStats: Record<string, WriteStat[]> =
      partition === 'files' ? { files: [await writeEmptyListing(storage, design, fileIdOf(0), time)] } : {};
    for (const state of ['requested', 'inflight'] as const)
      await storage.write(layout.pendingPath(time, 'deltacommit', state), Buffer.alloc(0));
    const commit = {
      partitionToWriteStats,
      compacted: false,
      extraMetadata: { schema },
      operationType: 'BULK_INSERT',
    };
    const completed = layout.completedPath(
      time,
      'deltacommit',
      instantTimeOf(Math.min(Date.now(), storage.now()) - 1000),
    );
    await storage.write(completed, encodeCommitMetadata(commit, layout));
  }
}

async function writeEmptyListing(
  storage: WritableStorage,
  { version }: TableDesign,
  fileId: string,
  time: string,
): Promise<WriteStat> {
  const record = { key: ALL_PARTITIONS_KEY, type: RECORD_TYPE.partitionList, filesystemMetadata: {} };
  const entry = { key: Buffer.from(record.key), value: recordEncoder(version)(record) };
  const bytes = writeHFile([entry], new Map([['schema', Buffer.from(recordSchemaOf(version))]]));
  const path = joinPath('files', `${fileId}_0-0-0_${time}.hfile`);
  await storage.write(path, bytes);
  const sizes = { totalWriteBytes: bytes.length, fileSizeInBytes: bytes.length };
  return { fileId, path, partitionPath: 'files', prevCommit: 'null', numWrites: 1, numInserts: 1, ...sizes };
}
