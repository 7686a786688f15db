import { LaketenderError } from '@laketender/common/errors';
import { openLocalFile } from '@laketender/storage/local/local-file';
import { reusingAllocator, type ReadableFile } from '@laketender/storage/storage';
import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import { GREGORIAN_MARK } from '@laketender/table-format/parquet/calendar';
import {
  Codec,
  readFileLayout,
  type CodecName,
  type FileLayout,
} from '@laketender/table-format/parquet/thrift';
import { loadCodecs } from '../parquet/codecs.ts';
import { KeyIndex } from '../parquet/key-index.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter } from '../parquet/parquet-writer.ts';
import { storedLeavesOf } from '../parquet/stored-leaves.ts';
import type { ThreadJob } from '../threads/job.ts';
import { ColumnFinisher } from './column-finisher.ts';

export interface FileTarget {
  /** The name that the file will have in the table. */
  name: string;
  path: string;
  schema: TableSchema;
  codec: CodecName;
  /** A table without meta fields has no keys to index. */
  hasKeys: boolean;
  /** Whether the footer tells Spark which calendar the file's dates use. See `knowsCalendar`. */
  marksCalendar?: boolean | undefined;
}

export interface FinishedFile {
  size: number;
  footer: Record<string, string>;
  /** Keyed by each leaf column's dotted path. */
  columnSizes: Map<string, { compressed: number; uncompressed: number }>;
}

/** How many chunks may be on their way through the compressor to the disk while the next is prepared. */
const CHUNKS_IN_FLIGHT = 5;

export const FINISH_FILE: ThreadJob<{ stagedPath: string; target: FileTarget }, FinishedFile> = {
  name: 'finish a file',
  run: ({ stagedPath, target }) => finishFile(stagedPath, target),
};

/**
 * Turns the uncompressed file that DuckDB staged, whose first columns are the schema's, into a base file.
 * Hudi must never get a file straight from DuckDB: Hudi can read such a file, but silently corrupts its
 * decimals in a rewrite.
 */
export async function finishFile(
  stagedPath: string,
  target: FileTarget,
  signal?: AbortSignal,
): Promise<FinishedFile> {
  const schema = parquetSchemaOf(target.schema.fields);
  await loadCodecs([Codec[target.codec]]);
  const staged = await openLocalFile(stagedPath);
  const writer = new ParquetWriter(target.path, schema, target.codec);
  try {
    const layout = await readFileLayout(staged);
    const rows = layout.rowGroups.reduce((sum, group) => sum + group.rows, 0);
    const keys = target.hasKeys ? new KeyIndex(rows) : undefined;
    const stagedLeaves = storedLeavesOf(layout.schema);
    const finishers = schema.leaves.map((leaf, i) => {
      const source = stagedLeaves[i];
      if (!source) throw new LaketenderError(`The column ${leaf.path.join('.')} was not staged.`);
      const metaField = target.hasKeys ? leaf.path.join('.') : undefined;
      return new ColumnFinisher(leaf, source, target.codec, {
        keys: metaField === '_hoodie_record_key' ? keys : undefined,
        constant: metaField === '_hoodie_file_name' ? target.name : undefined,
      });
    });
    await rewriteChunks(staged, layout.rowGroups, finishers, writer, signal);
    const footer = { ...footerEntriesOf(target), ...keys?.footerEntries() };
    const size = await writer.finish(footer);
    return {
      size,
      footer,
      columnSizes: new Map(schema.leaves.map((leaf, i) => [leaf.path.join('.'), writer.sizes[i]!])),
    };
  } finally {
    await writer.close();
    await staged.close();
  }
}

/** What a base file's footer says besides its keys. */
export function footerEntriesOf({ schema, marksCalendar }: FileTarget): Record<string, string> {
  return {
    ...(schema.text && { 'parquet.avro.schema': schema.text, 'writer.model.name': 'avro' }),
    ...(marksCalendar && GREGORIAN_MARK),
  };
}

async function rewriteChunks(
  staged: ReadableFile,
  rowGroups: FileLayout['rowGroups'],
  finishers: ColumnFinisher[],
  writer: ParquetWriter,
  signal: AbortSignal | undefined,
): Promise<void> {
  const chunks = rowGroups
    .filter(({ rows }) => rows > 0)
    .flatMap(({ rows, chunks }) => finishers.map((finisher, i) => ({ ...chunks[i]!, rows, finisher })));
  // Each new buffer brings the next garbage collection nearer, so the chunks reuse a few buffers in turn.
  const allocators = Array.from({ length: CHUNKS_IN_FLIGHT + 2 }, reusingAllocator);
  const read = (position: number): Promise<Buffer> | undefined => {
    const chunk = chunks[position];
    return (
      chunk && inBackground(staged.read(chunk.offset, chunk.length, allocators[position % allocators.length]))
    );
  };
  const writes: Promise<void>[] = [];
  let next = read(0);
  try {
    for (const [position, { finisher, bounds, rows }] of chunks.entries()) {
      signal?.throwIfAborted();
      const bytes = await next!;
      next = read(position + 1);
      const finished = inBackground(finisher.finish(bytes, bounds));
      const write = async (): Promise<void> => writer.writeChunk(await finished, rows);
      writes.push(inBackground(Promise.resolve(writes.at(-1)).then(write)));
      if (writes.length > CHUNKS_IN_FLIGHT) await writes.shift();
    }
    await writes.at(-1);
  } finally {
    await Promise.allSettled([next, ...writes]);
  }
}

/** Keeps a rejection of `work` from counting as unhandled. It is thrown later, when `work` is awaited. */
function inBackground<T>(work: Promise<T>): Promise<T> {
  work.catch(() => {});
  return work;
}
