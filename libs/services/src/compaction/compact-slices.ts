import { randomUUID } from 'node:crypto';
import { mapConcurrent } from '@laketender/common/concurrency';
import { codecLike } from '@laketender/engine/base-file/compression';
import { publishedFile, type PublishedFile } from '@laketender/engine/base-file/published-file';
import { writeBaseFiles, type WrittenFile } from '@laketender/engine/base-file/write-base-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { batchesOf, describeBatch, mergeBatch } from '@laketender/engine/merge/merge-batch';
import { prepareSlice, SLICE_CONCURRENCY, type PreparedSlice } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { totalsOfSlice } from '@laketender/engine/run/file-totals';
import { verifyCompaction } from '@laketender/engine/verification/verify-compaction';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { CodecName } from '@laketender/table-format/parquet/thrift';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { addChangeFile } from './change-data.ts';
import type { FileGroupReceipt } from './receipt.ts';

export interface CompactedSlice extends PublishedFile {
  folded: FileSlice;
  codec: CodecName;
  /** How many rows the new base file keeps for returning keys (see returning-keys/guard.ts). */
  keptRows: number;
  changeFile?: NewBaseFile;
  receipt: FileGroupReceipt;
}

export interface CompactionRun {
  shape: TableShape;
  attempt: Attempt;
  /** The codec to use for a slice that has no base file. */
  usualCodec: string | null;
  writesChangeData: boolean;
  onVerified: (slice: CompactedSlice) => void;
}

const PUBLISH_CONCURRENCY = 4;

/** Folds each file slice's logs into a new base file. The slices stay untouched until they are cleaned. */
export async function compactSlices(
  db: DuckDbSession,
  slices: FileSlice[],
  run: CompactionRun,
): Promise<CompactedSlice[]> {
  const prepared: PreparedSlice[] = [];
  await mapConcurrent(SLICE_CONCURRENCY, slices, async (slice, position) => {
    prepared[position] = await prepareSlice(run.shape, slice, { until: run.attempt.instantTime });
  });
  const compacted: CompactedSlice[] = [];
  for (const batch of batchesOf(prepared)) compacted.push(...(await compactBatch(db, batch, run)));
  return compacted;
}

async function compactBatch(
  db: DuckDbSession,
  batch: PreparedSlice[],
  { shape, attempt, usualCodec, writesChangeData, onVerified }: CompactionRun,
): Promise<CompactedSlice[]> {
  const merged = await mergeBatch(db, shape, batch);
  const outputs = batch.map(({ slice, base }, i) => ({
    ...merged[i]!,
    partition: slice.partition,
    name: attempt.newBaseFileName(slice.fileId),
    // Named at random, since a bucket index gives file groups in different partitions the same id.
    path: attempt.stagingPath(`${randomUUID()}.staged`),
    codec: codecLike(base?.codec ?? usualCodec),
    marksCalendar: Boolean(base?.calendar),
  }));
  const form = { schema: shape.fileSchema, hasKeys: shape.table.config.hasMetaFields };
  const written = await writeBaseFiles(db, outputs, form, `merge ${describeBatch(shape, batch)}`);
  await verifyCompaction(
    db,
    shape,
    { slices: batch, inputs: merged[0]!.inputs },
    outputs.map(({ path }, i) => ({ path, ...written[i]! })),
  );
  const compacted = batch.map((prepared, i) => accountOf(shape, prepared, outputs[i]!, written[i]!));
  if (writesChangeData) {
    for (const [i, prepared] of batch.entries())
      await addChangeFile(db, { shape, attempt }, { prepared, merged: merged[i]!.rows }, compacted[i]!);
  }
  await db.clear();
  await db.startInBackground(async () => {
    await mapConcurrent(PUBLISH_CONCURRENCY, outputs, ({ partition, name, path }) =>
      attempt.publish(partition, name, path),
    );
  });
  compacted.forEach((each) => onVerified(each));
  return compacted;
}

function accountOf(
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
    keptRows: 0,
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
