import { createHash } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { openLocalFile } from '@laketender/storage/local/local-file';
import type { ColumnRange } from '@laketender/table-format/metadata-table/new-base-file';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { shareMemory } from '../duckdb/memory.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { ASSEMBLE_FILE } from '../pages/assemble-file.ts';
import { MOVE_COLUMNS, type ColumnToMove, type MovedColumn } from '../pages/move-columns.ts';
import type { RowGroup } from '../pages/row-groups.ts';
import type { SourceGroup } from '../pages/sources.ts';
import { boundOf, joinRanges } from '../pages/value-range.ts';
import { parquetSchemaOf, type Leaf } from '../parquet/parquet-schema.ts';
import type { ThreadJob } from '../threads/job.ts';
import { onThread } from '../threads/pool.ts';
import { footerEntriesOf, type FileTarget } from './finish-file.ts';
import { VerificationError, type WrittenFile } from './write-base-file.ts';

/** Which rows of which files go into new base files. */
export interface PageMove extends Pick<FileTarget, 'schema' | 'hasKeys' | 'codec'> {
  sources: SourceGroup[];
  /** Numbers of the sources' rows. */
  selection: Int32Array;
  baseFooter?: ColumnToMove['baseFooter'];
  files: (Pick<FileTarget, 'name' | 'path' | 'marksCalendar'> & { groups: RowGroup[] })[];
}

export type MovedFile = Omit<WrittenFile, 'inserts' | 'updates'>;

export interface PageResources {
  threads: number;
  /** The most memory that one column of a span of rows may take on each thread. */
  spanBytes: number;
}

/** Fewer bytes are moved in less time than a thread takes to start. */
const LARGE_BYTES = 4 * 1024 * 1024;
/** The offsets of a span's values are ints. */
const MAX_SPAN_BYTES = 256 * 1024 * 1024;

export function pageResourcesOf(memoryBytes: number): PageResources {
  const { threads, memoryBytes: share } = shareMemory(memoryBytes, 1);
  return { threads, spanBytes: Math.min(share / threads / 4, MAX_SPAN_BYTES) };
}

/** Threads share a selection instead of getting a copy with each job. */
export function newSelection(rows: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(rows * 4));
}

/**
 * Writes base files without turning any value into its type. Each column is moved on its own, and compared
 * with its source. The chunks are then laid out as files, which are read back.
 */
export async function movePages(
  db: DuckDbSession,
  move: PageMove,
  { threads }: PageResources,
): Promise<MovedFile[]> {
  const { schema, codec, selection } = move;
  const { leaves } = parquetSchemaOf(schema.fields);
  const columns = leaves.map((leaf, i) => columnOf(move, leaf, i));
  const isLarge =
    columns.reduce((sum, column) => sum + bytesOf(column), 0) + selection.length * 16 >= LARGE_BYTES;
  const run = <Input, Output>(job: ThreadJob<Input, Output>, input: Input): Promise<Output> => {
    db.signal?.throwIfAborted();
    return isLarge ? onThread(job, input, { threads, signal: db.signal }) : job.run(input);
  };

  const shares = isLarge
    ? columns.toSorted((a, b) => bytesOf(b) - bytesOf(a)).map((column) => [column])
    : [columns];
  const spills = shares.map(() => db.newFile());
  const files = move.files.map(({ name, groups }) => ({ name, groups }));
  const moved = new Map<ColumnToMove, MovedColumn[]>();
  // One more job than threads waits, so that no thread is idle while this one is busy.
  await mapConcurrent(threads + 1, shares, async (share, i) => {
    const results = await run(MOVE_COLUMNS, { columns: share, selection, files, codec, spill: spills[i]! });
    share.forEach((column, at) => moved.set(column, results[at]!));
  });

  const written = await mapConcurrent(threads, move.files, async (file, position): Promise<MovedFile> => {
    const own = columns.map((column) => moved.get(column)![position]!);
    const wrong = own.findIndex(({ chunks }) => chunks.some(({ isRight }) => !isRight));
    if (wrong >= 0)
      fail(
        file.name,
        `Its column ${leaves[wrong]!.path.join('.')} differs from the rows that the merge chose.`,
      );
    const groups = file.groups.map(({ start, end }, i) => ({
      rows: end - start,
      chunks: own.map(({ chunks }) => chunks[i]!),
    }));
    const footer = {
      ...footerEntriesOf({ ...move, ...file }),
      ...own.find((_, i) => columns[i]!.role === 'key')?.keyEntries,
    };
    const { size, isRight } = await run(ASSEMBLE_FILE, {
      path: file.path,
      fields: schema.fields,
      codec,
      groups,
      footer,
    });
    if (!isRight) fail(file.name, 'It does not read back with the pages that were written.');
    const opened = await openLocalFile(file.path);
    const stored = await readParquetFooter(opened).finally(() => opened.close());
    const rows = groups.reduce((sum, group) => sum + group.rows, 0);
    if (stored.rowCount !== rows) fail(file.name, `It holds ${stored.rowCount} of ${rows} rows.`);
    return {
      rows,
      checksum: checksumOf(own.filter((_, i) => columns[i]!.role !== 'file name')),
      size,
      footer,
      stored,
      columns: leaves.flatMap((leaf, i) =>
        leaf.maxRepetition === 0 ? [columnRangeOf(leaf, own[i]!, rows)] : [],
      ),
    };
  });
  await Promise.all(spills.map((spill) => rm(spill, { force: true })));
  return written;
}

function fail(name: string, cause: string): never {
  throw new VerificationError(`Verification of ${name} failed, so nothing was committed. ${cause}`);
}

function columnOf({ sources, hasKeys, baseFooter }: PageMove, leaf: Leaf, position: number): ColumnToMove {
  const metaField = hasKeys ? leaf.path.join('.') : undefined;
  if (metaField === '_hoodie_file_name') return { leaf, parts: [], role: 'file name' };
  const parts = sources.map(({ rows, chunks }) => ({ rows, chunk: chunks[position]! }));
  return metaField === '_hoodie_record_key'
    ? { leaf, parts, role: 'key', baseFooter }
    : { leaf, parts, role: 'value' };
}

function bytesOf({ parts }: ColumnToMove): number {
  return parts.reduce((sum, { chunk }) => sum + (chunk ? chunk.rawSize + chunk.valueCount : 0), 0);
}

function checksumOf(columns: MovedColumn[]): string {
  const crcs = columns.flatMap(({ chunks }) => chunks.map(({ crc }) => crc));
  return createHash('sha256').update(Uint32Array.from(crcs)).digest('hex').slice(0, 16);
}

function columnRangeOf(leaf: Leaf, { chunks }: MovedColumn, rows: number): ColumnRange {
  const { nullCount, bounds } = joinRanges(
    leaf,
    chunks.map(({ range }) => range),
  );
  return {
    name: leaf.path.join('.'),
    type: leaf.type,
    valueCount: rows,
    nullCount,
    compressedSize: chunks.reduce((sum, { summary }) => sum + summary.storedSize, 0),
    uncompressedSize: chunks.reduce((sum, { summary }) => sum + summary.rawSize, 0),
    min: bounds && boundOf(leaf, bounds.min),
    max: bounds && boundOf(leaf, bounds.max),
  };
}
