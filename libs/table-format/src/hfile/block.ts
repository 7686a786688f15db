import { gunzipSync } from 'node:zlib';
import { BLOCK_HEADER_SIZE } from './layout.ts';

/** Deflate cannot shrink its input by more than this ratio, so a block that declares more is damaged. */
const MAX_GZIP_RATIO = 1032;

/** The reflected polynomials of checksum types 1 (CRC-32) and 2 (CRC-32C). Type 0 is no checksum. */
const CRC_TABLES = new Map([
  [1, crcTable(0xedb88320)],
  [2, crcTable(0x82f63b78)],
]);

export interface Block {
  magic: string;
  /** Where the next block starts. */
  end: number;
  /** Verifies the checksums and decompresses. */
  content(): Buffer;
}

/**
 * Parses the header of the block at an offset. Throws a RangeError that says what is wrong with the block.
 */
export function blockAt(bytes: Buffer, offset: number, codec: 'gzip' | 'none'): Block {
  if (offset + BLOCK_HEADER_SIZE > bytes.length) throw fault(offset, 'starts past the end');
  const end = offset + BLOCK_HEADER_SIZE + bytes.readUInt32BE(offset + 8);
  const rawSize = bytes.readUInt32BE(offset + 12);
  const storedEnd = offset + bytes.readUInt32BE(offset + 29);
  if (end > bytes.length) throw fault(offset, 'runs past the end');
  if (storedEnd < offset + BLOCK_HEADER_SIZE || storedEnd > end)
    throw fault(offset, 'has sizes that disagree');

  const content = (): Buffer => {
    if (!checksumsMatch(bytes.subarray(offset, storedEnd), bytes.subarray(storedEnd, end))) {
      throw fault(offset, 'fails its checksum');
    }
    const stored = bytes.subarray(offset + BLOCK_HEADER_SIZE, storedEnd);
    const raw = codec === 'gzip' ? inflate(stored, rawSize, offset) : stored;
    if (raw.length !== rawSize) throw fault(offset, `holds ${raw.length} bytes and declares ${rawSize}`);
    return raw;
  };
  return { magic: bytes.toString('latin1', offset, offset + 8), end, content };
}

function inflate(stored: Buffer, rawSize: number, offset: number): Buffer {
  if (rawSize > stored.length * MAX_GZIP_RATIO)
    throw fault(offset, `declares an impossible ${rawSize} bytes`);
  try {
    return gunzipSync(stored, { maxOutputLength: Math.max(rawSize, 1) });
  } catch (error) {
    throw fault(offset, `does not decompress (${(error as Error).message})`);
  }
}

/** One checksum covers each chunk of the header and the stored data. */
function checksumsMatch(covered: Buffer, checksums: Buffer): boolean {
  const type = covered.readUInt8(24);
  if (type === 0) return true;
  const table = CRC_TABLES.get(type);
  const chunkSize = covered.readUInt32BE(25);
  if (!table || checksums.length !== Math.ceil(covered.length / chunkSize) * 4) return false;
  for (let chunk = 0; chunk * 4 < checksums.length; chunk++) {
    const bytes = covered.subarray(chunk * chunkSize, (chunk + 1) * chunkSize);
    if (crc(bytes, table) !== checksums.readInt32BE(chunk * 4)) return false;
  }
  return true;
}

function crc(bytes: Buffer, table: Int32Array): number {
  let state = -1;
  for (let i = 0; i < bytes.length; i++) state = table[(state ^ bytes[i]!) & 0xff]! ^ (state >>> 8);
  return ~state;
}

function crcTable(polynomial: number): Int32Array {
  return Int32Array.from({ length: 256 }, (_, byte) => {
    let state = byte;
    for (let bit = 0; bit < 8; bit++) state = state & 1 ? polynomial ^ (state >>> 1) : state >>> 1;
    return state;
  });
}

function fault(offset: number, what: string): RangeError {
  return new RangeError(`the block at byte ${offset} ${what}`);
}
