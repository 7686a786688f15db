import { createHash, randomUUID } from 'node:crypto';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { NewBaseFile } from '@laketender/table-format/metadata-table/new-base-file';
import type { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import type { WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import { sumOfRows, type RowSummary } from '../base-file/checksum.ts';
import { codecLike } from '../base-file/compression.ts';
import { publishedFile, type PublishedFile } from '../base-file/published-file.ts';
import { VerificationError, writeBaseFiles, type WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, parquetScan, scratchScan } from '../duckdb/sql.ts';
import { knowsCalendar } from '../merge/base-footers.ts';
import { Change } from '../merge/change.ts';
import { totalOf, totalsOfSlice, type FileTotals } from '../run/file-totals.ts';
import { newFileId, sortOrderOf, type SortOrder } from '../sort/sort-order.ts';
import { sorted, takeSample } from '../sort/sort-rows.ts';
import { checkCarriedOver } from '../verification/carried-over.ts';
import { gatherRows, stage } from './gather-rows.ts';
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

interface Part {
  partition: string;
  fileId: string;
  rows: string;
  task: string;
  codec: string | null;
  marksCalendar: boolean;
  isLast: boolean;
  sortedRows: number | undefined;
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
  const input = await gatherRows(db, shape, slices);
  const meter = order.columns.length > 0 ? new SkippingMeter(db, order) : null;
  await meter?.noteInput(await takeSample(db, input.rows, order));
  const kept = [...shape.schema.fields.map((_, i) => columnName(i)), 'row_hash'];
  const parts = await cut(
    db,
    task,
    await sorted(db, input.rows, kept, order),
    Math.min(unit.outputs, input.count),
  );

  const marksCalendar = await knowsCalendar(shape.table.storage, slices);
  const files: WrittenPart[] = [];
  const sortedRows = meter ? input.count / parts.length : undefined;
  for (const [position, rows] of parts.entries()) {
    const isLast = position === parts.length - 1;
    const fileId = newFileId(order, instantTime, uuidFrom(`${unit.idSeed} ${position}`));
    files.push(
      await writePart(
        db,
        { partition, fileId, rows, task, codec: input.codec, marksCalendar, isLast, sortedRows },
        meter,
        run,
      ),
    );
  }
  const summary = sumOfRows(files);
  if (summary.rows !== input.count) {
    throw new VerificationError(
      `Cannot ${task}: the new files hold ${summary.rows} rows and the old ones ${input.count}, so nothing was committed.`,
    );
  }
  await checkCarriedOver(shape.table, input.slices, files, input.touchedRows);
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

/** Splits the rows, in their order, into `parts` runs of equal length. Returns a query for each run. */
export async function cut(db: DuckDbSession, task: string, rows: string, parts: number): Promise<string[]> {
  if (parts <= 1) return [rows];
  const staged: string[] = [];
  const count = await stage(db, task, rows, staged);
  const startOf = (part: number): number => Math.floor((count * part) / parts);
  return Array.from(
    { length: parts },
    (_, part) =>
      `SELECT * FROM ${scratchScan(staged)} WHERE file_row_number >= ${startOf(part)} AND file_row_number < ${startOf(part + 1)}`,
  );
}

async function writePart(
  db: DuckDbSession,
  { partition, fileId, rows, task, codec, marksCalendar, isLast, sortedRows }: Part,
  meter: SkippingMeter | null,
  { shape, instantTime, publisher, recordIndex }: ClusteringRun,
): Promise<WrittenPart> {
  const { fileSchema: schema, table } = shape;
  const name = baseFileName(fileId, '0-0-0', instantTime);
  const path = publisher.stagingPath(`${randomUUID()}.staged`);
  const output = {
    rows: `SELECT *, ${Change.inserted} AS change FROM (${rows})`,
    name,
    path,
    codec: codecLike(codec),
    marksCalendar,
  };
  const form = { schema, hasKeys: table.config.hasMetaFields, isHashed: true, sortedRows };
  const [written] = await writeBaseFiles(db, [output], form, task);
  await meter?.noteOutput(path);
  if (recordIndex) {
    const stored = `FROM ${parquetScan([await db.link(path)], schema.fields.length)}`;
    for await (const keys of keysOf(db, shape, stored)) recordIndex.move(keys, partition, fileId);
  }
  if (isLast) await db.clear();
  await db.startInBackground(() => publisher.publish(partition, name, path));
  // Hudi writes the string 'null' when a file has no earlier version.
  const published = publishedFile(table, { partition, fileId, fileName: name }, written!, {
    prevCommit: 'null',
  });
  return { ...published, stored: written!.stored, columns: written!.columns };
}

/** Returns text in the form of a UUID that depends only on `seed`. */
function uuidFrom(seed: string): string {
  return createHash('sha256')
    .update(seed)
    .digest('hex')
    .replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}
