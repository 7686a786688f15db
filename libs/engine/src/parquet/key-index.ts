import { BLOOM_FOOTER_KEYS, BloomFilter } from '@laketender/table-format/bloom/bloom-filter';

/** The bloom filter and key range by which Hudi's writers find the file that holds a key. */
export class KeyIndex {
  /** Whether the index has begun with the keys of an earlier file. */
  readonly isContinued: boolean = false;
  private readonly filter: BloomFilter;
  private minKey: Buffer | undefined;
  private maxKey: Buffer | undefined;

  /** `earlier` is the footer of a file whose keys all stay. Its index is continued if it has the right shape. */
  constructor(count: number, earlier: ReadonlyMap<string, string> = new Map()) {
    this.filter = BloomFilter.forKeys(count);
    const [filter, ...others] = BloomFilter.inFooter(earlier) ?? [];
    const minKey = earlier.get(BLOOM_FOOTER_KEYS.minKey);
    const maxKey = earlier.get(BLOOM_FOOTER_KEYS.maxKey);
    if (!filter?.hasShapeOf(this.filter) || others.length > 0 || minKey === undefined || maxKey === undefined)
      return;
    this.isContinued = true;
    this.filter = filter;
    this.minKey = Buffer.from(minKey);
    this.maxKey = Buffer.from(maxKey);
  }

  /** `values` are PLAIN byte arrays: each key after its length. */
  addAll(values: Buffer): void {
    for (let at = 0; at < values.length;) {
      const start = at + 4;
      at = start + values.readUInt32LE(at);
      this.add(values, start, at);
    }
  }

  add(bytes: Buffer, start: number, end: number): void {
    this.filter.add(bytes, start, end);
    if (!this.minKey || compareAsJava(bytes, start, end, this.minKey) < 0)
      this.minKey = Buffer.from(bytes.subarray(start, end));
    if (!this.maxKey || compareAsJava(bytes, start, end, this.maxKey) > 0)
      this.maxKey = Buffer.from(bytes.subarray(start, end));
  }

  footerEntries(): Record<string, string> {
    const { minKey, maxKey, filter } = this;
    return {
      [BLOOM_FOOTER_KEYS.filter]: filter.serialize(),
      [BLOOM_FOOTER_KEYS.type]: filter.type,
      ...(minKey &&
        maxKey && {
          [BLOOM_FOOTER_KEYS.minKey]: minKey.toString(),
          [BLOOM_FOOTER_KEYS.maxKey]: maxKey.toString(),
        }),
    };
  }
}

/**
 * Hudi tests a key against the range as Java strings, in UTF-16. That is the order of the UTF-8 bytes, except
 * that characters from U+E000 to U+FFFF come after those that take four bytes.
 */
function compareAsJava(bytes: Buffer, start: number, end: number, other: Buffer): number {
  const shared = Math.min(end - start, other.length);
  for (let i = 0; i < shared; i++) {
    if (bytes[start + i] !== other[i]) return rank(bytes[start + i]!) - rank(other[i]!);
  }
  return end - start - other.length;
}

function rank(byte: number): number {
  return byte === 0xee || byte === 0xef ? byte + 0x10 : byte;
}
