import { parsing, UnsupportedError } from '@laketender/common/errors';
import { blockAt, type Block } from './block.ts';
import {
  CODECS,
  FILE_INFO_PREFIX,
  MAGIC,
  MAJOR_VERSION,
  TRAILER_FIELD,
  TRAILER_SIZE,
  type HFileEntry,
} from './layout.ts';
import { readDelimitedMessage, readMessage } from './protobuf.ts';

export interface HFile {
  /** Hudi keeps the Avro schema of the values under `schema`. */
  info: Map<string, Buffer>;
  /**
   * The entries in key order. Blocks are decompressed as the iteration reaches them, so iterating can also
   * throw on damage.
   */
  entries: Iterable<HFileEntry>;
}

/** Index, meta and bloom filter blocks can stand between the data blocks. A scan needs none of them. */
const SKIPPED_BLOCKS = ['IDXLEAF2', 'IDXINTE2', MAGIC.meta, 'BLMFBLK2'];

interface Trailer {
  codec: 'gzip' | 'none';
  fileInfoOffset: number;
  rootIndexOffset: number;
  entryCount: number;
}

export function readHFile(bytes: Buffer, fileName: string): HFile {
  const trailer = parsing(fileName, 'its HFile trailer', () => readTrailer(bytes, fileName));
  const blocks = bytes.subarray(0, -TRAILER_SIZE);
  const info = parsing(fileName, 'its HFile info', () =>
    readInfo(blockAt(blocks, trailer.fileInfoOffset, trailer.codec)),
  );
  return { info, entries: { [Symbol.iterator]: () => scan(blocks, trailer, info, fileName) } };
}

function readTrailer(bytes: Buffer, fileName: string): Trailer {
  const refuse = (what: string): never => {
    throw new UnsupportedError(`${fileName}: ${what} is not supported.`);
  };
  const trailer = bytes.subarray(-TRAILER_SIZE);
  if (trailer.length < TRAILER_SIZE || trailer.toString('latin1', 0, 8) !== MAGIC.trailer) {
    throw new RangeError('the file does not end with one');
  }
  const version = trailer.readUIntBE(TRAILER_SIZE - 3, 3);
  if (version !== MAJOR_VERSION) refuse(`HFile version ${version}`);

  const fields = new Map(readDelimitedMessage(trailer.subarray(8)));
  const number = (name: keyof typeof TRAILER_FIELD): number => {
    const value = fields.get(TRAILER_FIELD[name]);
    if (typeof value !== 'number') throw new RangeError(`it lacks the field ${name}`);
    return value;
  };
  // Hudi's own HFile writer stores an empty key, which means none.
  const key = fields.get(TRAILER_FIELD.encryptionKey);
  if (Buffer.isBuffer(key) && key.length > 0) refuse('an encrypted HFile');
  const codec = fields.has(TRAILER_FIELD.codec) ? CODECS[number('codec')] : 'none';
  return {
    codec:
      codec === 'gzip' || codec === 'none' ? codec : refuse(`the HFile codec ${codec ?? number('codec')}`),
    fileInfoOffset: number('fileInfoOffset'),
    rootIndexOffset: number('rootIndexOffset'),
    entryCount: number('entryCount'),
  };
}

function readInfo(block: Block): Map<string, Buffer> {
  if (block.magic !== MAGIC.fileInfo) throw new RangeError('the trailer points at another block');
  const pairs = readDelimitedMessage(block.content().subarray(FILE_INFO_PREFIX.length));
  return new Map(
    pairs.map(([, pair]) => {
      const fields = new Map(Buffer.isBuffer(pair) ? readMessage(pair) : []);
      const name = fields.get(1);
      const value = fields.get(2);
      if (!Buffer.isBuffer(name) || !Buffer.isBuffer(value)) throw new RangeError('an entry is incomplete');
      return [name.toString(), value];
    }),
  );
}

function* scan(
  blocks: Buffer,
  { codec, rootIndexOffset, entryCount }: Trailer,
  info: Map<string, Buffer>,
  fileName: string,
): Generator<HFileEntry> {
  const checked = <T>(read: () => T): T => parsing(fileName, 'its HFile data', read);
  let count = 0;
  for (let offset = 0; offset < rootIndexOffset;) {
    const block = checked(() => blockAt(blocks, offset, codec));
    const cells = checked(() => {
      if (block.magic === MAGIC.data) return readCells(block.content(), info);
      if (SKIPPED_BLOCKS.includes(block.magic)) return [];
      throw new RangeError(
        `the block at byte ${offset} is of the unknown kind ${JSON.stringify(block.magic)}`,
      );
    });
    yield* cells;
    count += cells.length;
    offset = block.end;
  }
  checked(() => {
    if (count !== entryCount) throw new RangeError(`it holds ${count} entries and declares ${entryCount}`);
  });
}

function readCells(content: Buffer, info: Map<string, Buffer>): HFileEntry[] {
  const hasTags = info.has('hfile.MAX_TAGS_LEN');
  const hasSequenceNumbers = info.get('KEY_VALUE_VERSION')?.readInt32BE() === 1;
  const cells: HFileEntry[] = [];
  for (let at = 0; at < content.length;) {
    const keyStart = at + 8;
    const valueStart = keyStart + content.readUInt32BE(at);
    const valueEnd = valueStart + content.readUInt32BE(at + 4);
    // A cell's key holds the row key's length, the row key, and then fields that Hudi does not use.
    const rowEnd = keyStart + 2 + content.readUInt16BE(keyStart);
    if (rowEnd > valueStart || valueEnd > content.length) throw new RangeError('a cell runs past its block');
    cells.push({
      key: content.subarray(keyStart + 2, rowEnd),
      value: content.subarray(valueStart, valueEnd),
    });
    at = valueEnd;
    if (hasTags) at += 2 + content.readUInt16BE(at);
    if (hasSequenceNumbers) at += vintSize(content.readInt8(at));
  }
  return cells;
}

/** The first byte of Hadoop's variable-length integer is either its value or says how many bytes follow. */
function vintSize(first: number): number {
  if (first >= -112) return 1;
  return first < -120 ? -119 - first : -111 - first;
}
