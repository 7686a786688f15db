import { open, type FileHandle } from 'node:fs/promises';
import { reusingAllocator, type ReadableFile } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import {
  Codec,
  encodePageHeader,
  encodeThrift,
  Encoding,
  PageType,
  readMovedRowGroups,
  type Bounds,
  type CodecName,
  type PageHeader,
  type PageKind,
  type Struct,
} from '@laketender/table-format/parquet/thrift';
import type { ParquetSchema } from './parquet-schema.ts';

export interface Page {
  header: PageHeader;
  /** The stored bytes, in pieces. */
  body: Uint8Array[];
}

export interface Statistics {
  nullCount: number;
  bounds: Bounds | undefined;
}

export interface Chunk {
  pages: Page[];
  statistics?: Statistics;
}

/** What the footer needs to know of a chunk's pages. */
export interface PageSummary {
  storedSize: number;
  rawSize: number;
  valueCount: number;
  /** The stored size of the dictionary page, or 0 without one. */
  dictionarySize: number;
  kinds: PageKind[];
}

export function summaryOf(pages: { header: PageHeader; headerLength: number }[]): PageSummary {
  const summary: PageSummary = { storedSize: 0, rawSize: 0, valueCount: 0, dictionarySize: 0, kinds: [] };
  for (const { header, headerLength } of pages) {
    const { type, encoding } = header;
    summary.storedSize += headerLength + header.storedSize;
    summary.rawSize += headerLength + header.rawSize;
    if (type === PageType.dictionary) summary.dictionarySize = summary.storedSize;
    else summary.valueCount += header.valueCount;
    const kind = summary.kinds.find((each) => each.type === type && each.encoding === encoding);
    if (kind) kind.count++;
    else summary.kinds.push({ type, encoding, count: 1 });
  }
  return summary;
}

const MAGIC = Buffer.from('PAR1');
const MIN_WRITE_BYTES = 64 * 1024;
const COPY_BYTES = 8 * 1024 * 1024;

/** Lays finished pages out as a Parquet file: each row group's chunks in the order of the schema's leaves. */
export class ParquetWriter {
  /** For each leaf, the bytes written so far. */
  readonly sizes: { compressed: number; uncompressed: number }[];
  private readonly path: string;
  private readonly schema: ParquetSchema;
  private readonly codec: CodecName;
  private handle: FileHandle | undefined;
  private readonly rowGroups: Struct[] = [];
  private group = { columns: [] as Struct[], start: MAGIC.length, rawSize: 0 };
  private readonly waiting: Uint8Array[] = [];
  private offset = 0;
  private written = 0;
  private rows = 0;

  constructor(path: string, schema: ParquetSchema, codec: CodecName) {
    this.path = path;
    this.schema = schema;
    this.codec = codec;
    this.sizes = schema.leaves.map(() => ({ compressed: 0, uncompressed: 0 }));
  }

  /** Writes the next leaf's chunk of a row group of `rows` rows. */
  async writeChunk({ pages, statistics }: Chunk, rows: number): Promise<void> {
    const headers = pages.map((page) => encodePageHeader(page.header));
    await this.append(pages.flatMap((page, i) => [headers[i]!, ...page.body]));
    const summary = summaryOf(pages.map(({ header }, i) => ({ header, headerLength: headers[i]!.length })));
    this.endChunk(summary, statistics, rows);
  }

  /** Like `writeChunk`, for pages that already have their headers. `summarize` is called after the last block. */
  async copyChunk(
    blocks: Iterable<Uint8Array>,
    summarize: () => PageSummary,
    statistics: Statistics | undefined,
    rows: number,
  ): Promise<void> {
    for (const block of blocks) await this.append([block]);
    this.endChunk(summarize(), statistics, rows);
  }

  /** Copies all the row groups of a file that this class wrote with the same schema. */
  async copyRowGroups(file: ReadableFile): Promise<void> {
    const shift = Math.max(this.offset, MAGIC.length) - MAGIC.length;
    const { rowGroups, rows, end } = await readMovedRowGroups(file, shift);
    const allocate = reusingAllocator();
    for (let at = MAGIC.length; at < end; at += COPY_BYTES)
      await this.append([await file.read(at, Math.min(COPY_BYTES, end - at), allocate)]);
    this.rowGroups.push(...rowGroups);
    this.rows += rows;
    this.group.start = Math.max(this.offset, MAGIC.length);
  }

