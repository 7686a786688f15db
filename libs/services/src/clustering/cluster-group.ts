import { randomUUID } from 'node:crypto';
import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { codecLike } from '@laketender/engine/base-file/compression';
import { publishedFile, type PublishedFile } from '@laketender/engine/base-file/published-file';
import {
  VerificationError,
  writeBaseFiles,
  type WrittenFile,
} from '@laketender/engine/base-file/write-base-file';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, parquetScan, scratchScan } from '@laketender/engine/duckdb/sql';
import { knowsCalendar } from '@laketender/engine/merge/base-footers';
import { Change } from '@laketender/engine/merge/change';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { newFileId, type SortOrder } from '@laketender/engine/sort/sort-order';
import { sorted, takeSample } from '@laketender/engine/sort/sort-rows';
import { checkCarriedOver } from '@laketender/engine/verification/carried-over';
import type { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { keysOf } from '../service/keys.ts';
import { gatherRows, stage } from './gather-rows.ts';
import type { SliceGroup } from './plan.ts';
import type { GroupReceipt } from './receipt.ts';
import { SkippingMeter } from './skipping.ts';

export interface ClusteringRun {
  shape: TableShape;
  order: SortOrder;
  attempt: Attempt;
  recordIndex: RecordIndexChanges | null;
}

export interface ClusteredGroup {
  files: PublishedFile[];
  receipt: GroupReceipt;
}

type WrittenPart = PublishedFile & Pick<WrittenFile, 'stored' | 'columns'>;

interface Part {
  partition: string;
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
  group: SliceGroup,
  run: ClusteringRun,
): Promise<ClusteredGroup> {
  const { shape, order } = run;
  const { partition, slices } = group;
  const task = `cluster ${shape.table.storage.describe(partition)}`;
  const input = await gatherRows(db, shape, slices);
  const meter = order.columns.length > 0 ? new SkippingMeter(db, order) : null;
  await meter?.noteInput(await takeSample(db, input.rows, order));
  const kept = [...shape.schema.fields.map((_, i) => columnName(i)), 'row_hash'];
  const parts = await cut(
    db,
    task,
    await sorted(db, input.rows, kept, order),
    Math.min(group.outputs, input.count),
  );

  const marksCalendar = await knowsCalendar(shape.table.storage, slices);
  const files: WrittenPart[] = [];
  const sortedRows = meter ? input.count / parts.length : undefined;
  for (const [position, rows] of parts.entries()) {
    const isLast = position === parts.length - 1;
    files.push(
      await writePart(
        db,
        { partition, rows, task, codec: input.codec, marksCalendar, isLast, sortedRows },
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
  return { files: files.map(({ rows, checksum, file, stat }) => ({ rows, checksum, file, stat })), receipt };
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
  { partition, rows, task, codec, marksCalendar, isLast, sortedRows }: Part,
  meter: SkippingMeter | null,
  { shape, order, attempt, recordIndex }: ClusteringRun,
): Promise<WrittenPart> {
  const { fileSchema: schema, table } = shape;
  const fileId = newFileId(order, attempt.instantTime);
  const name = attempt.newBaseFileName(fileId);
  const path = attempt.stagingPath(`${randomUUID()}.staged`);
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
  await db.startInBackground(() => attempt.publish(partition, name, path));
  // Hudi writes the string 'null' when a file has no earlier version.
  const published = publishedFile(table, { partition, fileId, fileName: name }, written!, {
    prevCommit: 'null',
  });
  return { ...published, stored: written!.stored, columns: written!.columns };
}
