import { openLocalFile } from '@laketender/storage/local/local-file';
import type { Field } from '@laketender/table-format/avro/table-schema';
import {
  Codec,
  PageType,
  readFileLayout,
  type ChunkLocation,
  type FileLayout,
} from '@laketender/table-format/parquet/thrift';
import { parquetSchemaOf, Physical, Repetition, type Leaf } from '../parquet/parquet-schema.ts';
import { definitionMap, storedLeavesOf, type StoredLeaf } from '../parquet/stored-leaves.ts';
import { ENCODINGS, type StoredChunk } from './chunk-reader.ts';
import type { StoredForm } from './column-rows.ts';
import type { ValueRange } from './value-range.ts';

/** A local Parquet file whose rows are wanted. */
export interface SourceFile {
  path: string;
  name: string;
  /** Its top-level columns. Any further ones in the file are ignored. */
  fields: Field[];
  /** For each of the table's columns, the position of the file's column that has its values, or null if all are null. */
  positions: (number | null)[];
}

/** A row group of a source. The rows of all sources are numbered in one sequence. */
export interface SourceGroup {
  rows: number;
  /** Its chunk of each of the table's leaves, or null where all rows are null. */
  chunks: (SourceChunk | null)[];
}

export interface SourceChunk extends StoredChunk {
  /** Whether its pages have the types and levels that a base file needs. */
  isInForm: boolean;
  hasDictionary: boolean;
  /** Null unless the footer states the range exactly. */
  range: ValueRange | null;
  /** The same pages, if a scratch file has them decompressed. */
  inflated?: StoredChunk;
}

const CODECS: number[] = Object.values(Codec);
/** The writers whose statistics are known to be right. */
const KNOWN_WRITER = /^(parquet-mr|laketender) version /;

/** INT96 timestamps and decimals of no fixed width have no order that their bytes show. */
export function canMovePagesOf(leaves: Leaf[]): boolean {
  return leaves.every(
    ({ type, physicalType }) =>
      physicalType !== Physical.int96 && !(type.kind === 'decimal' && type.size === null),
  );
}

/** Returns the file's row groups, or null if its values must be decoded to fit `fields`. */
export async function sourceGroupsOf(file: SourceFile, fields: Field[]): Promise<SourceGroup[] | null> {
  const opened = await openLocalFile(file.path, file.name);
  const layout = await readFileLayout(opened).finally(() => opened.close());
  const origins = originsOf(file, storedLeavesOf(layout.schema), fields);
  if (!origins) return null;
  const groups = layout.rowGroups.filter(({ rows }) => rows > 0);
  const isPlain = ({ chunks }: FileLayout['rowGroups'][number]): boolean =>
    origins.every((origin) => !origin || hasPlainPages(chunks[origin.position]));
  if (!groups.every(isPlain)) return null;
  const hasKnownWriter = KNOWN_WRITER.test(layout.writer);
  return groups.map(({ rows, chunks }) => ({
    rows,
    chunks: origins.map((origin) => {
      if (!origin) return null;
      const { leaf, position, form, isInForm } = origin;
      const chunk = chunks[position]!;
      const { offset, length, codec, valueCount, rawSize, pageKinds } = chunk;
      return {
        path: file.path,
        name: file.name,
        offset,
        length,
        codec,
        rows,
        valueCount,
        rawSize,
        form,
        isInForm,
        hasDictionary: pageKinds!.some(({ type }) => type === PageType.dictionary),
        range: hasKnownWriter && isInForm ? statedRange(leaf, chunk) : null,
      };
    }),
  }));
}

/** Whether `sourceGroupsOf` will accept a file that `ParquetWriter` is yet to write. */
export function fitsOnceWritten(file: Pick<SourceFile, 'fields' | 'positions'>, fields: Field[]): boolean {
  const stored = file.fields.flatMap((field, column) =>
    parquetSchemaOf([field]).leaves.map(({ physicalType, repetitions, type }) => ({
      column,
      physicalType,
      repetitions,
      width: ('size' in type && type.size) || undefined,
    })),
  );
  return originsOf(file, stored, fields) !== null;
}

