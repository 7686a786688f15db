import type { ReadableFile } from '@laketender/storage/storage';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { ByteWriter } from 'hyparquet-writer/src/bytewriter.js';
import { serializeTCompactProtocol } from 'hyparquet-writer/src/thrift.js';
import { checkThriftLengths } from './thrift-lengths.ts';

// Parquet's Thrift structures, with statistics left as bytes. The field numbers are those of the format.

export const PageType = { data: 0, dictionary: 2 } as const;
export const Encoding = { plain: 0, plainDictionary: 2, rle: 3, rleDictionary: 8 } as const;
export const Codec = { UNCOMPRESSED: 0, SNAPPY: 1, GZIP: 2, ZSTD: 6 } as const;
export type CodecName = keyof typeof Codec;

export interface PageHeader {
  type: number;
  rawSize: number;
  storedSize: number;
  crc: number | undefined;
  /** The number of values in the page, including nulls. */
  valueCount: number;
  encoding: number;
}

export interface Bounds {
  min: Uint8Array;
  max: Uint8Array;
  /** Undefined if the writer does not say. */
  minIsExact: boolean | undefined;
  maxIsExact: boolean | undefined;
}

/** How many of a chunk's pages have one type and encoding. */
export interface PageKind {
  type: number;
  encoding: number;
  count: number;
}

export interface ChunkLocation {
  offset: number;
  length: number;
  codec: number;
  /** The number of values in all the chunk's pages together. */
  valueCount: number;
  rawSize: number;
  bounds: Bounds | undefined;
  nullCount: number | undefined;
  pageKinds: PageKind[] | undefined;
}

export interface SchemaElement {
  name: string;
  physicalType: number | undefined;
  /** The length of a fixed-length value. */
  width: number | undefined;
  repetition: number;
  children: number;
}

export interface FileLayout {
  /** The schema's elements in depth-first order, including the root. */
  schema: SchemaElement[];
  rowGroups: { rows: number; chunks: ChunkLocation[] }[];
  /** The name and version of the library that wrote the file. */
  writer: string;
}

export type Struct = Record<`field_${number}`, unknown>;

interface RawPage {
  field_1: number;
  field_2: number;
  field_3: number;
  field_4?: number;
  field_5?: { field_1: number; field_2: number };
  field_7?: { field_1: number; field_2: number };
}

interface RawChunk {
  field_4: number;
  field_5: bigint;
  field_6: bigint;
  field_7: bigint;
  field_9: bigint;
  field_11?: bigint;
  field_12?: {
    field_3?: bigint;
    field_5?: Uint8Array;
    field_6?: Uint8Array;
    field_7?: boolean;
    field_8?: boolean;
  };
  field_13?: { field_1: number; field_2: number; field_3: number }[];
}

interface RawFooter {
  field_2: { field_1?: number; field_2?: number; field_3?: number; field_4: Uint8Array; field_5?: number }[];
  field_3: bigint;
  field_4: { field_1: { field_2: bigint; field_3: RawChunk }[]; field_3: bigint; field_5?: bigint }[];
  field_6?: Uint8Array;
}

export function encodeThrift(struct: Struct): Uint8Array {
  const writer = new ByteWriter(64);
  serializeTCompactProtocol(writer, struct);
  return writer.getBytes();
}

/** The header at the start of `bytes`, and its length. */
export function decodePageHeader(bytes: Buffer): { header: PageHeader; length: number } {
  checkThriftLengths(bytes);
  const reader = { view: viewOf(bytes), offset: 0 };
  const raw = deserializeTCompactProtocol(reader) as unknown as RawPage;
  const details = raw.field_5 ?? raw.field_7;
  if (!(raw.field_3 >= 0)) throw new Error('a page has no size');
  return {
    length: reader.offset,
    header: {
      type: raw.field_1,
      rawSize: raw.field_2,
      storedSize: raw.field_3,
      crc: raw.field_4,
      valueCount: details?.field_1 ?? 0,
      encoding: details?.field_2 ?? -1,
    },
  };
}

