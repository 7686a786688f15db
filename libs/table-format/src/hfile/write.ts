import { gzipSync } from 'node:zlib';
import { int32, int64 } from '../big-endian.ts';
import {
  BLOCK_HEADER_SIZE,
  CODECS,
  FILE_INFO_PREFIX,
  MAGIC,
  MAJOR_VERSION,
  TRAILER_FIELD,
  TRAILER_SIZE,
  type HFileEntry,
} from './layout.ts';
import { writeDelimitedMessage, writeMessage, type ProtoField } from './protobuf.ts';

/**
 * Hudi's own reader takes the size of a block's checksums off the end of its content. At this block size that
 * is less than one cell, so no cell is lost.
 */
const DATA_BLOCK_SIZE = 64 * 1024;
const BYTES_PER_CHECKSUM = 16 * 1024;
const MAX_KEY_SIZE = 0x7fff;
const COMPARATOR = 'org.apache.hudi.io.storage.HoodieHBaseKVComparator';
/** What follows the row key in a cell's key: no column family, the greatest timestamp, and the type "put". */
const KEY_SUFFIX = Buffer.from('007fffffffffffffff04', 'hex');

/** Makes a gzipped HFile with a one-level index. The entries may come in any order. */
export function writeHFile(entries: readonly HFileEntry[], info: ReadonlyMap<string, Buffer>): Buffer {
  const writer = new HFileWriter();
  for (const entry of entries.toSorted((a, b) => a.key.compare(b.key))) writer.add(entry);
  return writer.finish(info);
}

/** Writes an HFile from entries added in key order. Only the last block is kept uncompressed in memory. */
export class HFileWriter {
  private readonly parts: Buffer[] = [];
  private readonly index: Buffer[] = [];
  private size = 0;
  private count = 0;
  private lastDataBlock = -1;
  private last: HFileEntry | undefined;
  private open: { firstKey: Buffer; cells: Buffer[]; size: number } | undefined;

  add(entry: HFileEntry): void {
    const key = cellKey(entry.key);
    const cell = Buffer.concat([int32(key.length), int32(entry.value.length), key, entry.value, vint(0)]);
    // The index points to only one block for a key, so entries with the same key must stay in one block.
    const repeatsKey = this.last?.key.equals(entry.key);
    if (this.open && this.open.size + cell.length > DATA_BLOCK_SIZE && !repeatsKey) this.closeBlock();
    this.open ??= { firstKey: key, cells: [], size: 0 };
    this.open.cells.push(cell);
    this.open.size += cell.length;
    this.last = entry;
    this.count++;
  }

  finish(info: ReadonlyMap<string, Buffer>, metaBlock?: { name: string; content: Buffer }): Buffer {
    this.closeBlock();
    const metaIndex: Buffer[] = [];
    if (metaBlock) {
      const block = frame(MAGIC.meta, metaBlock.content);
      metaIndex.push(indexEntry(this.append(block), block, Buffer.from(metaBlock.name)));
    }
    const rootIndex = Buffer.concat(this.index);
    const rootIndexOffset = this.append(frame(MAGIC.rootIndex, rootIndex));
    // Readers expect the index of meta blocks even when there are none.
    this.append(frame(MAGIC.rootIndex, Buffer.concat(metaIndex)));
    const fileInfoOffset = this.append(frame(MAGIC.fileInfo, fileInfo(info, this.last)));
    this.append(
      trailer([
        [TRAILER_FIELD.fileInfoOffset, fileInfoOffset],
        [TRAILER_FIELD.rootIndexOffset, rootIndexOffset],
        [TRAILER_FIELD.indexSize, rootIndex.length],
        [TRAILER_FIELD.totalSize, this.size + TRAILER_SIZE],
        [TRAILER_FIELD.dataBlockCount, this.index.length],
        [TRAILER_FIELD.metaBlockCount, metaIndex.length],
        [TRAILER_FIELD.entryCount, this.count],
        [TRAILER_FIELD.indexLevels, 1],
        [TRAILER_FIELD.firstDataBlockOffset, this.count > 0 ? 0 : -1],
        [TRAILER_FIELD.lastDataBlockOffset, this.lastDataBlock],
        [TRAILER_FIELD.comparator, Buffer.from(COMPARATOR)],
        [TRAILER_FIELD.codec, CODECS.indexOf('gzip')],
      ]),
    );
    return Buffer.concat(this.parts);
  }

  private closeBlock(): void {
    if (!this.open) return;
    const block = frame(MAGIC.data, Buffer.concat(this.open.cells), this.lastDataBlock);
    this.lastDataBlock = this.append(block);
    this.index.push(indexEntry(this.lastDataBlock, block, this.open.firstKey));
    this.open = undefined;
  }

  /** Appends a part to the file, and returns its offset. */
  private append(part: Buffer): number {
    this.parts.push(part);
    this.size += part.length;
    return this.size - part.length;
  }
}

function indexEntry(offset: number, block: Buffer, key: Buffer): Buffer {
  return Buffer.concat([int64(offset), int32(block.length), vint(key.length), key]);
}

function cellKey(key: Buffer): Buffer {
  if (key.length > MAX_KEY_SIZE) {
    throw new RangeError(`An HFile key holds at most ${MAX_KEY_SIZE} bytes, and this one has ${key.length}.`);
  }
  return Buffer.concat([int32(key.length).subarray(2), key, KEY_SUFFIX]);
}

function frame(magic: string, content: Buffer, previousOffset = -1): Buffer {
  const stored = gzipSync(content);
  const storedWithHeader = BLOCK_HEADER_SIZE + stored.length;
  // Readers expect room for checksums even when the type is "none".
  const checksums = Buffer.alloc(Math.ceil(storedWithHeader / BYTES_PER_CHECKSUM) * 4);
  return Buffer.concat([
    Buffer.from(magic),
    int32(stored.length + checksums.length),
    int32(content.length),
    int64(previousOffset),
    Buffer.of(0),
    int32(BYTES_PER_CHECKSUM),
    int32(storedWithHeader),
    stored,
    checksums,
  ]);
}

function fileInfo(given: ReadonlyMap<string, Buffer>, last: HFileEntry | undefined): Buffer {
  const info = new Map([
    ['KEY_VALUE_VERSION', int32(1)],
    ['MAX_MEMSTORE_TS_KEY', int64(0)],
    ['hfile.AVG_KEY_LEN', int32(0)],
    ['hfile.AVG_VALUE_LEN', int32(0)],
    ['hfile.CREATE_TIME_TS', int64(0)],
    ...given,
  ]);
  if (last) info.set('hfile.LASTKEY', cellKey(last.key));
  const pairs = [...info].map(([name, value]): ProtoField => [
    1,
    writeMessage([
      [1, Buffer.from(name)],
      [2, value],
    ]),
  ]);
  return Buffer.concat([Buffer.from(FILE_INFO_PREFIX), writeDelimitedMessage(pairs)]);
}

function trailer(fields: ProtoField[]): Buffer {
  const bytes = Buffer.alloc(TRAILER_SIZE);
  Buffer.concat([Buffer.from(MAGIC.trailer), writeDelimitedMessage(fields)]).copy(bytes);
  // The minor version is the first byte of four, and the major version the rest.
  bytes.set([3, 0, 0, MAJOR_VERSION], TRAILER_SIZE - 4);
  return bytes;
}

/** Hadoop's variable-length integer, for values up to 65,535. */
function vint(value: number): Buffer {
  if (value < 0x80) return Buffer.of(value);
  return value < 0x100 ? Buffer.of(0x8f, value) : Buffer.of(0x8e, value >> 8, value & 0xff);
}
