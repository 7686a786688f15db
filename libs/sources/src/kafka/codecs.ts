import { compressionsAlgorithms as algorithms } from '@platformatic/kafka';
import { decompress } from 'fzstd';

type Bytes = Parameters<typeof algorithms.snappy.decompressSync>[0];

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;
const unsnappy = algorithms.snappy.decompressSync;

/**
 * Patches the Kafka client's codecs. The client supports zstd only if Node does, and cannot read Snappy
 * inside the frames that Java's producer adds. It has no way to register a codec, so this changes the table
 * of codecs that it exports.
 */
export function completeCodecs(): void {
  Object.assign(algorithms.zstd, {
    decompressSync: (data: Bytes) => Buffer.from(decompress(bufferOf(data))),
  });
  Object.assign(algorithms.snappy, { decompressSync: (data: Bytes) => unframed(bufferOf(data)) });
}

function unframed(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return unsnappy(bytes);
  const chunks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; at += 4 + bytes.readUInt32BE(at))
    chunks.push(unsnappy(bytes.subarray(at + 4, at + 4 + bytes.readUInt32BE(at))));
  return Buffer.concat(chunks);
}

function bufferOf(data: Bytes): Buffer {
  return Buffer.isBuffer(data) ? data : data.buffer;
}