/** A file has thousands of page headers, which are written by hand since the library goes through BigInt. */
export function encodePageHeader({
  type,
  rawSize,
  storedSize,
  crc,
  valueCount,
  encoding,
}: PageHeader): Uint8Array {
  const bytes: number[] = [];
  // In Thrift's compact encoding, a field begins with the step from the last field's number, and its type.
  const addInt = (value: number): void => {
    bytes.push(0x15);
    let rest = ((value << 1) ^ (value >> 31)) >>> 0;
    for (; rest >= 0x80; rest >>>= 7) bytes.push((rest & 0x7f) | 0x80);
    bytes.push(rest);
  };
  const ints = [type, rawSize, storedSize, ...(crc === undefined ? [] : [crc])];
  ints.forEach(addInt);
  const isData = type === PageType.data;
  bytes.push((((isData ? 5 : 7) - ints.length) << 4) | 0x0c);
  [valueCount, encoding, ...(isData ? [Encoding.rle, Encoding.rle] : [])].forEach(addInt);
  return Uint8Array.from([...bytes, 0, 0]);
}

/**
 * Reads a file's row groups from its footer, and moves each offset by `shift`. The returned `end` is the
 * position in the file at which the row groups end.
 */
export async function readMovedRowGroups(
  file: ReadableFile,
  shift: number,
): Promise<{ rowGroups: Struct[]; rows: number; end: number }> {
  const { raw, start } = await readRawFooter(file);
  const moved = (offset: bigint | undefined): bigint | undefined => offset && offset + BigInt(shift);
  const rowGroups = raw.field_4.map((group) => ({
    ...group,
    field_1: group.field_1.map(({ field_2, field_3: chunk }) => ({
      field_2: moved(field_2),
      field_3: {
        ...chunk,
        field_9: moved(chunk.field_9),
        ...(chunk.field_11 && { field_11: moved(chunk.field_11) }),
      },
    })),
    field_5: moved(group.field_5),
  }));
  return { rowGroups, rows: Number(raw.field_3), end: start };
}

async function readRawFooter(file: ReadableFile): Promise<{ raw: RawFooter; start: number }> {
  const length = (await file.read(file.size - 8, 4)).readUInt32LE();
  const start = file.size - 8 - length;
  const bytes = await file.read(start, length);
  checkThriftLengths(bytes);
  return {
    raw: deserializeTCompactProtocol({ view: viewOf(bytes), offset: 0 }) as unknown as RawFooter,
    start,
  };
}

/** Where a file's column chunks are. */
export async function readFileLayout(file: ReadableFile): Promise<FileLayout> {
  const { raw } = await readRawFooter(file);
  return {
    schema: raw.field_2.map((element) => ({
      name: Buffer.from(element.field_4).toString(),
      physicalType: element.field_1,
      width: element.field_2,
      repetition: element.field_3 ?? 0,
      children: element.field_5 ?? 0,
    })),
    rowGroups: raw.field_4.map((group) => ({
      rows: Number(group.field_3),
      chunks: group.field_1.map((column) => locate(column.field_3)),
    })),
    writer: Buffer.from(raw.field_6 ?? []).toString(),
  };
}

function locate(chunk: RawChunk): ChunkLocation {
  const {
    field_3: nulls,
    field_5: max,
    field_6: min,
    field_7: maxIsExact,
    field_8: minIsExact,
  } = chunk.field_12 ?? {};
  const dictionary = chunk.field_11 ?? 0n;
  return {
    offset: Number(dictionary > 0n && dictionary < chunk.field_9 ? dictionary : chunk.field_9),
    length: Number(chunk.field_7),
    codec: chunk.field_4,
    valueCount: Number(chunk.field_5),
    rawSize: Number(chunk.field_6),
    bounds: min && max && { min, max, minIsExact, maxIsExact },
    nullCount: nulls === undefined ? undefined : Number(nulls),
    pageKinds: chunk.field_13?.map(({ field_1: type, field_2: encoding, field_3: count }) => ({
      type,
      encoding,
      count,
    })),
  };
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}
