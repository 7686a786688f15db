import { randomUUID } from 'node:crypto';
import { mapConcurrent } from '@laketender/common/concurrency';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { CodecName } from '@laketender/table-format/parquet/thrift';
import { codecLike } from '../base-file/compression.ts';
import { publishedFile } from '../base-file/published-file.ts';
import { writeBaseFiles, type WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { batchesOf, describeBatch, mergeBatch } from '../merge/merge-batch.ts';
import { prepareSlice, SLICE_CONCURRENCY, type PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { totalsOfSlice } from '../run/file-totals.ts';
import { verifyCompaction } from '../verification/verify-compaction.ts';
import { addChangeFile } from './add-change-file.ts';
import type { CompactedSlice } from './compacted-slice.ts';
import type { RewriteSite } from './site.ts';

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
  const merged = await mergeBatch(db, shape, batch);
  const outputs = batch.map(({ slice, base }, i) => ({
    ...merged[i]!,
    partition: slice.partition,
    name: names[i]!,
    // Named at random, since a bucket index gives file groups in different partitions the same id.
    path: publisher.stagingPath(`${randomUUID()}.staged`),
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
  const compacted = batch.map((prepared, i) => describeCompacted(shape, prepared, outputs[i]!, written[i]!));
  if (writesChangeData) {
    for (const [i, prepared] of batch.entries())
      await addChangeFile(db, site, { prepared, merged: merged[i]!.rows }, compacted[i]!);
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
