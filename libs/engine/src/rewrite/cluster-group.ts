import { createHash, randomUUID } from 'node:crypto';
import { mapConcurrent } from '@laketender/common/concurrency';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import { sumOfRows, type RowSummary } from '../base-file/checksum.ts';
import { publishedFile, type PublishedFile } from '../base-file/published-file.ts';
import { VerificationError, type WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { parquetScan } from '../duckdb/sql.ts';
import { knowsCalendar } from '../merge/base-footers.ts';
import { prepareSlice, SLICE_CONCURRENCY } from '../merge/prepare-slice.ts';
import { codecLike } from '../parquet/compression.ts';
import { totalOf, totalsOfSlice, type FileTotals } from '../run/file-totals.ts';
import { newFileId, sortOrderOf, type SortOrder } from '../sort/sort-order.ts';
import { takeSample } from '../sort/sort-rows.ts';
import { checkCarriedOver } from '../verification/carried-over.ts';
import { clusterPages } from './cluster-pages.ts';
import { clusterValues } from './cluster-values.ts';
import type { ClusteringTarget } from './clustered-rows.ts';
import { keysOf } from './record-keys.ts';
import type { RewriteSite } from './site.ts';
import { SkippingMeter, type Skipping } from './skipping.ts';

/** Slices of one partition, whose rows go into at most `outputs` new file groups. */
export interface ClusteringUnit {
  partition: string;
  slices: FileSlice[];
  outputs: number;
  sortBy: string[];
  layout: SortOrder['layout'];
  /** The new file ids follow from this, so a unit that is run again replaces the files of its earlier run. */
  idSeed: string;
}

export interface ClusteringRun extends RewriteSite {
  recordIndex: RecordIndexChanges | null;
}

/** The new files of one unit, verified and published. `File` is `SerialFile` in a unit's result. */
export interface ClusteredGroup<File = NewBaseFile> {
  files: { file: File; stat: WriteStat }[];
  receipt: GroupReceipt;
}

export interface GroupReceipt extends RowSummary {
  partition: string;
  replacedFileIds: string[];
  baseFiles: string[];
  before: FileTotals;
  after: FileTotals;
  skipping: Skipping[];
}

type WrittenPart = PublishedFile & Pick<WrittenFile, 'stored' | 'columns'>;

interface Part extends ClusteringTarget {
  partition: string;
  fileId: string;
  isLast: boolean;
}

/**
 * Rewrites slices of one partition into new file groups. The old ones stay untouched until they are cleaned.
 */
export async function clusterGroup(
  db: DuckDbSession,
  unit: ClusteringUnit,
  run: ClusteringRun,
): Promise<ClusteredGroup> {
  const { shape, instantTime } = run;
  const { partition, slices } = unit;
  const order = sortOrderOf(shape, unit.sortBy, unit.layout);
  const task = `cluster ${shape.table.storage.describe(partition)}`;
  const prepared = await mapConcurrent(SLICE_CONCURRENCY, slices, (slice) => prepareSlice(shape, slice));
  const work = { slices: prepared, order, task };
  const input = (await clusterPages(db, run, work)) ?? (await clusterValues(db, shape, work));
  const meter = order.columns.length > 0 ? new SkippingMeter(db, order) : null;
  await meter?.noteInput(await takeSample(db, input.query, order));

  const marksCalendar = await knowsCalendar(shape.table.storage, slices);
  const count = Math.max(1, Math.min(unit.outputs, input.count));
  const parts = Array.from({ length: count }, (_, position): Part => {
    const fileId = newFileId(order, instantTime, uuidFrom(`${unit.idSeed} ${position}`));
    const name = baseFileName(fileId, '0-0-0', instantTime);
    const path = run.publisher.stagingPath(`${randomUUID()}.staged`);
    return { partition, fileId, name, path, marksCalendar, isLast: position === count - 1 };
  });
  const files: WrittenPart[] = [];
  for await (const written of input.write(parts, codecLike(prepared.find(({ base }) => base)?.base?.codec)))
    files.push(await publishPart(db, parts[files.length]!, written, meter, run));
  const summary = sumOfRows(files);
  if (summary.rows !== input.count) {
    throw new VerificationError(
      `Cannot ${task}: the new files hold ${summary.rows} rows and the old ones ${input.count}, so nothing was committed.`,
    );
  }
  await checkCarriedOver(shape.table, prepared, files, input.touchedRows);
  const receipt = {
    partition,
    ...summary,
    replacedFileIds: slices.map(({ fileId }) => fileId),
    baseFiles: files.map(({ file }) => file.fileName),
    before: totalOf(slices.map(totalsOfSlice)),
    after: totalOf(files.map(({ file }) => ({ files: 1, bytes: file.size }))),
    skipping: (await meter?.result()) ?? [],
  };
  // A footer holds a large bloom filter, so it is not kept until the commit.
  return { files: files.map(({ file, stat }) => ({ file, stat })), receipt };
}

async function publishPart(
  db: DuckDbSession,
  { partition, fileId, name, path, isLast }: Part,
  written: WrittenFile,
  meter: SkippingMeter | null,
  { shape, publisher, recordIndex }: ClusteringRun,
): Promise<WrittenPart> {
  const { fileSchema: schema, table } = shape;
  await meter?.noteOutput(path);
  if (recordIndex) {
    const stored = `FROM ${parquetScan([await db.link(path)], schema.fields.length)}`;
    for await (const keys of keysOf(db, shape, stored)) recordIndex.move(keys, partition, fileId);
  }
  if (isLast) await db.clear();
  await db.startInBackground(() => publisher.publish(partition, name, path));
  // Hudi writes the string 'null' when a file has no earlier version.
  const published = publishedFile(table, { partition, fileId, fileName: name }, written, {
    prevCommit: 'null',
  });
  return { ...published, stored: written.stored, columns: written.columns };
}

/** Returns text in the form of a UUID that depends only on `seed`. */
function uuidFrom(seed: string): string {
  return createHash('sha256')
    .update(seed)
    .digest('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}
