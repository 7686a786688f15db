import { LaketenderError } from '@laketender/common/errors';
import { writeInOrder } from '@laketender/storage/batches';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import type { FileGroup } from '../file-group/file-slice.ts';
import { markerFolderOf } from '../file-group/markers.ts';
import { writeHFile } from '../hfile/write.ts';
import { encodeDeletes } from '../log/delete-block.ts';
import { encodeLogBlock } from '../log/log-block.ts';
import { encodeCommitMetadata, type WriteStat } from '../timeline/commit-metadata.ts';
import { fileGroupIndex } from './keys.ts';
import { logPlacementOf } from './log-placement.ts';
import { fileGroupsOf, METADATA_FOLDER, type MetadataTable } from './metadata-table.ts';
import { recordEncoder, recordSchemaOf, type MetadataRecord } from './record.ts';

const ACTION = 'deltacommit';

/** What a data instant changes in one partition of the metadata table. Deletes apply first. */
export interface PartitionChanges {
  deletedKeys?: string[];
  records?: MetadataRecord[];
  /** Log blocks made beforehand, by file id, for changes that are too many to encode under the lock. */
  blocks?: Map<string, Buffer[]>;
}

export type MetadataChanges = Map<string, PartitionChanges>;

/** A delta commit of the metadata table, in memory. It has the time of the data instant that it describes. */
export interface StagedDeltaCommit {
  metadata: MetadataTable;
  time: string;
  logs: { partition: string; path: string; bytes: Buffer; stat: WriteStat }[];
}

export async function stageDeltaCommit(
  metadata: MetadataTable,
  time: string,
  changes: MetadataChanges,
): Promise<StagedDeltaCommit> {
  if (metadata.timeline.writeAt(time)) {
    throw new LaketenderError(`${metadata.storage.location} already has an instant ${time}.`);
  }
  const logs: StagedDeltaCommit['logs'] = [];
  for (const [partition, { deletedKeys = [], records = [], blocks }] of changes) {
    if (deletedKeys.length + records.length + (blocks?.size ?? 0) === 0) continue;
    const groups = await fileGroupsOf(metadata, partition);
    if ([...(blocks?.keys() ?? [])].some((fileId) => !groups.some((group) => group.fileId === fileId))) {
      throw new LaketenderError(
        `${metadata.storage.describe(partition)} was rebuilt while we worked. Try again.`,
      );
    }
    for (const [position, group] of groups.entries()) {
      const isOwn = (key: string): boolean => fileGroupIndex(key, groups.length) === position;
      const own = {
        deletedKeys: deletedKeys.filter(isOwn),
        records: records.filter(({ key }) => isOwn(key)),
      };
      const all = [...encodeBlocks(metadata, partition, time, own), ...(blocks?.get(group.fileId) ?? [])];
      const count = own.deletedKeys.length + own.records.length;
      if (all.length > 0) logs.push(await stageLog(metadata, time, group, Buffer.concat(all), count));
    }
  }
  return { metadata, time, logs };
}

/** The log blocks for changes that all belong to one file group. */
export function encodeBlocks(
  { config }: MetadataTable,
  partition: string,
  time: string,
  { deletedKeys = [], records = [] }: PartitionChanges,
): Buffer[] {
  const header = { instant: time, schema: recordSchemaOf(config.version) };
  const blocks: Buffer[] = [];
  if (deletedKeys.length > 0)
    blocks.push(encodeLogBlock('delete', header, encodeDeletes(deletedKeys, partition)));
  if (records.length > 0) {
    const encode = recordEncoder(config.version);
    const entries = records.map((record) => ({ key: Buffer.from(record.key), value: encode(record) }));
    const content = writeHFile(entries, new Map([['schema', Buffer.from(header.schema)]]));
    blocks.push(encodeLogBlock('hfile', header, content));
  }
  return blocks;
}

/**
 * Writes a staged delta commit. `table` is the data table's storage. The caller holds the lock, and completes
 * the data instant next.
 */
export async function writeDeltaCommit(
  { metadata, time, logs }: StagedDeltaCommit,
  completionTime: string,
  table: WritableStorage,
): Promise<void> {
  const storage = table.within(METADATA_FOLDER);
  const { layout } = metadata.timeline;
  const partitionToWriteStats: Record<string, WriteStat[]> = {};
  for (const { partition, stat } of logs) (partitionToWriteStats[partition] ??= []).push(stat);
  const extraMetadata = { schema: recordSchemaOf(metadata.config.version) };
  const commit = encodeCommitMetadata(
    { partitionToWriteStats, compacted: false, extraMetadata, operationType: 'UPSERT_PREPPED' },
    layout,
  );

  await writeInOrder(storage, [
    { path: layout.pendingPath(time, ACTION, 'requested'), bytes: Buffer.alloc(0) },
    // Hudi rolls back a metadata table without markers. On table version 6 it uses the file groups that the
    // inflight file names.
    { path: layout.pendingPath(time, ACTION, 'inflight'), bytes: commit },
    ...logs.map(({ path, bytes }) => ({ path, bytes })),
    { path: layout.completedPath(time, ACTION, completionTime), bytes: commit },
  ]);
}

/**
 * Undoes the delta commit of a data instant that never completed, however far it got. The requested file is
 * deleted last, so an interrupted undo is found and repeated. The caller holds the lock.
 */
export async function eraseDeltaCommit(
  metadata: MetadataTable,
  time: string,
  table: WritableStorage,
): Promise<void> {
  const instant = metadata.timeline.writeAt(time);
  // Hudi 1.2 goes on writing the logs of a delta commit that a rollback has removed, and only their markers
  // show it.
  if (!instant && (await metadata.storage.listNames(markerFolderOf(time))).length === 0) return;
  const storage = table.within(METADATA_FOLDER);
  if (instant?.state === 'completed') await storage.delete(metadata.timeline.pathOf(instant));
  for (const partition of metadata.data.config.metadataPartitions) {
    await logPlacementOf(metadata).cancel(partition, time, storage);
  }
  await storage.deleteFolder(markerFolderOf(time));
  if (!instant) return;
  await storage.delete(metadata.timeline.pathOf(instant, 'inflight'));
  await storage.delete(metadata.timeline.pathOf(instant, 'requested'));
}

async function stageLog(
  metadata: MetadataTable,
  time: string,
  group: FileGroup,
  bytes: Buffer,
  count: number,
): Promise<StagedDeltaCommit['logs'][number]> {
  const { partition, fileId } = group;
  const { name, version } = await logPlacementOf(metadata).place(group, time);
  const path = joinPath(partition, name);
  const slice = group.slices.at(-1);
  const stat: WriteStat = {
    fileId,
    path,
    partitionPath: partition,
    prevCommit: slice?.baseInstant ?? null,
    baseFile: slice?.baseFile?.name ?? '',
    logFiles: [name],
    logVersion: version,
    logOffset: 0,
    numWrites: count,
    numUpdateWrites: count,
    totalWriteBytes: bytes.length,
    fileSizeInBytes: bytes.length,
  };
  return { partition, path, bytes, stat };
}
