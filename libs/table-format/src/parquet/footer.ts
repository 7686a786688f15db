import { DamagedFileError, LaketenderError, messageOf } from '@laketender/common/errors';
import type { ReadableFile } from '@laketender/storage/storage';
import reader from 'parquetjs-lite/lib/reader.js';
import { calendarMarkOf, type CalendarMark } from './calendar.ts';
import { splitFooter } from './key-values.ts';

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

interface RawElement {
  name: string;
  type: number | null;
  repetition_type: number | null;
  converted_type: number | null;
  /** A Thrift union. parquetjs-lite skips the members that it does not know. */
  logicalType: Record<string, object | null> | null;
  num_children: number | null;
  precision: number | null;
  scale: number | null;
}

interface RawFooter {
  num_rows: { valueOf(): number };
  schema: RawElement[];
  row_groups: { columns: { meta_data: RawChunk | null }[] }[];
}

interface RawChunk {
  codec: number;
  path_in_schema: string[];
  /** parquetjs-lite returns a string for any bytes that happen to be valid UTF-8. */
  statistics:
    | (Record<'min' | 'max' | 'min_value' | 'max_value', Buffer | string | null> & {
        null_count: { valueOf(): number } | null;
      })
    | null;
}

/** No calendar mark is longer than this. */
const MAX_MARK_BYTES = 1024;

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

export async function readParquetFooter(file: ReadableFile): Promise<ParquetFooter> {
  try {
    const { rest, entries } = await splitFooter(file);
    const envelope = new reader.ParquetEnvelopeReader(
      (offset, length) => Promise.resolve(rest.subarray(offset, offset + length)),
      () => {},
      rest.length,
    );
    const raw = (await envelope.readFooter()) as RawFooter;
    const codec = raw.row_groups[0]?.columns[0]?.meta_data?.codec;
    const columns = treeOf(raw.schema.values()).children;
    const decode = (end?: number): Map<string, string> =>
      new Map(entries.map(({ key, value }) => [key, value.toString('utf8', 0, end)]));
    let keyValues: Map<string, string> | undefined;
    return {
      rowCount: Number(raw.num_rows),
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

function nullCountsOf({ row_groups: groups }: RawFooter): number[] {
  return (groups[0]?.columns ?? []).map((_, leaf) =>
    groups.reduce(
      (sum, { columns }) => sum + Number(columns[leaf]?.meta_data?.statistics?.null_count ?? NaN),
      0,
    ),
  );
}

function lastCommitTimeOf(raw: RawFooter): string | null {
  const times = raw.row_groups.map(({ columns }) => {
    const chunk = columns.find(
      ({ meta_data }) => meta_data?.path_in_schema[0] === '_hoodie_commit_time',
    )?.meta_data;
    return String(chunk?.statistics?.max_value ?? chunk?.statistics?.max ?? '');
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
  for (const { meta_data: chunk } of paths.size > 0 ? raw.row_groups.flatMap(({ columns }) => columns) : []) {
    const [path = '', stats] = [chunk?.path_in_schema.join('.'), chunk?.statistics];
    const [minBytes, maxBytes] = [stats?.min_value ?? stats?.min, stats?.max_value ?? stats?.max].map(
      (value) => Buffer.from(value ?? ''),
    );
    if (!paths.has(path) || minBytes?.length !== 8 || maxBytes?.length !== 8) continue;
    const min = minBytes.readBigInt64LE();
    const max = maxBytes.readBigInt64LE();
    const known = ranges.get(path) ?? { min, max };
    ranges.set(path, { min: min < known.min ? min : known.min, max: max > known.max ? max : known.max });
  }
  return ranges;
}

function treeOf(elements: Iterator<RawElement, undefined>): ParquetNode {
  const element = elements.next().value;
  if (!element) throw new Error('its schema is cut short');
  const children: ParquetNode[] = [];
  while (children.length < (element.num_children ?? 0)) children.push(treeOf(elements));
  return {
    name: element.name,
    repetition: REPETITIONS[element.repetition_type ?? 0] ?? 'REQUIRED',
    physicalType: PHYSICAL_TYPES[element.type ?? -1] ?? null,
    annotation: ANNOTATIONS[element.converted_type ?? -1] ?? null,
    logicalType: logicalTypeOf(element),
    precision: element.precision,
    scale: element.scale,
    children,
  };
}

function logicalTypeOf({ converted_type: converted, logicalType }: RawElement): string | null {
  const stated = logicalType && (Object.keys(logicalType).find((name) => logicalType[name]) ?? 'UNSUPPORTED');
  return LOGICAL_TYPES[converted ?? -1] ?? stated;
}
