import { crc32 } from 'node:zlib';
import { viewOf } from '@laketender/table-format/parquet/thrift';

// Gzip with one Huffman code and no matches (RFC 1951 and 1952). zlib has this mode too, but is three times
// slower at it, and random keys and numbers make up most of a typical file.

const END_OF_BLOCK = 256;
/** Two codes and seven waiting bits must fit in an int. */
const MAX_CODE_BITS = 12;
const GZIP_HEADER = Buffer.of(0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff);
const CODE_LENGTH_ORDER = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
/** Both headers, the trailer, and the slack that a four-byte store needs. */
const OVERHEAD = 192;

let scratch = Buffer.alloc(0);

/** The returned buffer is valid only until the next call. `bytes` must not be empty. */
export function huffmanGzip(bytes: Buffer): Buffer {
  const lengths = codeLengths(countsOf(bytes));
  const codes = canonicalCodes(lengths);
  const room = Math.ceil((bytes.length * MAX_CODE_BITS) / 8) + OVERHEAD;
  if (scratch.length < room) scratch = Buffer.allocUnsafe(room);
  const out = new BitWriter(scratch, GZIP_HEADER.copy(scratch));
  writeBlockHeader(out, lengths);
  out.writeLiterals(bytes, codes);
  out.write(codes[END_OF_BLOCK]! >> 4, lengths[END_OF_BLOCK]!);
  const at = scratch.writeUInt32LE(crc32(bytes), out.end);
  return scratch.subarray(0, scratch.writeUInt32LE(bytes.length, at));
}

/**
 * Counts each byte value. Four tables are used, so that a run of equal bytes does not stall on one counter.
 */
function countsOf(bytes: Buffer): number[] {
  const tables = new Int32Array(1024);
  const whole = bytes.length & ~3;
  countWords(viewOf(bytes), whole, tables);
  for (const byte of bytes.subarray(whole)) tables[byte]!++;
  return Array.from({ length: END_OF_BLOCK + 1 }, (_, i) =>
    i === END_OF_BLOCK ? 1 : tables[i]! + tables[256 + i]! + tables[512 + i]! + tables[768 + i]!,
  );
}

function countWords(view: DataView, end: number, tables: Int32Array): void {
  for (let at = 0; at < end; at += 4) {
    const word = view.getInt32(at, true);
    tables[word & 0xff]!++;
    tables[256 + ((word >> 8) & 0xff)]!++;
    tables[512 + ((word >> 16) & 0xff)]!++;
    tables[768 + (word >>> 24)]!++;
  }
}

/** Returns each symbol's code length. The counts of rare symbols are raised until no code is too long. */
function codeLengths(counts: number[]): number[] {
  const symbols = [...counts.keys()].filter((i) => counts[i]! > 0).sort((a, b) => counts[a]! - counts[b]!);
  const total = counts.reduce((sum, count) => sum + count, 0);
  for (let floor = total / 2 ** (MAX_CODE_BITS + 1); ; floor *= 2) {
    const depths = depthsOf(symbols.map((symbol) => Math.max(counts[symbol]!, floor)));
    if (Math.max(...depths) > MAX_CODE_BITS) continue;
    const lengths = counts.map(() => 0);
    symbols.forEach((symbol, i) => (lengths[symbol] = depths[i]!));
    return lengths;
  }
}

/**
 * Returns each leaf's depth in the Huffman tree over ascending weights. The inner nodes are created in
 * ascending order too, so two queues are enough.
 */
function depthsOf(leaves: number[]): number[] {
  const weights = [...leaves];
  const parents: number[] = [];
  let leaf = 0;
  let inner = leaves.length;
  const takeLightest = (): number => {
    const isLeaf = leaf < leaves.length && !(weights[inner]! < weights[leaf]!);
    const node = isLeaf ? leaf++ : inner++;
    parents[node] = weights.length;
    return weights[node]!;
  };
  while (weights.length < leaves.length * 2 - 1) weights.push(takeLightest() + takeLightest());
  const depths = weights.map(() => 0);
  for (let node = weights.length - 2; node >= 0; node--) depths[node] = depths[parents[node]!]! + 1;
  return depths.slice(0, leaves.length);
}

