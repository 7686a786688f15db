import { promisify } from 'node:util';
import { crc32, gunzip } from 'node:zlib';
import { DamagedFileError, LaketenderError, messageOf } from '@laketender/common/errors';
import { reusingAllocator, type Allocator, type ReadableFile } from '@laketender/storage/storage';
import {
  Codec,
  decodePageHeader,
  PageType,
  readFileLayout,
  type ChunkLocation,
  type FileLayout,
} from './thrift.ts';

/** A file's rows from `start` up to, but not including, `end`. */
export interface RowRun {
  start: number;
  end: number;
}

const WINDOW = 4 * 1024 * 1024;
/** Room for a page header, whose statistics can hold two long values. */
const HEADER_ROOM = 256 * 1024;

/**
 * Checks each page of a Parquet file against its checksum. DuckDB verifies no checksum, not even gzip's own,
 * so a flipped bit would otherwise become a wrong row. `columns` (for a file without nested columns) and
 * `rows` limit the check to the parts that will be read.
 */
export async function checkPages(file: ReadableFile, columns?: string[], rows?: RowRun): Promise<FileLayout> {
  const allocate = reusingAllocator();
  try {
    const layout = await readFileLayout(file);
    const { schema, rowGroups } = layout;
    const isRead = (_: unknown, position: number): boolean =>
      columns?.includes(schema[position + 1]?.name ?? '') ?? true;
    let end = 0;
    for (const group of rowGroups) {
      end += group.rows;
      if (group.rows === 0 || (rows && (end <= rows.start || end - group.rows >= rows.end))) continue;
      for (const chunk of group.chunks.filter(isRead)) await checkChunk(file, chunk, allocate);
    }
    return layout;
  } catch (error) {
    if (error instanceof LaketenderError) throw error;
    throw new DamagedFileError(file.name, `a Parquet page is unreadable (${messageOf(error)})`, {
      cause: error,
    });
  }
}

async function checkChunk(file: ReadableFile, chunk: ChunkLocation, allocate: Allocator): Promise<void> {
  const end = chunk.offset + chunk.length;
  let window: Buffer = Buffer.alloc(0);
  let offset = chunk.offset;
  const atLeast = async (length: number): Promise<Buffer> => {
    if (window.length >= Math.min(length, end - offset)) return window;
    return (window = await file.read(offset, Math.min(Math.max(length, WINDOW), end - offset), allocate));
  };
  while (offset < end) {
    const { header, length } = decodePageHeader(await atLeast(HEADER_ROOM));
    const size = length + header.storedSize;
    if (offset + size > end) throw new Error(`the page at offset ${offset} is longer than its column`);
    // No checksum covers the page header, and a reader allocates memory by its value count and raw size.
    if (header.valueCount > chunk.valueCount || header.rawSize > chunk.rawSize)
      throw new Error(`the page at offset ${offset} claims more than its column holds`);
    const body = (await atLeast(size)).subarray(length, size);
    if (header.crc !== undefined) {
      if (crc32(body) !== header.crc >>> 0)
        throw new Error(`the page at offset ${offset} fails its checksum`);
    } else if (
      chunk.codec === Codec.GZIP &&
      (header.type === PageType.data || header.type === PageType.dictionary)
    ) {
      await promisify(gunzip)(body, { maxOutputLength: Math.max(header.rawSize, 1), chunkSize: 1024 * 1024 });
    }
    offset += size;
    window = window.subarray(size);
  }
}
