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

// Hudi's binary-copy clustering ORs the filters of its inputs, and fails unless all have the same shape. So a
// filter is not sized to its file. There are two shapes, which use Hudi's own sizes and key threshold.
const SMALL_FILE_KEYS = 60_000;
const SMALL: BloomShape = { bits: 2_587_966, hashes: 30 };
/** This shape has 0.7% false positives at 500,000 keys, where Hudi's has 32%. */
const LARGE: BloomShape = { bits: 5_175_932, hashes: 7 };

const HEADER_BYTES = 13;
/** A dynamic filter's header also holds two key counts and the number of simple filters that follow. */
const DYNAMIC_BYTES = 12;
const MAX_HASHES = 1000;
const MURMUR_TYPE = 1;
const MURMUR = 0x5bd1e995;
/**
 * Each hash of a key depends on the previous one, so keys are hashed in batches, which lets the processor
 * overlap the work.
 */
const BATCH = 128;

/** Hudi's `SIMPLE` bloom filter over record keys. */
export class BloomFilter {
  readonly type = 'SIMPLE';
  private readonly shape: BloomShape;
  private readonly bits: Buffer;
  /**
   * The queued keys, whose bits are not set yet. Each is stored as its length, mixed words and tail bytes.
   */
  private words = new Int32Array(1024);
  private wordCount = 0;
  private keyCount = 0;
  private readonly hashes = new Int32Array(BATCH);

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

  /**
   * Returns the filters in a Parquet footer; a key can be in any of them. Returns null if the footer has no
   * filter of a known type.
   */
  static inFooter(keyValues: ReadonlyMap<string, string>): BloomFilter[] | null {
    const serialized = keyValues.get(BLOOM_FOOTER_KEYS.filter);
    const type = keyValues.get(BLOOM_FOOTER_KEYS.type);
    if (!serialized || !(type === undefined || type === 'SIMPLE' || type === 'DYNAMIC_V0')) return null;
    const bytes = Buffer.from(serialized, 'base64');
    if (bytes.length < HEADER_BYTES + DYNAMIC_BYTES || bytes[8] !== MURMUR_TYPE) return null;
    const shape = { hashes: bytes.readInt32BE(4), bits: bytes.readInt32BE(9) };
    const size = HEADER_BYTES + Math.ceil(shape.bits / 8);
    const [start, count] =
      type === 'DYNAMIC_V0' ? [HEADER_BYTES + DYNAMIC_BYTES, bytes.readInt32BE(HEADER_BYTES + 8)] : [0, 1];
    if (shape.bits < 1 || shape.hashes > MAX_HASHES || start + count * size !== bytes.length) return null;
    return Array.from(
      { length: count },
      (_, i) =>
        new BloomFilter(shape, bytes.subarray(start + i * size + HEADER_BYTES, start + (i + 1) * size)),
    );
  }

  hasShapeOf({ shape }: BloomFilter): boolean {
    return this.shape.bits === shape.bits && this.shape.hashes === shape.hashes;
  }

  /** Adds the key whose UTF-8 encoding is in `bytes` from `start` to `end`. */
  add(bytes: Uint8Array, start: number, end: number): void {
    this.enqueue(bytes, start, end);
    if (this.keyCount === BATCH) this.probe(true);
  }

  mightContain(key: string): boolean {
    const bytes = Buffer.from(key);
    this.probe(true);
    this.enqueue(bytes, 0, bytes.length);
    return this.probe(false);
  }

  serialize(): string {
    this.probe(true);
    const header = Buffer.alloc(HEADER_BYTES);
    header.writeInt32BE(-1, 0);
    header.writeInt32BE(this.shape.hashes, 4);
    header.writeUInt8(MURMUR_TYPE, 8);
    header.writeInt32BE(this.shape.bits, 9);
    return Buffer.concat([header, this.bits]).toString('base64');
  }

  private enqueue(bytes: Uint8Array, start: number, end: number): void {
    const needed = this.wordCount + ((end - start) >> 2) + 2;
    if (needed > this.words.length) {
      const larger = new Int32Array(needed * 2);
      larger.set(this.words);
      this.words = larger;
    }
    const { words } = this;
    let to = this.wordCount;
    words[to++] = end - start;
    let at = start;
    for (; at + 4 <= end; at += 4) {
      const word = Math.imul(
        bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24),
        MURMUR,
      );
      words[to++] = Math.imul(word ^ (word >>> 24), MURMUR);
    }
    // Java's bytes are signed, and Hudi mixes in the last ones without masking them.
    let tail = 0;
    for (let shift = 8 * (end - at - 1); at < end; at++, shift -= 8)
      tail ^= ((bytes[at]! << 24) >> 24) << shift;
    words[to] = tail;
    this.wordCount = needed;
    this.hashes[this.keyCount++] = 0;
  }

  /**
   * Sets the queued keys' bits or, if `set` is false, returns whether all are set. Each hash is MurmurHash2
   * seeded with the previous hash. Only the seed changes, so words are mixed once.
   */
  private probe(set: boolean): boolean {
    const { words, hashes, keyCount, bits, shape } = this;
    this.wordCount = this.keyCount = 0;
    for (let round = 0; round < shape.hashes; round++) {
      for (let key = 0, at = 0; key < keyCount; key++, at++) {
        const length = words[at++]!;
        let hash = hashes[key]! ^ length;
        for (const end = at + (length >> 2); at < end; at++) hash = Math.imul(hash, MURMUR) ^ words[at]!;
        if (length & 3) hash = Math.imul(hash ^ words[at]!, MURMUR);
        hash = Math.imul(hash ^ (hash >>> 13), MURMUR);
        hashes[key] = hash ^ (hash >>> 15);
      }
      for (let key = 0; key < keyCount; key++) {
        const bit = (Math.abs(hashes[key]!) >>> 0) % shape.bits;
        if (set) bits[bit >> 3]! |= 1 << (bit & 7);
        else if (!(bits[bit >> 3]! & (1 << (bit & 7)))) return false;
      }
    }
    return true;
  }
}
