import { crc32 } from 'node:zlib';
import { DamagedFileError, LaketenderError, messageOf } from '@laketender/common/errors';
import { reusingAllocator } from '@laketender/storage/storage';
import {
  Codec,
  decodePageHeader,
  Encoding,
  PageType,
  type PageHeader,
} from '@laketender/table-format/parquet/thrift';
import { decompress } from '../parquet/codecs.ts';
import type { Leaf } from '../parquet/parquet-schema.ts';
import type { ColumnRows, StoredForm } from './column-rows.ts';
import { readInto, type Extent } from './local-bytes.ts';

/** One column chunk of a local file. */
export interface StoredChunk extends Extent {
  codec: number;
  rows: number;
  valueCount: number;
  rawSize: number;
  form: StoredForm;
}

/** The form of a chunk that was written for this leaf. */
export function ownFormOf({ physicalType, maxDefinition }: Leaf): StoredForm {
  return { physicalType, definitions: Uint8Array.from({ length: maxDefinition + 1 }, (_, level) => level) };
}

export interface StoredPage {
  offset: number;
  header: PageHeader;
  headerLength: number;
}

/** Room for a page header, whose statistics can hold two long values. */
const HEADER_ROOM = 256 * 1024;
const WINDOW_BYTES = 1024 * 1024;
const allocateWindow = reusingAllocator();
/** The encodings whose pages can be moved. */
export const ENCODINGS: number[] = [Encoding.plain, Encoding.plainDictionary, Encoding.rleDictionary];

/** Reads a chunk's pages, and checks each against its checksum. Only one reader may be in a call at a time. */
export class ChunkReader {
  private window = { offset: 0, bytes: Buffer.alloc(0) as Buffer };
  /** The data pages that were reached so far, each with the number of rows that begin before it. */
  private readonly reached: { offset: number; firstRow: number }[] = [];
  private dictionary: { plain: Buffer; count: number } | undefined;
  /** The next call most often begins in the page with which the last one ended. */
  private last: { offset: number; body: Buffer } | undefined;

  constructor(
    private readonly chunk: StoredChunk,
    private readonly leaf: Leaf,
  ) {}

  /**
   * Adds the pages that hold the chunk's rows from `from` up to `to`. Returns the number of the first row that
   * was added, which can be less than `from`.
   */
  read(into: ColumnRows, from: number, to: number): number {
    return this.reading(() => this.readPages(into, from, to));
  }

  /**
   * Checks every page without decompressing it. Continues `crc` over the page headers, which hold the pages'
   * own checksums.
   */
  check(crc: number): { pages: StoredPage[]; crc: number } {
    return this.reading(() => {
      const found = { pages: [] as StoredPage[], crc };
      for (const page of this.pagesFrom(this.chunk.offset)) {
        found.crc = crc32(this.checkedBytesOf(page).subarray(0, page.headerLength), found.crc);
        found.pages.push(page);
      }
      return found;
    });
  }

  /** Yields each page decompressed. Its body is valid until the next. */
  *decompressed(): Generator<{ header: PageHeader; body: Buffer }> {
    try {
      for (const page of this.pagesFrom(this.chunk.offset))
        yield { header: page.header, body: this.bodyOf(page) };
    } catch (error) {
      throw this.explain(error);
    }
  }

  private reading<T>(work: () => T): T {
    // All readers share the window's memory.
    this.window = { offset: 0, bytes: Buffer.alloc(0) };
    try {
      return work();
    } catch (error) {
      throw this.explain(error);
    }
  }

  private explain(error: unknown): LaketenderError {
    if (error instanceof LaketenderError) return error;
    const cause = `the column ${this.leaf.path.join('.')} is unreadable (${messageOf(error)})`;
    return new DamagedFileError(this.chunk.name, cause, { cause: error });
  }

  private readPages(into: ColumnRows, from: number, to: number): number {
    const { chunk, reached } = this;
    const isFlat = this.leaf.maxRepetition === 0;
    const start = reached.findLast(({ firstRow }) => firstRow <= from);
    if (start && this.dictionary)
      into.addDictionary(this.dictionary.plain, this.dictionary.count, chunk.form);
    let row = start?.firstRow ?? 0;
    let firstRow = row;
    for (const page of this.pagesFrom(start?.offset ?? chunk.offset)) {
      const { offset, header } = page;
      if (header.type === PageType.dictionary) {
        this.dictionary = { plain: Buffer.from(this.bodyOf(page)), count: header.valueCount };
        into.addDictionary(this.dictionary.plain, header.valueCount, chunk.form);
        continue;
      }
      if (header.encoding !== Encoding.plain && !this.dictionary) throw new Error('it has no dictionary');
      if (offset > (reached.at(-1)?.offset ?? -1)) reached.push({ offset, firstRow: row });
      if (isFlat && row + header.valueCount <= from) {
        firstRow = row += header.valueCount;
        continue;
      }
      const before = into.rowCount;
      into.addPage(this.bodyOf(page), header, chunk.form);
      row += into.rowCount - before;
      // A row of a repeated leaf can go on in the next page.
      if (to < chunk.rows && row >= (isFlat ? to : to + 1)) return firstRow;
    }
    if (row !== chunk.rows) throw new Error(`it has ${row} rows, and its row group ${chunk.rows}`);
    return firstRow;
  }

  private *pagesFrom(start: number): Generator<StoredPage> {
    const { chunk } = this;
    const end = chunk.offset + chunk.length;
    for (let offset = start; offset < end;) {
      const { header, length } = decodePageHeader(this.bytesAt(offset, Math.min(HEADER_ROOM, end - offset)));
      const size = length + header.storedSize;
      const fail = (fault: string): never => {
        throw new Error(`the page at offset ${offset} ${fault}`);
      };
      if (offset + size > end) fail('is longer than its column');
      // No checksum covers the page header, and memory is allocated by its value count and raw size.
      if (!(
        header.valueCount >= 0 &&
        header.valueCount <= chunk.valueCount &&
        header.rawSize <= chunk.rawSize
      ))
        fail('claims more than its column holds');
      const isInPlace =
        header.type === PageType.data || (header.type === PageType.dictionary && offset === chunk.offset);
      if (!isInPlace || !ENCODINGS.includes(header.encoding))
        fail('is of a kind that the footer does not list');
      yield { offset, header, headerLength: length };
      offset += size;
    }
  }

  private bodyOf(page: StoredPage): Buffer {
    const { offset, header, headerLength } = page;
    if (this.last?.offset === offset) return this.last.body;
    const body = decompress(
      this.chunk.codec,
      this.checkedBytesOf(page).subarray(headerLength),
      header.rawSize,
    );
    if (this.chunk.codec !== Codec.UNCOMPRESSED) this.last = { offset, body };
    return body;
  }

  private checkedBytesOf({ offset, header, headerLength }: StoredPage): Buffer {
    const bytes = this.bytesAt(offset, headerLength + header.storedSize);
    if (header.crc !== undefined && crc32(bytes.subarray(headerLength)) !== header.crc >>> 0)
      throw new Error(`the page at offset ${offset} fails its checksum`);
    return bytes;
  }

  private bytesAt(offset: number, length: number): Buffer {
    const { chunk } = this;
    if (offset < this.window.offset || offset + length > this.window.offset + this.window.bytes.length) {
      const size = Math.max(length, Math.min(WINDOW_BYTES, chunk.offset + chunk.length - offset));
      this.window = { offset, bytes: readInto(allocateWindow(size), chunk, offset) };
    }
    const start = offset - this.window.offset;
    return this.window.bytes.subarray(start, start + length);
  }
}
