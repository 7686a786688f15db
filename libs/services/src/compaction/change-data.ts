import { randomUUID } from 'node:crypto';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { writeChangeFile } from '@laketender/engine/change-data/write-change-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import type { PreparedSlice } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { joinPath } from '@laketender/storage/storage';
import { logFileName, parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { CompactedSlice } from './compact-slices.ts';

/**
 * From Hudi 1.0 on, Flink reads a merge-on-read table's changes from the files that its compactions write.
 */
export async function needsChangeData(
  { config }: HudiTable,
  writerProfile: () => Promise<WriterProfile>,
): Promise<boolean> {
  const isCaptured = config.properties.get('hoodie.table.cdc.enabled')?.trim().toLowerCase() === 'true';
  return (
    config.features.writers.flinkReadsChangesFromCompactions &&
    isCaptured &&
    (await writerProfile()).engine === 'flink'
  );
}

/**
 * Publishes the change data file of a compacted slice, and adds it to the slice's write statistics. `merged`
 * is the query for the slice's merged rows. A slice that had no base file needs no such file: Hudi's readers
 * treat all rows of the new base file as inserts.
 */
export async function addChangeFile(
  db: DuckDbSession,
  { shape, attempt }: { shape: TableShape; attempt: Attempt },
  { prepared, merged }: { prepared: PreparedSlice; merged: string },
  compacted: CompactedSlice,
): Promise<void> {
  if (!prepared.base) return;
  const { partition, fileId, baseFile, inserts, updates, deletes } = compacted.receipt;
  const instant = attempt.instantTime;
  const path = attempt.stagingPath(`${randomUUID()}.staged`);
  const counts = { i: inserts, u: updates, d: deletes };
  const size = await writeChangeFile(db, { shape, prepared, merged, counts, instant, path });

  const fileName = `${logFileName(fileId, instant, 1, parseBaseFileName(baseFile)!.writeToken)}.cdc`;
  await attempt.publish(partition, fileName, path);
  compacted.changeFile = { partition, fileId, fileName, size, bloomFilter: null, columns: [] };
  compacted.stat.cdcStats = { [joinPath(partition, fileName)]: size };
}
