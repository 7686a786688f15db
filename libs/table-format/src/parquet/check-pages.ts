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

/** Picks column chunks, by their top-level column's position and name, and by their row group's rows. */
export type ChunkFilter = (place: { column: number; name: string; rows: RowRun }) => boolean;

const WINDOW = 4 * 1024 * 1024;
/** Room for a page header, whose statistics can hold two long values. */
const HEADER_ROOM = 256 * 1024;

/**
 * Checks each page of a Parquet file against its checksum. DuckDB verifies no checksum, not even gzip's own,
 * so a flipped bit would otherwise become a wrong row. `isRead` limits the check to the chunks that will be read.
 */
export function checkPages(file: ReadableFile, isRead: ChunkFilter = () => true): Promise<FileLayout> {
  const allocate = reusingAllocator();
  return readingPages(file, async () => {
    const layout = await readFileLayout(file);
    for (const chunk of chunksOf(layout, isRead)) await checkChunk(file, chunk, allocate);
    return layout;
  });
}

/** The chunks that the filter picks, of the row groups that have rows. */
export function chunksOf({ schema, rowGroups }: FileLayout, isPicked: ChunkFilter): ChunkLocation[] {
  const leaves: { column: number; name: string }[] = [];
  let top = { column: -1, name: '' };
  let within = 0;
  for (const { name, physicalType, children } of schema.slice(1)) {
    if (within === 0) top = { column: top.column + 1, name };
    within = Math.max(within - 1, 0) + children;
    if (physicalType !== undefined && children === 0) leaves.push(top);
  }
  let end = 0;
  return rowGroups.flatMap(({ rows: count, chunks }) => {
    const rows = { start: end, end: (end += count) };
    return count === 0 ? [] : chunks.filter((_, leaf) => isPicked({ ...(leaves[leaf] ?? top), rows }));
  });
}

/** Runs `read`, and reports a failure to decode the file as damage. */
export async function readingPages<T>(file: ReadableFile, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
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
