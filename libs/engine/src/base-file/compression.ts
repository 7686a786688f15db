import { promisify } from 'node:util';
import { constants, deflateRawSync, gzip, type ZlibOptions } from 'node:zlib';
import { Codec, type CodecName } from '@laketender/table-format';
import { snappyCompress } from 'hyparquet-writer/src/snappy.js';

const SMALL_PAGE = 64 * 1024;
const SAMPLE = 32 * 1024;
const WORTHWHILE = 0.97;
const gzipInBackground = promisify(gzip);

export type Compressor = (page: Buffer) => Promise<Uint8Array>;

/** The codec of the file that is being replaced, if we can write it. Otherwise gzip, which is Hudi's default. */
export function codecLike(codec: string | null | undefined): CodecName {
  return codec && Object.hasOwn(Codec, codec) ? (codec as CodecName) : 'GZIP';
}

/** For one column, since the best gzip setting depends on what the column holds. */
export function compressorFor(codec: CodecName): Compressor {
  if (codec === 'UNCOMPRESSED') return (page) => Promise.resolve(page);
  if (codec === 'SNAPPY') return (page) => Promise.resolve(snappyCompress(page));
  let chosen: ZlibOptions | undefined;
  return (page) => {
    const setting = page.length < SMALL_PAGE ? { level: 6 } : (chosen ??= cheapestSetting(page));
    // With room for the whole result, zlib needs one trip to its thread.
    return gzipInBackground(page, { ...setting, chunkSize: page.length + (page.length >> 3) + 128 });
  };
}

/** Level 1 is within 4% of level 6's size in half the time; on random text, Huffman alone matches level 1. */
function cheapestSetting(page: Buffer): ZlibOptions {
  const start = (page.length - SAMPLE) >> 1;
  const sample = page.subarray(start, start + SAMPLE);
  const huffman = { level: 1, strategy: constants.Z_HUFFMAN_ONLY };
  const huffmanSize = deflateRawSync(sample, huffman).length;
  const fastSize = deflateRawSync(sample, { level: 1 }).length;
  if (Math.min(huffmanSize, fastSize) > SAMPLE * WORTHWHILE) return { level: 0 };
  return huffmanSize * WORTHWHILE <= fastSize ? huffman : { level: 1 };
}
