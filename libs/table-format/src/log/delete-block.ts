import { DamagedFileError, parsing, UnsupportedError } from '@laketender/common/errors';
import { avroTypeOf } from '../avro/avro-type.ts';

/** The branches of a delete's ordering value after `null`, with the Avro type that each wraps. */
export const ORDERING_WRAPPERS = [
  ['Boolean', 'boolean'],
  ['Int', 'int'],
  ['Long', 'long'],
  ['Float', 'float'],
  ['Double', 'double'],
  ['Bytes', 'bytes'],
  ['String', 'string'],
  ['Date', 'int'],
  ['Decimal', 'bytes'],
  ['TimeMicros', 'long'],
  ['TimestampMicros', 'long'],
] as const;

interface DeleteRecord {
  recordKey: string;
  partitionPath: string | null;
  orderingVal: unknown;
}

const AVRO_VERSION = 3;

const wrapper = (name: string, type: unknown): object => ({
  type: 'record',
  name: `${name}Wrapper`,
  fields: [{ name: 'value', type }],
});
const ELEMENT = ['null', ...ORDERING_WRAPPERS.map(([name]) => `${name}Wrapper`), wrapper('LocalDate', 'int')];
const DELETES = {
  type: 'array',
  items: {
    type: 'record',
    name: 'HoodieDeleteRecord',
    fields: [
      { name: 'recordKey', type: ['null', 'string'] },
      { name: 'partitionPath', type: ['null', 'string'] },
      {
        name: 'orderingVal',
        type: [
          'null',
          ...ORDERING_WRAPPERS.map(([name, type]) => wrapper(name, type)),
          wrapper('Array', ['null', { type: 'array', items: ELEMENT }]),
        ],
      },
    ],
  },
};

/** Checks the version and length with which a delete block's content begins. */
export function checkDeleteBlock(lead: Buffer, contentLength: number, file: string): void {
  const version = lead.length >= 8 ? lead.readInt32BE(0) : NaN;
  if (version === 1 || version === 2) {
    throw new UnsupportedError(
      `${file}: a delete block of version ${version} (Kryo, before Hudi 0.14) is not supported.`,
    );
  }
  if (version !== AVRO_VERSION || lead.readInt32BE(4) !== contentLength - 8) {
    throw new DamagedFileError(file, 'a delete block has a wrong version or length');
  }
}

/** The Avro array of (key, partition, ordering value) in a delete block's content. */
export function deleteListOf(content: Buffer, file: string): Buffer {
  checkDeleteBlock(content, content.length, file);
  return content.subarray(8);
}

/**
 * Decodes only the deleted keys, for the metadata table. The engine decodes a data table's deletes into
 * columns.
 */
export function decodeDeletedKeys(content: Buffer, file: string): string[] {
  return decodeRecords(content, file).map(({ recordKey }) => recordKey);
}

/**
 * Returns a delete block's content, filtered to the deletes of `keys`. Returns null if it deletes none of
 * them.
 */
export function deletesOfKeys(content: Buffer, keys: ReadonlySet<string>, file: string): Buffer | null {
  const records = decodeRecords(content, file).filter(({ recordKey }) => keys.has(recordKey));
  return records.length > 0 ? encodeRecords(records) : null;
}

/** A delete block's content, for deletes without an ordering value. */
export function encodeDeletes(keys: string[], partition: string): Buffer {
  return encodeRecords(
    keys.map((recordKey) => ({
      recordKey,
      partitionPath: partition,
      orderingVal: { IntWrapper: { value: 0 } },
    })),
  );
}

function decodeRecords(content: Buffer, file: string): DeleteRecord[] {
  const list = deleteListOf(content, file);
  return parsing(file, 'a delete block', () => avroTypeOf(DELETES).fromBuffer(list) as DeleteRecord[]);
}

function encodeRecords(records: DeleteRecord[]): Buffer {
  const list = avroTypeOf(DELETES).toBuffer(records);
  const lead = Buffer.alloc(8);
  lead.writeInt32BE(AVRO_VERSION, 0);
  lead.writeInt32BE(list.length, 4);
  return Buffer.concat([lead, list]);
}
