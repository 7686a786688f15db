import { groupBy } from '@laketender/common/group-by';
import type { CancelledSlice } from '../instants/rollback-files.ts';
import { stageDeltaCommit, writeDeltaCommit } from '../metadata-table/delta-commit.ts';
import { ALL_PARTITIONS_KEY, partitionKey, partitionOfKey } from '../metadata-table/keys.ts';
import { openMetadataTable, type MetadataTable } from '../metadata-table/metadata-table.ts';
import { mergeLists } from '../metadata-table/read-indexes.ts';
import { RECORD_TYPE } from '../metadata-table/record.ts';
import { readHistories } from '../metadata-table/record-history.ts';
import { reloadTable } from '../table/hudi-table.ts';
import type { LockedTable } from '../transaction/locked-table.ts';
import { eraseFromMetadata } from './undo.ts';

/** A change to the metadata table's `files` partition. A size of null removes the file from the listing. */
export interface ListingChange {
  partition: string;
  name: string;
  size: number | null;
}

/**
 * Corrects the metadata table's file listing with the delta commit `time`, which takes effect once the data
 * table's instant of that time completes. It adds the logs of `slices`, since writers number their next log
 * after the last listed one, and cleaners delete only listed files. It removes the files that are gone from
 * `partitions`, by default from all partitions.
 */
export async function correctListing(
  locked: LockedTable,
  time: string,
  slices: CancelledSlice[],
  partitions?: Set<string>,
): Promise<void> {
  await eraseFromMetadata(locked, time);
  const metadata = await openMetadataTable(await reloadTable(locked.table));
  if (!metadata) return;
  const changes = [
    ...(await listedButGone(metadata, partitions)),
    ...slices.flatMap(({ partition, logs }) => logs.map(({ name, size }) => ({ partition, name, size }))),
  ];
  // Hudi 0.15 needs the delta commit even if it is empty, since its reader stops at a cancelled block that is
  // newer than the newest instant.
  if (changes.length === 0 && !metadata.config.features.metadataTable.stopsAtNewerBlocks) return;
  const records = [...groupBy(changes, ({ partition }) => partition)].map(([partition, files]) => ({
    key: partitionKey(partition),
    type: RECORD_TYPE.fileList,
    filesystemMetadata: Object.fromEntries(
      files.map(({ name, size }) => [name, { size: BigInt(size ?? 0), isDeleted: size === null }]),
    ),
  }));
  const staged = await stageDeltaCommit(metadata, time, new Map([['files', { records }]]));
  await locked.verify();
  await writeDeltaCommit(staged, locked.newInstantTime(), locked.storage);
}

/**
 * Finds the files that the metadata table lists and storage no longer has. An earlier rollback may have
 * listed an undone write's log, and an undone compaction may have held a clean's records.
 */
export async function listedButGone(
  metadata: MetadataTable,
  partitions?: Set<string>,
): Promise<ListingChange[]> {
  const gone: ListingChange[] = [];
  if (partitions?.size === 0) return gone;
  const isWanted = (key: string): boolean =>
    key !== ALL_PARTITIONS_KEY && (partitions?.has(partitionOfKey(key)) ?? true);
  for await (const { key, records } of readHistories(metadata, 'files', isWanted)) {
    const partition = partitionOfKey(key);
    const present = new Set(await metadata.data.storage.listNames(partition));
    for (const name of mergeLists(records).keys())
      if (!present.has(name)) gone.push({ partition, name, size: null });
  }
  return gone;
}
