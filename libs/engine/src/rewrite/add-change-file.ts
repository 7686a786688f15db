import { randomUUID } from 'node:crypto';
import { joinPath } from '@laketender/storage/storage';
import { logFileName, parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import { writeChangeFile } from '../change-data/write-change-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { CompactedSlice } from './compacted-slice.ts';
import type { RewriteSite } from './site.ts';

/**
 * Publishes the change data file of a compacted slice, and adds it to the slice's write statistics. `merged`
 * is the query for the slice's merged rows. A slice that had no base file needs no such file: Hudi's readers
 * treat all rows of the new base file as inserts.
 */
export async function addChangeFile(
  db: DuckDbSession,
  { shape, publisher, instantTime: instant }: RewriteSite,
  { prepared, merged }: { prepared: PreparedSlice; merged: string },
  compacted: CompactedSlice,
): Promise<void> {
  if (!prepared.base) return;
  const { partition, fileId, baseFile, inserts, updates, deletes } = compacted.receipt;
  const path = publisher.stagingPath(`${randomUUID()}.staged`);
  const counts = { i: inserts, u: updates, d: deletes };
  const size = await writeChangeFile(db, { shape, prepared, merged, counts, instant, path });

  const fileName = `${logFileName(fileId, instant, 1, parseBaseFileName(baseFile)!.writeToken)}.cdc`;
  await publisher.publish(partition, fileName, path);
  compacted.changeFile = { partition, fileId, fileName, size, bloomFilter: null, columns: [] };
  compacted.stat.cdcStats = { [joinPath(partition, fileName)]: size };
}