  /** Writes the footer, and returns the file's size. */
  async finish(keyValues: Record<string, string> = {}): Promise<number> {
    const entries = Object.entries(keyValues).map(([key, value]) => ({ field_1: key, field_2: value }));
    const footer = encodeThrift({
      field_1: 1,
      field_2: this.schema.elements,
      field_3: BigInt(this.rows),
      field_4: this.rowGroups,
      field_5: entries.length > 0 ? entries : undefined,
      // Readers distrust the statistics of a file whose writer's name they cannot parse.
      field_6: 'laketender version 1.0.0 (build 0)',
      field_7: this.schema.leaves.map(() => ({ field_1: {} })),
    });
    const length = Buffer.alloc(4);
    length.writeUInt32LE(footer.length);
    await this.append([footer, length, MAGIC], true);
    await this.close();
    return this.offset;
  }

  /** Safe to call at any time, and more than once. */
  async close(): Promise<void> {
    const { handle } = this;
    this.handle = undefined;
    await handle
      ?.close()
      .catch((error: unknown) => Promise.reject(new StorageError('write', this.path, error)));
  }

  private endChunk(summary: PageSummary, statistics: Statistics | undefined, rows: number): void {
    const { storedSize, rawSize, valueCount, dictionarySize, kinds } = summary;
    const position = this.group.columns.length;
    const leaf = this.schema.leaves[position]!;
    const start = this.offset - storedSize;
    this.group.columns.push({
      field_2: BigInt(start),
      field_3: {
        field_1: leaf.physicalType,
        field_2: [...new Set([Encoding.rle, ...kinds.map(({ encoding }) => encoding)])],
        field_3: leaf.path,
        field_4: Codec[this.codec],
        field_5: BigInt(valueCount),
        field_6: BigInt(rawSize),
        field_7: BigInt(storedSize),
        field_9: BigInt(start + dictionarySize),
        field_11: dictionarySize > 0 ? BigInt(start) : undefined,
        field_12: statistics && {
          field_3: BigInt(statistics.nullCount),
          field_5: statistics.bounds?.max,
          field_6: statistics.bounds?.min,
          field_7: statistics.bounds?.maxIsExact,
          field_8: statistics.bounds?.minIsExact,
        },
        // Hudi's binary-copy clustering fails on a chunk without these counts.
        field_13: kinds.map(({ type, encoding, count }) => ({
          field_1: type,
          field_2: encoding,
          field_3: count,
        })),
      },
    });
    this.group.rawSize += rawSize;
    this.sizes[position]!.compressed += storedSize;
    this.sizes[position]!.uncompressed += rawSize;
    if (this.group.columns.length === this.schema.leaves.length) this.endRowGroup(rows);
  }

  private endRowGroup(rows: number): void {
    const { columns, start, rawSize } = this.group;
    this.rowGroups.push({
      field_1: columns,
      field_2: BigInt(rawSize),
      field_3: BigInt(rows),
      field_5: BigInt(start),
      field_6: BigInt(this.offset - start),
    });
    this.rows += rows;
    this.group = { columns: [], start: this.offset, rawSize: 0 };
  }

  /**
   * Small pieces are buffered until there are enough to write. They are copied, since the caller may reuse
   * their memory once this returns.
   */
  private async append(pieces: Uint8Array[], isLast = false): Promise<void> {
    const all = this.offset === 0 ? [MAGIC, ...pieces] : pieces;
    this.offset += all.reduce((sum, piece) => sum + piece.length, 0);
    if (!isLast && this.offset - this.written < MIN_WRITE_BYTES)
      return void this.waiting.push(Buffer.concat(all));
    try {
      let left = [...this.waiting.splice(0), ...all].filter((piece) => piece.length > 0);
      this.handle ??= await open(this.path, 'wx');
      // A disk that fills up cuts one write short, and only fails the next.
      while (left.length > 0) {
        const { bytesWritten } = await this.handle.writev(left);
        this.written += bytesWritten;
        left = without(bytesWritten, left);
      }
    } catch (error) {
      throw new StorageError('write', this.path, error);
    }
  }
}

function without(bytes: number, pieces: Uint8Array[]): Uint8Array[] {
  let skip = bytes;
  return pieces.flatMap((piece) => {
    const rest = piece.subarray(Math.min(skip, piece.length));
    skip -= piece.length - rest.length;
    return rest.length > 0 ? [rest] : [];
  });
}
