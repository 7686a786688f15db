export const BLOOM_FOOTER_KEYS = {
  filter: 'org.apache.hudi.bloomfilter',
  type: 'hoodie_bloom_filter_type_code',
  minKey: 'hoodie_min_record_key',
  maxKey: 'hoodie_max_record_key',
} as const;

interface BloomShape {
  bits: number;
  hashes: number;
}

// Hudi's binary-copy clustering ORs the filters of its inputs, and fails unless they have one shape. So we do
// not fit a filter to its file: there are two shapes, with the sizes and the boundary of Hudi's own.
const SMALL_FILE_KEYS = 60_000;
const SMALL: BloomShape = { bits: 2_587_966, hashes: 30 };
/** Gives 0.7% false positives at 500,000 keys, where Hudi's gives 32%. */
const LARGE: BloomShape = { bits: 5_175_932, hashes: 7 };

const HEADER_BYTES = 13;
const MURMUR = 0x5bd1e995;

/** Hudi's `SIMPLE` bloom filter over record keys. */
export class BloomFilter {
  readonly type = 'SIMPLE';
  private readonly shape: BloomShape;
  private readonly bits: Buffer;
  private words = new Int32Array(64);

  private constructor(shape: BloomShape, bits: Buffer = Buffer.alloc(Math.ceil(shape.bits / 8))) {
    this.shape = shape;
    this.bits = bits;
  }

  static forKeys(count: number): BloomFilter {
    return new BloomFilter(count <= SMALL_FILE_KEYS ? SMALL : LARGE);
  }

  static parse(serialized: string): BloomFilter {
    const bytes = Buffer.from(serialized, 'base64');
    return new BloomFilter(
      { hashes: bytes.readInt32BE(4), bits: bytes.readInt32BE(9) },
      bytes.subarray(HEADER_BYTES),
    );
  }

  /** The key is the UTF-8 in `bytes` from `start` to `end`. */
  add(bytes: Uint8Array, start: number, end: number): void {
    this.probe(bytes, start, end, true);
  }

  mightContain(key: string): boolean {
    const bytes = Buffer.from(key);
    return this.probe(bytes, 0, bytes.length, false);
  }

  serialize(): string {
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeInt32BE(-1, 0);
    header.writeInt32BE(this.shape.hashes, 4);
    header.writeUInt8(1, 8);
    header.writeInt32BE(this.shape.bits, 9);
    return Buffer.concat([header, this.bits]).toString('base64');
  }

  /** Each hash is MurmurHash2 seeded with the one before. Only the seed changes, so words are mixed once. */
  private probe(bytes: Uint8Array, start: number, end: number, set: boolean): boolean {
    const length = end - start;
    const count = length >> 2;
    if (count > this.words.length) this.words = new Int32Array(count);
    const { words, bits, shape } = this;
    let at = start;
    for (let i = 0; i < count; i++, at += 4) {
      const word = Math.imul(
        bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24),
        MURMUR,
      );
      words[i] = Math.imul(word ^ (word >>> 24), MURMUR);
    }
    // Java's bytes are signed, and Hudi mixes in the last ones without masking them.
    let tail = 0;
    for (let shift = 8 * (end - at - 1); at < end; at++, shift -= 8)
      tail ^= ((bytes[at]! << 24) >> 24) << shift;
    let hash = 0;
    for (let round = 0; round < shape.hashes; round++) {
      hash ^= length;
      for (let i = 0; i < count; i++) hash = Math.imul(hash, MURMUR) ^ words[i]!;
      if (length & 3) hash = Math.imul(hash ^ tail, MURMUR);
      hash = Math.imul(hash ^ (hash >>> 13), MURMUR);
      hash ^= hash >>> 15;
      const bit = Math.abs(hash % shape.bits);
      if (set) bits[bit >> 3]! |= 1 << (bit & 7);
      else if (!(bits[bit >> 3]! & (1 << (bit & 7)))) return false;
    }
    return true;
  }
}
