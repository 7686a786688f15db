import { randomUUID } from 'node:crypto';
import { mapConcurrent } from '@laketender/common/concurrency';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { CodecName } from '@laketender/table-format/parquet/thrift';
import { codecLike } from '../parquet/compression.ts';
import { publishedFile } from '../base-file/published-file.ts';
import type { WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { batchesOf } from '../merge/merge-batch.ts';
import { prepareSlice, SLICE_CONCURRENCY, type PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { totalsOfSlice } from '../run/file-totals.ts';
import { checkCarriedOver } from '../verification/carried-over.ts';
import { addChangeFile } from './add-change-file.ts';
import type { CompactedSlice } from './compacted-slice.ts';
import type { RewriteSite } from './site.ts';
import { writeMerged } from './write-merged.ts';

/** File slices that one DuckDB session compacts together: one large slice, or several small ones. */
export interface CompactionUnit {
  slices: FileSlice[];
  /** The name of each slice's new base file. */
  fileNames: string[];
  /** The codec to use for a slice that has no base file. */
  usualCodec: string | null;
  writesChangeData: boolean;
}

const PUBLISH_CONCURRENCY = 4;

/** Folds each file slice's logs into a new base file. The slices stay untouched until they are cleaned. */
export async function compactSlices(
  db: DuckDbSession,
  site: RewriteSite,
  unit: CompactionUnit,
  onVerified: (slice: CompactedSlice) => void,
): Promise<CompactedSlice[]> {
  const prepared: PreparedSlice[] = [];
  await mapConcurrent(SLICE_CONCURRENCY, unit.slices, async (slice, position) => {
    prepared[position] = await prepareSlice(site.shape, slice, { until: site.instantTime });
  });
  const compacted: CompactedSlice[] = [];
  for (const batch of batchesOf(prepared)) {
    const names = batch.map((each) => unit.fileNames[prepared.indexOf(each)]!);
    const done = await compactBatch(db, site, { ...unit, batch, names });
    for (const slice of done) onVerified(slice);
    compacted.push(...done);
  }
  return compacted;
}

async function compactBatch(
  db: DuckDbSession,
  site: RewriteSite,
  {
    batch,
    names,
    usualCodec,
    writesChangeData,
  }: CompactionUnit & { batch: PreparedSlice[]; names: string[] },
): Promise<CompactedSlice[]> {
  const { shape, publisher } = site;
  const outputs = batch.map(({ slice, base }, i) => ({
    partition: slice.partition,
    name: names[i]!,
    // Named at random, since a bucket index gives file groups in different partitions the same id.
    path: publisher.stagingPath(`${randomUUID()}.staged`),
    codec: codecLike(base?.codec ?? usualCodec),
    marksCalendar: Boolean(base?.calendar),
  }));
  const { merged, files } = await writeMerged(db, site, {
    batch,
    targets: outputs,
    needsRows: writesChangeData,
  });
  for (const [i, file] of files.entries())
    await checkCarriedOver(shape.table, [batch[i]!], [file], file.touchedRows);
  const compacted = batch.map((prepared, i) =>
    describeCompacted(shape, prepared, { ...outputs[i]!, logEvents: merged.logEvents[i]! }, files[i]!),
  );
  if (writesChangeData) {
    const rows = await merged.rowsOfSlices();
    for (const [i, prepared] of batch.entries())
      await addChangeFile(db, site, { prepared, merged: rows[i]! }, compacted[i]!);
  }
  await db.clear();
  await db.startInBackground(async () => {
    await mapConcurrent(PUBLISH_CONCURRENCY, outputs, ({ partition, name, path }) =>
      publisher.publish(partition, name, path),
    );
  });
  return compacted;
}

function describeCompacted(
  { table }: TableShape,
  { slice, base, log }: PreparedSlice,
  { name, logEvents, codec }: { name: string; logEvents: number; codec: CodecName },
  written: WrittenFile,
): CompactedSlice {
  const { partition, fileId } = slice;
  const { rows, checksum, inserts, updates, size } = written;
  const deletes = (base?.rows ?? 0) + inserts - rows;
  return {
    ...publishedFile(table, { partition, fileId, fileName: name }, written, {
      prevCommit: slice.baseInstant,
      numDeletes: deletes,
      totalLogRecords: logEvents,
      totalLogBlocks: log?.blocks.length ?? 0,
      totalLogFilesCompacted: slice.logFiles.length,
      totalLogSizeCompacted: logBytesOf(slice),
      totalUpdatedRecordsCompacted: inserts + updates + deletes,
    }),
    folded: slice,
    codec,
    receipt: {
      partition,
      fileId,
      baseFile: name,
      rows,
      checksum,
      inserts,
      updates,
      deletes,
      before: totalsOfSlice(slice),
      after: { files: 1, bytes: size },
    },
  };
}
