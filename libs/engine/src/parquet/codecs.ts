import { createRequire } from 'node:module';
import { gunzipSync } from 'node:zlib';
import type * as Zstd from '@bokuweb/zstd-wasm';
import { Codec } from '@laketender/table-format/parquet/thrift';
import type * as Snappy from 'snappy';

// Node 20 has neither Snappy nor zstd, and only the tables that use them should pay for loading them.

const require = createRequire(import.meta.url);
/** The smallest output buffer that zlib accepts. A buffer with room to spare needs no second one. */
const ZLIB_SLACK = 64;

let zstdLoaded: Promise<void> | undefined;
const snappy = (): typeof Snappy => require('snappy') as typeof Snappy;
const zstd = (): typeof Zstd => require('@bokuweb/zstd-wasm') as typeof Zstd;

/** Must have ended before this thread uses one of these codecs. */
export async function loadCodecs(codecs: Iterable<number>): Promise<void> {
  if ([...codecs].includes(Codec.ZSTD)) await (zstdLoaded ??= zstd().init());
}

export function snappyCompress(page: Buffer): Uint8Array {
  return snappy().compressSync(page);
}

export function zstdCompress(page: Buffer, level: number): Uint8Array {
  return zstd().compress(page, level);
}

/** The result of an uncompressed page is `stored` itself. */
export function decompress(codec: number, stored: Buffer, rawSize: number): Buffer {
  const raw = decompressed(codec, stored, rawSize);
  if (raw.length !== rawSize) throw new Error(`a page has ${raw.length} bytes, and states ${rawSize}`);
  return Buffer.from(raw.buffer, raw.byteOffset, raw.length);
}

function decompressed(codec: number, stored: Buffer, rawSize: number): Uint8Array {
  if (codec === Codec.SNAPPY) return snappy().uncompressSync(stored) as Buffer;
  if (codec === Codec.ZSTD) return zstd().decompress(stored, { defaultHeapSize: rawSize });
  if (codec !== Codec.GZIP) return stored;
  return gunzipSync(stored, { chunkSize: rawSize + ZLIB_SLACK, maxOutputLength: Math.max(rawSize, 1) });
}
