import {
  LaketenderError,
  openLocalFile,
  readFileLayout,
  reusingAllocator,
  type CodecName,
  type FileLayout,
  type ReadableFile,
  type SchemaElement,
  type TableSchema,
} from '@laketender/table-format';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';
import { ParquetWriter, type Chunk } from '../parquet/parquet-writer.ts';
import { ColumnFinisher, type StagedLeaf } from './column-finisher.ts';
import { KeyIndex } from './key-index.ts';

export interface FileTarget {
  /** The name that the file will have in the table. */
  name: string;
  path: string;
  schema: TableSchema;
  codec: CodecName;
  /** A table without meta fields has no keys to index. */
  hasKeys: boolean;
}

export interface FinishedFile {
  size: number;
  footer: Record<string, string>;
  /** By each leaf's dotted path. */
  columnSizes: Map<string, { compressed: number; uncompressed: number }>;
}

/** How many chunks may be on their way through the compressor while the next is prepared. */
const CHUNKS_IN_FLIGHT = 3;

/**
 * Makes a base file of DuckDB's uncompressed one, whose first columns are the schema's. Hudi must never get a
 * file straight from DuckDB: it reads one well enough, and then silently corrupts its decimals in a rewrite.
 */
export async function finishFile(
  stagedPath: string,
  target: FileTarget,
  signal?: AbortSignal,
): Promise<FinishedFile> {
  const schema = parquetSchemaOf(target.schema.fields);
  const staged = await openLocalFile(stagedPath);
  const writer = new ParquetWriter(target.path, schema, target.codec);
  try {
    const layout = await readFileLayout(staged);
    const rows = layout.rowGroups.reduce((sum, group) => sum + group.rows, 0);
    const keys = target.hasKeys ? new KeyIndex(rows) : undefined;
    const stagedLeaves = leavesOf(layout.schema);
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
    const footer = {
      'parquet.avro.schema': target.schema.text,
      'writer.model.name': 'avro',
      ...keys?.footerEntries(),
    };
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

async function rewriteChunks(
  staged: ReadableFile,
  rowGroups: FileLayout['rowGroups'],
  finishers: ColumnFinisher[],
  writer: ParquetWriter,
  signal: AbortSignal | undefined,
): Promise<void> {
  // Each new buffer brings the garbage collector nearer, so the chunks take turns with a few.
  const allocators = Array.from({ length: CHUNKS_IN_FLIGHT + 1 }, reusingAllocator);
  const inFlight: { chunk: Promise<Chunk>; rows: number }[] = [];
  const writeOldest = async (): Promise<void> => {
    const { chunk, rows } = inFlight.shift()!;
    await writer.writeChunk(await chunk, rows);
  };
  for (const { rows, chunks } of rowGroups.filter((group) => group.rows > 0)) {
    for (const [i, finisher] of finishers.entries()) {
      signal?.throwIfAborted();
      const { offset, length, bounds } = chunks[i]!;
      const allocate = allocators.shift()!;
      allocators.push(allocate);
      const chunk = finisher.finish(await staged.read(offset, length, allocate), bounds);
      // A failure is raised when the chunk's turn comes. Until then it must not count as unhandled.
      chunk.catch(() => {});
      if (inFlight.push({ chunk, rows }) > CHUNKS_IN_FLIGHT) await writeOldest();
    }
  }
  while (inFlight.length > 0) await writeOldest();
}

function leavesOf([root, ...elements]: SchemaElement[]): StagedLeaf[] {
  const remaining = elements.values();
  const below = (parent: SchemaElement | undefined, outer: number[]): StagedLeaf[] =>
    Array.from({ length: parent?.children ?? 0 }).flatMap(() => {
      const element = remaining.next().value!;
      const repetitions = [...outer, element.repetition];
      const { physicalType } = element;
      return physicalType === undefined ? below(element, repetitions) : [{ physicalType, repetitions }];
    });
  return below(root, []);
}
