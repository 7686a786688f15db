import { gzipSync, type ZlibOptions } from 'node:zlib';
import { Codec, type CodecName } from '@laketender/table-format/parquet/thrift';
import { snappyCompress, zstdCompress } from './codecs.ts';
import { huffmanGzip } from './huffman.ts';

const TINY_PAGE = 8 * 1024;
const SAMPLE = 16 * 1024;
const SMALL_PAGE = 2 * SAMPLE;
/** A slower compression method is used only if it saves more than this fraction of the size. */
const WORTHWHILE = 0.04;
/** Most of a tiny page's time would go to clearing zlib's tables at their full size. */
const TINY: ZlibOptions = { level: 6, windowBits: 13, memLevel: 6, chunkSize: 4000 };
const FAST: ZlibOptions = { level: 1 };
/** Where values resemble their neighbours, a short window gives the smaller page. */
const NEAR: ZlibOptions = { level: 1, windowBits: 12, memLevel: 6 };
/** The level that Hudi uses, which is Parquet's default. */
const USUAL_ZSTD_LEVEL = 3;
const ZSTD_SAMPLE = 128 * 1024;

/** Compresses a page, and may overwrite the buffer that it is given. */
export type Compressor<Deflated = Uint8Array> = (page: Buffer) => Uint8Array | Deflated;

/** zlib's `gzipSync`, or its `gzip` for a caller that has other work meanwhile. */
type Gzip<Deflated> = (page: Buffer, options: ZlibOptions) => Deflated;

/**
 * The codec of the file that is being replaced, if we can write it. Otherwise gzip, which is Hudi's default.
 */
export function codecLike(codec: string | null | undefined): CodecName {
  return codec && Object.hasOwn(Codec, codec) ? (codec as CodecName) : 'GZIP';
}

/**
 * Returns a compressor for one kind of page of one column, since the best gzip setting depends on what the
 * pages hold. `loadCodecs` must have ended.
 */
export function compressorFor<Deflated>(codec: CodecName, gzip: Gzip<Deflated>): Compressor<Deflated> {
  if (codec === 'UNCOMPRESSED') return (page) => page;
  if (codec === 'SNAPPY') return snappyCompress;
  if (codec === 'ZSTD') return byZstd();
  const smallest = byZlib(gzip, { level: 6 }, 1);
  let chosen: Compressor<Deflated> | undefined;
  return (page) => {
    // Handing a tiny page to zlib's thread takes longer than compressing it here.
    if (page.length < TINY_PAGE) return gzipSync(page, TINY);
    if (page.length >= SMALL_PAGE) chosen ??= cheapestFor(page, gzip);
    return (chosen ?? smallest)(page);
  };
}

/**
 * Chooses a gzip method from a sample of the page. Level 1 is within 4% of level 6's size in half the time;
 * on random text, Huffman coding alone matches level 1.
 */
function cheapestFor<Deflated>(page: Buffer, gzip: Gzip<Deflated>): Compressor<Deflated> {
  const start = (page.length - SAMPLE) >> 1;
  const sample = page.subarray(start, start + SAMPLE);
  const ratioOf = (options: ZlibOptions): number => gzipSync(sample, options).length / SAMPLE;
  const fast = ratioOf(FAST);
  const huffman = huffmanGzip(sample).length / SAMPLE;
  if (Math.min(huffman, fast) > 1 - WORTHWHILE) return byZlib(gzip, { level: 0 }, 1);
  if (fast > huffman * (1 - WORTHWHILE)) return byHuffman;
  return byZlib(gzip, ratioOf(NEAR) <= fast ? NEAR : FAST, fast);
}

/** The output buffer is sized for the whole result, so that zlib needs only one round trip to its thread. */
function byZlib<Deflated>(
  gzip: Gzip<Deflated>,
  options: ZlibOptions,
  expectedRatio: number,
): Compressor<Deflated> {
  return (page) => gzip(page, { ...options, chunkSize: Math.ceil(page.length * expectedRatio * 1.1) + 128 });
}

/** Level 1 takes half the time of Hudi's level, and is used where a sample shows that it does as well. */
function byZstd(): Compressor<never> {
  let level: number | undefined;
  return (page) => {
    if (level === undefined && page.length >= ZSTD_SAMPLE) {
      const sizeAt = (each: number): number => zstdCompress(page.subarray(-ZSTD_SAMPLE), each).length;
      level = sizeAt(USUAL_ZSTD_LEVEL) > sizeAt(1) * (1 - WORTHWHILE) ? 1 : USUAL_ZSTD_LEVEL;
    }
    return zstdCompress(page, level ?? USUAL_ZSTD_LEVEL);
  };
}

function byHuffman(page: Buffer): Uint8Array {
  const stored = huffmanGzip(page);
  return stored.length <= page.length ? page.subarray(0, stored.copy(page)) : Buffer.from(stored);
}
