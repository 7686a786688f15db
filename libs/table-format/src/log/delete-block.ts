import { DamagedFileError, parsing, UnsupportedError } from '@laketender/common/errors';
import type { DeleteEncoding } from '@laketender/contracts/table-features';
import { avroTypeOf } from '../avro/avro-type.ts';
import { int32 } from '../big-endian.ts';
import { decodeKryoDeletes, DEFAULT_ORDERING, encodeKryoDeletes, type KryoOrdering } from './kryo-deletes.ts';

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

const VERSIONS = { kryo: 2, avro: 3 };
/** The first version, whose deletes are keys alone. */
const KEYS_VERSION = 1;
/** The bytes of the version and the length. */
const LEAD = 8;
const DECIMAL_SCALE = 15;
const DECIMAL_LIMIT = 10n ** 38n;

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

/** The deletes of a block, in the encoding of version 3. */
export interface DeleteList {
  /** An Avro array of (key, partition, ordering value). */
  bytes: Buffer;
  /** Whether the ordering values that are text were Avro's `Utf8`, which version 3 cannot express. */
  hasUtf8: boolean;
}

/** Checks the version and length with which a delete block's content begins, and returns its encoding. */
export function deleteEncodingOf(lead: Buffer, contentLength: number, file: string): DeleteEncoding {
  const version = lead.length >= LEAD ? lead.readInt32BE(0) : NaN;
  if (
    ![KEYS_VERSION, VERSIONS.kryo, VERSIONS.avro].includes(version) ||
    lead.readInt32BE(4) !== contentLength - LEAD
  ) {
    throw new DamagedFileError(file, 'a delete block has a wrong version or length');
  }
  return version === VERSIONS.avro ? 'avro' : 'kryo';
}

export function deleteListOf(content: Buffer, file: string): DeleteList {
  const list = content.subarray(LEAD);
  if (deleteEncodingOf(content, content.length, file) === 'avro') return { bytes: list, hasUtf8: false };
  const deletes = decodeKryoDeletes(list, file);
  const kinds = new Set(deletes.map(({ ordering }) => ordering?.kind));
  if (kinds.has('Utf8') && kinds.has('String'))
    throw new UnsupportedError(`${file}: a Kryo delete block with two classes of text is not supported.`);
  const records = deletes.map(({ key, partition, ordering }) => ({
    recordKey: key,
    partitionPath: partition,
    orderingVal: ordering && wrapped(ordering, file),
  }));
  return { bytes: avroTypeOf(DELETES).toBuffer(records), hasUtf8: kinds.has('Utf8') };
}

/**
 * Decodes only the deleted keys, for the metadata table. The engine decodes a data table's deletes into
 * columns.
 */
export function decodeDeletedKeys(content: Buffer, file: string): string[] {
  return decodeRecords(content, file).map(({ recordKey }) => recordKey);
}

/**
 * Returns a delete block's content, in its own encoding, filtered to the deletes of `keys`. Returns null if it
 * deletes none of them.
 */
export function deletesOfKeys(content: Buffer, keys: ReadonlySet<string>, file: string): Buffer | null {
  if (deleteEncodingOf(content, content.length, file) === 'kryo') {
    const deletes = decodeKryoDeletes(content.subarray(LEAD), file).filter(({ key }) => keys.has(key));
    return deletes.length > 0 ? withLead('kryo', encodeKryoDeletes(deletes)) : null;
  }
  const records = decodeRecords(content, file).filter(({ recordKey }) => keys.has(recordKey));
  return records.length > 0 ? withLead('avro', avroTypeOf(DELETES).toBuffer(records)) : null;
}

/** A delete block's content, for deletes without an ordering value. */
export function encodeDeletes(keys: string[], partition: string, encoding: DeleteEncoding = 'avro'): Buffer {
  if (encoding === 'kryo')
    return withLead(
      encoding,
      encodeKryoDeletes(keys.map((key) => ({ key, partition, ordering: DEFAULT_ORDERING }))),
    );
  const records = keys.map((recordKey) => ({
    recordKey,
    partitionPath: partition,
    orderingVal: { IntWrapper: { value: 0 } },
  }));
  return withLead(encoding, avroTypeOf(DELETES).toBuffer(records));
}

function decodeRecords(content: Buffer, file: string): DeleteRecord[] {
  const { bytes } = deleteListOf(content, file);
  return parsing(file, 'a delete block', () => avroTypeOf(DELETES).fromBuffer(bytes) as DeleteRecord[]);
}

/** Wraps an ordering value as Hudi 0.14 would have. */
function wrapped(ordering: KryoOrdering, file: string): object {
  if (ordering.kind === 'Utf8') return { StringWrapper: { value: ordering.value } };
  if (ordering.kind !== 'Decimal') return { [`${ordering.kind}Wrapper`]: { value: ordering.value } };
  const { value, scale } = ordering;
  const unscaled = scale >= 0 && scale <= DECIMAL_SCALE ? value * 10n ** BigInt(DECIMAL_SCALE - scale) : null;
  if (unscaled === null || unscaled >= DECIMAL_LIMIT || -unscaled >= DECIMAL_LIMIT) {
    throw new UnsupportedError(
      `${file}: a delete ordered by a decimal with over 23 digits before the point, or 15 after it, is not supported.`,
    );
  }
  const digits = BigInt.asUintN(128, unscaled).toString(16).padStart(32, '0');
  return { DecimalWrapper: { value: Buffer.from(digits, 'hex') } };
}

function withLead(encoding: DeleteEncoding, list: Buffer): Buffer {
  return Buffer.concat([int32(VERSIONS[encoding]), int32(list.length), list]);
}
