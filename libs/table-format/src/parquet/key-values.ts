import type { ReadableFile } from '@laketender/storage/storage';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { findThriftList } from './thrift-lengths.ts';
import { viewOf } from './thrift.ts';

export interface SplitFooter {
  /** A Parquet file that has only the footer, without its key-value metadata. */
  rest: Buffer;
  entries: { key: string; value: Buffer }[];
}

const MAGIC = Buffer.from('PAR1');
const KEY_VALUE_FIELD = 5;
/** In Thrift's compact encoding, a list of no structs. */
const EMPTY_LIST = Buffer.of(0x0c);

/** Takes the key-value metadata out of a footer. parquetjs-lite would decode all of it, and it is mostly a bloom filter. */
export async function splitFooter(file: ReadableFile): Promise<SplitFooter> {
  if (file.size < 12) throw new Error(`it has only ${file.size} bytes`);
  const tail = await file.read(file.size - 8, 8);
  if (!tail.subarray(4).equals(MAGIC)) throw new Error('it does not end with PAR1');
  const length = tail.readUInt32LE();
  if (length > file.size - 12) throw new Error(`the footer's length of ${length} bytes is beyond the file`);
  const footer = await file.read(file.size - 8 - length, length);
  const list = findThriftList(footer, KEY_VALUE_FIELD);
  if (!list) return { rest: fileOf([footer]), entries: [] };
  // From the list's header on, the footer reads as a struct whose first field is the list.
  const struct = deserializeTCompactProtocol({ view: viewOf(footer), offset: list.header });
  const [raw] = Object.values(struct) as [{ field_1: Uint8Array; field_2?: Uint8Array }[]];
  return {
    rest: fileOf([footer.subarray(0, list.start), EMPTY_LIST, footer.subarray(list.end)]),
    entries: raw.map(({ field_1, field_2 = new Uint8Array() }) => ({
      key: Buffer.from(field_1).toString(),
      value: Buffer.from(field_2.buffer, field_2.byteOffset, field_2.length),
    })),
  };
}

function fileOf(footer: Buffer[]): Buffer {
  const file = Buffer.concat([MAGIC, ...footer, Buffer.alloc(4), MAGIC]);
  file.writeUInt32LE(file.length - 12, file.length - 8);
  return file;
}
