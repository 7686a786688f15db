import { DamagedFileError, LaketenderError, messageOf } from '@laketender/common/errors';
import type { ReadableFile } from '@laketender/storage/storage';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { calendarMarkOf, type CalendarMark } from './calendar.ts';
import { checkThriftLengths } from './thrift-lengths.ts';
import { viewOf } from './thrift.ts';

export interface ParquetFooter {
  rowCount: number;
  /** The key-value metadata. It is decoded when it is first used, since Hudi's bloom filter in it is large. */
  readonly keyValues: Map<string, string>;
  /** The keys of `keyValues`. */
  marks: string[];
  calendar: CalendarMark | null;
  /** The top-level columns. */
  columns: ParquetNode[];
  /** Null if the file has no rows. */
  codec: string | null;
  /** The number of nulls in each leaf column, or NaN if a row group does not state it. */
  nullCounts: number[];
  /**
   * The greatest `_hoodie_commit_time`, a column that compaction and clustering preserve. Null if the
   * statistics do not state it.
   */
  lastCommitTime: string | null;
  /** The value range of each timestamp-micros column that has statistics, by the column's dotted path. */
  microsRanges: Map<string, { min: bigint; max: bigint }>;
}

export interface ParquetNode {
  name: string;
  repetition: 'REQUIRED' | 'OPTIONAL' | 'REPEATED';
  /** Null if the node is a group. */
  physicalType: string | null;
  /** The converted type's name, such as `LIST` or `DECIMAL`. */
  annotation: string | null;
  /**
   * The logical type, such as `STRING` or `TIMESTAMP`, from the converted type or the logical type
   * annotation.
   */
  logicalType: string | null;
  precision: number | null;
  scale: number | null;
  children: ParquetNode[];
}

// Parquet's Thrift structures. The field numbers are those of the format.

interface RawElement {
  /** The physical type. */
  field_1?: number;
  /** The repetition. */
  field_3?: number;
  /** The name. */
  field_4: Uint8Array;
  /** The number of children. */
  field_5?: number;
  /** The converted type. */
  field_6?: number;
  /** The scale. */
  field_7?: number;
  /** The precision. */
  field_8?: number;
  /** The logical type, which is a union. */
  field_10?: Record<string, unknown>;
}

interface RawFooter {
  field_2: RawElement[];
  /** The number of rows. */
  field_3: bigint;
  /** The row groups, each with its column chunks. */
  field_4: { field_1: { field_3?: RawChunk }[] }[];
  /** The key-value metadata. */
  field_5?: { field_1: Uint8Array; field_2?: Uint8Array }[];
}

interface RawChunk {
  /** The column's path. */
  field_3: Uint8Array[];
  /** The codec. */
  field_4: number;
  /** The statistics: the deprecated maximum and minimum, the number of nulls, and the maximum and minimum. */
  field_12?: Partial<Record<'field_1' | 'field_2' | 'field_5' | 'field_6', Uint8Array>> & {
    field_3?: bigint;
  };
}

const MAGIC = 'PAR1';
/** No calendar mark is longer than this. */
const MAX_MARK_BYTES = 1024;
/** The type of each field that the format requires of a footer, a row group and a chunk, by its number. */
const REQUIRED = {
  footer: { 1: 'number', 2: 'object', 3: 'bigint', 4: 'object' },
  'row group': { 1: 'object', 2: 'bigint', 3: 'bigint' },
  chunk: {
    1: 'number',
    2: 'object',
    3: 'object',
    4: 'number',
    5: 'bigint',
    6: 'bigint',
    7: 'bigint',
    9: 'bigint',
  },
};

// Each of these lists is indexed by Parquet's own enum values.
const REPETITIONS = ['REQUIRED', 'OPTIONAL', 'REPEATED'] as const;
const PHYSICAL_TYPES = 'BOOLEAN INT32 INT64 INT96 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY'.split(' ');
const CODECS = 'UNCOMPRESSED SNAPPY GZIP LZO BROTLI LZ4 ZSTD LZ4_RAW'.split(' ');
const ANNOTATIONS =
  'UTF8 MAP MAP_KEY_VALUE LIST ENUM DECIMAL DATE TIME_MILLIS TIME_MICROS TIMESTAMP_MILLIS TIMESTAMP_MICROS'.split(
    ' ',
  );

/** The logical type of each converted type. */
const LOGICAL_TYPES = [
  ...'STRING MAP MAP LIST ENUM DECIMAL DATE TIME TIME TIMESTAMP TIMESTAMP'.split(' '),
  ...'UINT_8 UINT_16 UINT_32 UINT_64 INTEGER INTEGER INTEGER INTEGER JSON BSON INTERVAL'.split(' '),
];

/** The members of the union of logical types, by their field number. */
const STATED_TYPES =
  '- STRING MAP LIST ENUM DECIMAL DATE TIME TIMESTAMP INTERVAL INTEGER UNKNOWN JSON BSON UUID'.split(' ');

