import { crc32, inflateSync } from 'node:zlib';
import { compressionsAlgorithms } from '@platformatic/kafka';
import { decompress } from 'fzstd';
import type { Fetched } from '../messages/queue-stream.ts';

const [IS_COMPRESSED, BORN_ON_IPV6, STORED_ON_IPV6] = [0x1, 0x10, 0x20];
const [CRC_AT, OFFSET_AT, FLAGS_AT, BODY_LENGTH_AT] = [8, 20, 36, 84];
const IPV6_EXTRA = 12;
const [LZ4, ZSTD] = [1, 2];

/** Parses the body of a pull response, which holds messages in the broker's storage format. */
export function storedMessages(bytes: Buffer): Fetched['messages'] {
  const messages: Fetched['messages'] = [];
  for (let at = 0; at < bytes.length; at += Math.max(1, bytes.readInt32BE(at))) {
    const [offset, flags] = [bytes.readBigInt64BE(at + OFFSET_AT), bytes.readInt32BE(at + FLAGS_AT)];
    const lengthAt =
      at +
      BODY_LENGTH_AT +
      (flags & BORN_ON_IPV6 ? IPV6_EXTRA : 0) +
      (flags & STORED_ON_IPV6 ? IPV6_EXTRA : 0);
    const body = bytes.subarray(lengthAt + 4, lengthAt + 4 + bytes.readInt32BE(lengthAt));
    // Messages that were sent as a batch are stored without a checksum.
    const crc = bytes.readInt32BE(at + CRC_AT);
    if (crc !== 0 && crc !== (crc32(body) & 0x7fffffff))
      throw new Error(`The message at the offset ${offset} fails its checksum.`);
    messages.push({ offset, value: flags & IS_COMPRESSED ? inflated(body, (flags >> 8) & 0x7) : body });
  }
  return messages;
}

/** A body that does not inflate stays as it is, and so becomes a dead letter. */
function inflated(body: Buffer, codec: number): Buffer {
  try {
    if (codec === LZ4) return compressionsAlgorithms.lz4.decompressSync(body);
    return codec === ZSTD ? Buffer.from(decompress(body)) : inflateSync(body);
  } catch {
    return body;
  }
}
