import { crc32 } from 'node:zlib';
import type { MySqlSource } from '@laketender/contracts/ingestion-sources';
import ZongJi from '@vlasky/zongji';
import { Decompress } from 'fzstd';
import { LogQueue } from '../database/log-queue.ts';
import { optionsOf } from './connection.ts';
import { divertPackets, parserOf } from './zongji-internals.ts';

/** An event without its header and checksum. */
export interface RawEvent {
  type: number;
  /** 0 for an event that the server generated, and in MariaDB for an event inside a transaction. */
  nextPosition: number;
  body: Buffer;
}

const HEADER_BYTES = 19;
const CHECKSUM_BYTES = 4;
const TRANSACTION_PAYLOAD = 40;
const [END_OF_FIELDS, COMPRESSION_FIELD, ZSTD] = [0, 2, 0];
const COMPRESSED_CHUNK_BYTES = 4096;
/** Nothing is read from the log during a commit, and by default a server waits for only a minute. */
const WRITE_TIMEOUT_SECONDS = 86_400;

/** The events of a server's binary log, from a position on. */
export class BinlogConnection {
  private readonly reader: ZongJi;
  private readonly queue: LogQueue<RawEvent>;

  constructor(source: MySqlSource, id: string, { file, offset }: { file: string; offset: number }) {
    const reader = (this.reader = new ZongJi(optionsOf(source)));
    this.queue = new LogQueue({
      pause: () => reader.connection?.pause(),
      resume: () => reader.connection?.resume(),
    });
    reader.on('error', (error: Error) => this.queue.fail(error));
    reader.on('ready', () => this.takeOverPackets());
    // A server drops an earlier reader that has the same id as a new one.
    reader.start({ serverId: (crc32(id) | 0x4000_0000) & 0x7fff_ffff, filename: file, position: offset });
  }

  get isMariaDb(): boolean {
    return this.reader.isMariaDb;
  }

  /** Returns the next events. A compressed transaction is unpacked lazily, as its events are iterated. */
  async take(waitMs: number): Promise<Iterator<RawEvent, void>> {
    const events = await this.queue.take(waitMs);
    return (function* () {
      for (const event of events) yield* event.type === TRANSACTION_PAYLOAD ? unpack(event) : [event];
    })();
  }

  close(): void {
    this.reader.stop();
  }

  private takeOverPackets(): void {
    const { reader, queue } = this;
    const closed = (): void => queue.fail(new Error('The server closed the connection.'));
    reader.connection?.on('end', closed);
    reader.connection?.query(
      `SET net_write_timeout = ${WRITE_TIMEOUT_SECONDS}`,
      (error) => error && queue.fail(error),
    );
    divertPackets(reader, (packet) => {
      if (packet.isError()) return queue.fail(packet.asError());
      if (packet.isEOF()) return closed();
      const bytes = packet.buffer.subarray(
        packet.offset + 1,
        packet.end - (reader.useChecksum ? CHECKSUM_BYTES : 0),
      );
      queue.push(eventIn(Buffer.from(bytes)), bytes.length, true);
    });
  }
}

function eventIn(bytes: Buffer): RawEvent {
  return { type: bytes[4]!, nextPosition: bytes.readUInt32LE(13), body: bytes.subarray(HEADER_BYTES) };
}

/** Yields the events of a compressed transaction. They have no checksums, and no positions of their own. */
function* unpack({ body, nextPosition }: RawEvent): Generator<RawEvent> {
  let pieces: Uint8Array[] = [];
  let [held, wanted] = [0, HEADER_BYTES];
  for (const piece of payloadOf(body)) {
    pieces.push(piece);
    held += piece.length;
    if (held < wanted) continue;
    let bytes = Buffer.concat(pieces);
    while (bytes.length >= (wanted = bytes.length < HEADER_BYTES ? HEADER_BYTES : bytes.readUInt32LE(9))) {
      yield { ...eventIn(bytes.subarray(0, wanted)), nextPosition };
      bytes = bytes.subarray(wanted);
    }
    [pieces, held] = [[bytes], bytes.length];
  }
  if (held > 0) throw new Error('A compressed transaction ends within an event.');
}

function* payloadOf(body: Buffer): Generator<Uint8Array> {
  const parser = parserOf(body);
  let isCompressed = true;
  for (let field; (field = parser.parseLengthCodedNumber()) !== END_OF_FIELDS;) {
    const value = parser.parseBuffer(parser.parseLengthCodedNumber());
    if (field === COMPRESSION_FIELD) isCompressed = parserOf(value).parseLengthCodedNumber() === ZSTD;
  }
  const payload = parser.parseBuffer();
  if (!isCompressed) {
    yield payload;
    return;
  }
  const pieces: Uint8Array[] = [];
  const zstd = new Decompress((piece) => void pieces.push(piece));
  for (let at = 0; at < payload.length; at += COMPRESSED_CHUNK_BYTES) {
    const end = at + COMPRESSED_CHUNK_BYTES;
    zstd.push(payload.subarray(at, end), end >= payload.length);
    yield* pieces.splice(0);
  }
}