interface Origin {
  leaf: Leaf;
  /** The place of the file's leaf among its leaves. */
  position: number;
  form: StoredForm;
  isInForm: boolean;
}

/** Pairs each of the table's leaves with the file's. */
function originsOf(
  file: Pick<SourceFile, 'fields' | 'positions'>,
  stored: StoredLeaf[],
  fields: Field[],
): (Origin | null)[] | null {
  const firstLeaves = new Map(stored.map(({ column }, i) => [column, i] as const).reverse());
  const origins: (Origin | null)[] = [];
  for (const [i, field] of fields.entries()) {
    const column = file.positions[i]!;
    const { leaves } = parquetSchemaOf([field]);
    if (column === null) {
      if (!field.nullable) return null;
      origins.push(...leaves.map(() => null));
      continue;
    }
    const declared = parquetSchemaOf([file.fields[column]!]).leaves;
    if (declared.length !== leaves.length) return null;
    for (const [within, leaf] of leaves.entries()) {
      const position = firstLeaves.get(column)! + within;
      const own = stored[position];
      const from = declared[within]!;
      const definitions = definitionMap(leaf, from.repetitions);
      if (own?.column !== column || !definitions || !hasLevelsOf(own, from) || !fits(own, from, leaf))
        return null;
      const isInForm =
        own.physicalType === leaf.physicalType && definitions.every((level, at) => level === at);
      origins.push({ leaf, position, form: { physicalType: own.physicalType, definitions }, isInForm });
    }
  }
  return origins;
}

/** The layouts of lists differ in their nodes, but not in their levels. Some writers make a map's key optional. */
function hasLevelsOf({ repetitions }: StoredLeaf, declared: Leaf): boolean {
  const levelsOf = (nodes: number[]): string => nodes.filter((each) => each !== Repetition.required).join();
  return levelsOf(repetitions) === levelsOf(declared.repetitions);
}

/** Whether the stored values mean the same in the leaf. Spark can store a short decimal as an int or a long. */
function fits({ physicalType, width }: StoredLeaf, { type: from }: Leaf, leaf: Leaf): boolean {
  const to = leaf.type;
  if (('scale' in from && from.scale) !== ('scale' in to && to.scale)) return false;
  if (('unit' in from && from.unit) !== ('unit' in to && to.unit)) return false;
  if (to.kind === 'decimal' && (physicalType === Physical.int32 || physicalType === Physical.int64))
    return true;
  return physicalType === leaf.physicalType && (!('size' in to) || width === to.size);
}

/** Whether the chunk has only version 1 pages of PLAIN values or dictionary indexes, as Hudi writes by default. */
function hasPlainPages(chunk: ChunkLocation | undefined): boolean {
  if (!chunk?.pageKinds || !CODECS.includes(chunk.codec)) return false;
  return chunk.pageKinds.every(
    ({ type, encoding }) =>
      (type === PageType.data || type === PageType.dictionary) && ENCODINGS.includes(encoding),
  );
}

/** Writers differ in what they state of NaN, so the range of a floating-point column is never taken on trust. */
function statedRange(
  { physicalType }: Leaf,
  { bounds, nullCount, valueCount }: ChunkLocation,
): ValueRange | null {
  if (nullCount === undefined) return null;
  if (nullCount === valueCount) return { nullCount, bounds: null };
  if (!bounds || bounds.minIsExact === false || bounds.maxIsExact === false) return null;
  if (physicalType === Physical.float || physicalType === Physical.double) return null;
  // The bounds are copied, since they would keep the whole footer in memory.
  return { nullCount, bounds: { min: new Uint8Array(bounds.min), max: new Uint8Array(bounds.max) } };
}