export async function readParquetFooter(file: ReadableFile): Promise<ParquetFooter> {
  try {
    const raw = await readRawFooter(file);
    const codec = raw.field_4[0]?.field_1[0]?.field_3?.field_4;
    const columns = treeOf(raw.field_2.values()).children;
    const entries = (raw.field_5 ?? []).map(({ field_1, field_2 }) => ({
      key: bufferOf(field_1).toString(),
      value: bufferOf(field_2 ?? new Uint8Array()),
    }));
    const decode = (end?: number): Map<string, string> =>
      new Map(entries.map(({ key, value }) => [key, value.toString('utf8', 0, end)]));
    let keyValues: Map<string, string> | undefined;
    return {
      rowCount: Number(raw.field_3),
      get keyValues() {
        return (keyValues ??= decode());
      },
      marks: entries.map(({ key }) => key),
      calendar: calendarMarkOf(decode(MAX_MARK_BYTES)),
      columns,
      nullCounts: nullCountsOf(raw),
      lastCommitTime: lastCommitTimeOf(raw),
      microsRanges: microsRangesOf(raw, new Set(microsPathsIn(columns))),
      codec: codec === undefined ? null : (CODECS[codec] ?? String(codec)),
    };
  } catch (error) {
    if (error instanceof LaketenderError) throw error;
    throw new DamagedFileError(file.name, `it has no readable Parquet footer (${messageOf(error)})`, {
      cause: error,
    });
  }
}

async function readRawFooter(file: ReadableFile): Promise<RawFooter> {
  if (file.size < 12) throw new Error(`it has only ${file.size} bytes`);
  const tail = await file.read(file.size - 8, 8);
  if (tail.toString('latin1', 4) !== MAGIC) throw new Error(`it does not end with ${MAGIC}`);
  const length = tail.readUInt32LE();
  if (length > file.size - 12) throw new Error(`the footer's length of ${length} bytes is beyond the file`);
  const bytes = await file.read(file.size - 8 - length, length);
  checkThriftLengths(bytes);
  const raw = deserializeTCompactProtocol({ view: viewOf(bytes), offset: 0 }) as unknown as RawFooter;
  assertWhole('footer', raw);
  for (const group of raw.field_4) {
    assertWhole('row group', group);
    for (const { field_3: chunk } of group.field_1) if (chunk) assertWhole('chunk', chunk);
  }
  return raw;
}

function assertWhole(kind: keyof typeof REQUIRED, struct: object): void {
  for (const [number, type] of Object.entries(REQUIRED[kind])) {
    if (typeof Reflect.get(struct, `field_${number}`) !== type)
      throw new Error(`a ${kind} lacks its field ${number}`);
  }
}

function bufferOf({ buffer, byteOffset, length }: Uint8Array): Buffer {
  return Buffer.from(buffer, byteOffset, length);
}

function pathOf(chunk: RawChunk): string {
  return chunk.field_3.map(bufferOf).join('.');
}

/** A chunk's least and greatest value. Each is empty if the statistics do not state it. */
function boundsOf({ field_12: stats }: RawChunk): { min: Buffer; max: Buffer } {
  return {
    min: bufferOf(stats?.field_6 ?? stats?.field_2 ?? new Uint8Array()),
    max: bufferOf(stats?.field_5 ?? stats?.field_1 ?? new Uint8Array()),
  };
}

function nullCountsOf({ field_4: groups }: RawFooter): number[] {
  return (groups[0]?.field_1 ?? []).map((_, leaf) =>
    groups.reduce(
      (sum, { field_1: chunks }) => sum + Number(chunks[leaf]?.field_3?.field_12?.field_3 ?? NaN),
      0,
    ),
  );
}

function lastCommitTimeOf(raw: RawFooter): string | null {
  const times = raw.field_4.map(({ field_1: chunks }) => {
    const chunk = chunks.find(({ field_3 }) => field_3 && pathOf(field_3) === '_hoodie_commit_time')?.field_3;
    return chunk ? boundsOf(chunk).max.toString() : '';
  });
  return times.every((time) => /^\d{14,}$/.test(time)) ? (times.sort().at(-1) ?? null) : null;
}

function microsPathsIn(nodes: ParquetNode[]): string[] {
  return nodes.flatMap(({ name, annotation, children }) =>
    annotation === 'TIMESTAMP_MICROS' ? name : microsPathsIn(children).map((path) => `${name}.${path}`),
  );
}

function microsRangesOf(raw: RawFooter, paths: Set<string>): ParquetFooter['microsRanges'] {
  const ranges: ParquetFooter['microsRanges'] = new Map();
  for (const { field_3: chunk } of paths.size > 0 ? raw.field_4.flatMap((group) => group.field_1) : []) {
    if (!chunk) continue;
    const path = pathOf(chunk);
    const bounds = boundsOf(chunk);
    if (!paths.has(path) || bounds.min.length !== 8 || bounds.max.length !== 8) continue;
    const min = bounds.min.readBigInt64LE();
    const max = bounds.max.readBigInt64LE();
    const known = ranges.get(path) ?? { min, max };
    ranges.set(path, { min: min < known.min ? min : known.min, max: max > known.max ? max : known.max });
  }
  return ranges;
}

function treeOf(elements: Iterator<RawElement, undefined>): ParquetNode {
  const element = elements.next().value;
  if (!element) throw new Error('its schema is cut short');
  const children: ParquetNode[] = [];
  while (children.length < (element.field_5 ?? 0)) children.push(treeOf(elements));
  return {
    name: bufferOf(element.field_4).toString(),
    repetition: REPETITIONS[element.field_3 ?? 0] ?? 'REQUIRED',
    physicalType: PHYSICAL_TYPES[element.field_1 ?? -1] ?? null,
    annotation: ANNOTATIONS[element.field_6 ?? -1] ?? null,
    logicalType: logicalTypeOf(element),
    precision: element.field_8 ?? null,
    scale: element.field_7 ?? null,
    children,
  };
}

function logicalTypeOf({ field_6: converted, field_10: union }: RawElement): string | null {
  const member = Number(Object.keys(union ?? {})[0]?.slice('field_'.length));
  return LOGICAL_TYPES[converted ?? -1] ?? (union ? (STATED_TYPES[member] ?? 'UNSUPPORTED') : null);
}