/** Returns each symbol's code in the stream's bit order, with the code's length in the low four bits. */
function canonicalCodes(lengths: number[]): Int32Array {
  const codes = new Int32Array(lengths.length);
  for (let length = 1, code = 0; length <= MAX_CODE_BITS; length++, code <<= 1) {
    for (let symbol = 0; symbol < lengths.length; symbol++) {
      if (lengths[symbol] === length) codes[symbol] = (reversed(code++, length) << 4) | length;
    }
  }
  return codes;
}

/**
 * Writes the header of a final block with 257 literal and 2 distance codes, whose lengths take 4 bits each.
 */
function writeBlockHeader(out: BitWriter, lengths: number[]): void {
  out.write(0b101, 3);
  out.write(0, 5);
  out.write(1, 5);
  out.write(CODE_LENGTH_ORDER.length - 4, 4);
  for (const symbol of CODE_LENGTH_ORDER) out.write(symbol < 16 ? 4 : 0, 3);
  for (const length of [...lengths, 1, 1]) out.write(reversed(length, 4), 4);
}

function reversed(code: number, length: number): number {
  let result = 0;
  for (let i = 0; i < length; i++) result = (result << 1) | ((code >> i) & 1);
  return result;
}

class BitWriter {
  private readonly view: DataView;
  private at: number;
  private waiting = 0;
  private count = 0;

  constructor(out: Buffer, at: number) {
    this.view = viewOf(out);
    this.at = at;
  }

  get end(): number {
    return this.at + Number(this.count > 0);
  }

  write(bits: number, length: number): void {
    const count = this.count + length;
    const waiting = this.waiting | (bits << this.count);
    this.view.setInt32(this.at, waiting, true);
    this.at += count >> 3;
    this.waiting = waiting >> (count & 24);
    this.count = count & 7;
  }

  writeLiterals(bytes: Buffer, codes: Int32Array): void {
    const whole = bytes.length & ~3;
    const bit = writeWords(viewOf(bytes), whole, codes, this.view, this.at * 8 + this.count);
    this.at = Math.floor(bit / 8);
    this.count = bit % 8;
    this.waiting = this.view.getUint8(this.at) & ((1 << this.count) - 1);
    for (const byte of bytes.subarray(whole)) this.write(codes[byte]! >> 4, codes[byte]! & 15);
  }
}

/** Writes the codes of the bytes up to `end`, a multiple of 4, from the bit `start`. Returns the bit after them. */
function writeWords(bytes: DataView, end: number, codes: Int32Array, out: DataView, start: number): number {
  let at = Math.floor(start / 8) | 0;
  let count = start & 7;
  let waiting = out.getUint8(at) & ((1 << count) - 1);
  let bit = start;
  for (let i = 0; i < end; i += 4) {
    const word = bytes.getInt32(i, true);
    const a = codes[word & 0xff]!;
    const b = codes[(word >> 8) & 0xff]!;
    const c = codes[(word >> 16) & 0xff]!;
    const d = codes[word >>> 24]!;
    waiting |= ((a >> 4) | ((b >> 4) << (a & 15))) << count;
    count = (count + (a & 15) + (b & 15)) | 0;
    out.setInt32(at, waiting, true);
    at = (at + (count >> 3)) | 0;
    waiting >>= count & 24;
    count &= 7;
    waiting |= ((c >> 4) | ((d >> 4) << (c & 15))) << count;
    count = (count + (c & 15) + (d & 15)) | 0;
    out.setInt32(at, waiting, true);
    at = (at + (count >> 3)) | 0;
    waiting >>= count & 24;
    count &= 7;
    bit = at * 8 + count;
  }
  return bit;
}
