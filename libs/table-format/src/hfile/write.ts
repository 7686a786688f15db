import { gzipSync } from 'node:zlib';
import { int32, int64 } from '../storage/big-endian.ts';
import {
  BLOCK_HEADER_SIZE,
  CODECS,
  FILE_INFO_PREFIX,
  type HFileEntry,
  MAGIC,
  MAJOR_VERSION,
  TRAILER_FIELD,
  TRAILER_SIZE,
} from './layout.ts';
import { type ProtoField, writeDelimitedMessage, writeMessage } from './protobuf.ts';

/**
 * Hudi's own reader takes the size of a block's checksums off the end of its content. At this block size that is
 * less than one cell, so no cell is lost.
 */
const DATA_BLOCK_SIZE = 64 * 1024;
const BYTES_PER_CHECKSUM = 16 * 1024;
const MAX_KEY_SIZE = 0x7fff;
const COMPARATOR = 'org.apache.hudi.io.storage.HoodieHBaseKVComparator';
/** What follows the row key in a cell's key: no column family, the greatest timestamp, and the type "put". */
const KEY_SUFFIX = Buffer.from('007fffffffffffffff04', 'hex');

interface DataBlock {
  firstKey: Buffer;
  cells: Buffer[];
  size: number;
}

/** Makes a gzipped HFile with a one-level index. The entries may come in any order. */
export function writeHFile(entries: readonly HFileEntry[], info: ReadonlyMap<string, Buffer>): Buffer {
  const sorted = entries.toSorted((a, b) => a.key.compare(b.key));
  const parts: Buffer[] = [];
  let size = 0;
  const append = (part: Buffer): number => {
    parts.push(part);
    size += part.length;
    return size - part.length;
  };

  const index: Buffer[] = [];
  let lastDataBlock = -1;
  for (const { firstKey, cells } of dataBlocksOf(sorted)) {
    const block = frame(MAGIC.data, Buffer.concat(cells), lastDataBlock);
    lastDataBlock = append(block);
    index.push(Buffer.concat([int64(lastDataBlock), int32(block.length), vint(firstKey.length), firstKey]));
  }
  const rootIndex = Buffer.concat(index);
  const rootIndexOffset = append(frame(MAGIC.rootIndex, rootIndex));
  // Readers expect the index of meta blocks even when there are none.
  append(frame(MAGIC.rootIndex, Buffer.alloc(0)));
  const fileInfoOffset = append(frame(MAGIC.fileInfo, fileInfo(info, sorted.at(-1))));
  append(
    trailer([
      [TRAILER_FIELD.fileInfoOffset, fileInfoOffset],
      [TRAILER_FIELD.rootIndexOffset, rootIndexOffset],
      [TRAILER_FIELD.indexSize, rootIndex.length],
      [TRAILER_FIELD.totalSize, size + TRAILER_SIZE],
      [TRAILER_FIELD.dataBlockCount, index.length],
      [TRAILER_FIELD.metaBlockCount, 0],
      [TRAILER_FIELD.entryCount, sorted.length],
      [TRAILER_FIELD.indexLevels, 1],
      [TRAILER_FIELD.firstDataBlockOffset, sorted.length > 0 ? 0 : -1],
      [TRAILER_FIELD.lastDataBlockOffset, lastDataBlock],
      [TRAILER_FIELD.comparator, Buffer.from(COMPARATOR)],
      [TRAILER_FIELD.codec, CODECS.indexOf('gzip')],
    ]),
  );
  return Buffer.concat(parts);
}

function dataBlocksOf(sorted: HFileEntry[]): DataBlock[] {
  const blocks: DataBlock[] = [];
  for (const [position, entry] of sorted.entries()) {
    const key = cellKey(entry.key);
    const cell = Buffer.concat([int32(key.length), int32(entry.value.length), key, entry.value, vint(0)]);
    let block = blocks.at(-1);
    // The index finds a key in one block only.
    const repeatsKey = sorted[position - 1]?.key.equals(entry.key);
    if (!block || (block.size + cell.length > DATA_BLOCK_SIZE && !repeatsKey)) {
      block = { firstKey: key, cells: [], size: 0 };
      blocks.push(block);
    }
    block.cells.push(cell);
    block.size += cell.length;
  }
  return blocks;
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
