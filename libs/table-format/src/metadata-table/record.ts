import {
  featuresOf,
  type MetadataSchemaAddition,
  type TableVersion,
} from '@laketender/contracts/table-features';
import { avroTypeOf } from '../avro/avro-type.ts';
import type { Declared } from '../avro/declare.ts';
import { META_FIELDS } from '../avro/table-schema.ts';
import type { Bound } from './new-base-file.ts';

export const MODEL_NAMESPACE = 'org.apache.hudi.avro.model';

export const RECORD_TYPE = {
  partitionList: 1,
  fileList: 2,
  columnStats: 3,
  bloomFilter: 4,
  recordIndex: 5,
  partitionStats: 6,
  secondaryIndex: 7,
} as const;

/** A record of any partition of the metadata table. `type` says which one of the bodies it has. */
export interface MetadataRecord {
  key: string;
  type: number;
  filesystemMetadata?: Record<string, { size: bigint; isDeleted: boolean }> | null;
  BloomFilterMetadata?: { type: string; timestamp: string; bloomFilter: Buffer; isDeleted: boolean } | null;
  ColumnStatsMetadata?: StoredStats | null;
  recordIndexMetadata?: StoredLocation | null;
  SecondaryIndexMetadata?: { isDeleted: boolean } | null;
}

/** One branch of a union of records, under its full name. */
export type Wrapped = Record<string, { value: Bound }>;

export interface StoredRange {
  minValue: Wrapped | null;
  maxValue: Wrapped | null;
  /**
   * The value's type. Set only in version 2 of the index, where the wrapper says only how the value is
   * encoded.
   */
  valueType?: { typeOrdinal: number; additionalInfo: string | null } | null;
}

export interface StoredStats extends StoredRange {
  /** The file's name or, in `partition_stats`, the partition. */
  fileName: string | null;
  columnName: string | null;
  valueCount: bigint | null;
  nullCount: bigint | null;
  totalSize: bigint | null;
  totalUncompressedSize: bigint | null;
  isDeleted: boolean;
  /** A tight range replaces the range before it. Any other range widens it. */
  isTightBound?: boolean;
}

export interface StoredLocation {
  partitionName: string | null;
  fileIdHighBits: bigint | null;
  fileIdLowBits: bigint | null;
  fileIndex: number | null;
  fileId: string | null;
  fileIdEncoding: number;
  /** The instant's time, in milliseconds since 1970. */
  instantTime: bigint | null;
}

/**
 * Returns an encoder of records. The HFile entry holds the key, so the encoded record leaves its key empty.
 */
export function recordEncoder(version: TableVersion): (record: MetadataRecord) => Buffer {
  const type = avroTypeOf(recordSchemaOf(version));
  return (record) => type.toBuffer({ filesystemMetadata: null, ...record, key: '' });
}

/**
 * The record schema of the Hudi release for that table version, as JSON. Each release adds fields to the one
 * before.
 */
export function recordSchemaOf(version: TableVersion): string {
  const { schemaAdditions } = featuresOf(version).metadataTable;
  const added = <T>(name: MetadataSchemaAddition, item: T): T[] =>
    schemaAdditions.includes(name) ? [item] : [];
  const scalars = [...SCALAR_WRAPPERS, ...added('LocalDateWrapper', wrapper('LocalDate', 'int'))];
  const items = ['null', ...scalars.map(({ name }) => name)];
  const array = record('ArrayWrapper', [optional('wrappedValues', { type: 'array', items })]);
  const wrappers = [...scalars, ...added('ArrayWrapper', array)];

  const stats = record('HoodieMetadataColumnStats', [
    optional('fileName', TEXT),
    optional('columnName', TEXT),
    optional('minValue', ...wrappers),
    optional('maxValue', ...wrappers.map(({ name }) => name)),
    ...['valueCount', 'nullCount', 'totalSize', 'totalUncompressedSize'].map((name) =>
      optional(name, 'long'),
    ),
    IS_DELETED,
    ...added('isTightBound', { name: 'isTightBound', type: 'boolean', default: false }),
    ...added('valueType', optional('valueType', VALUE_TYPE)),
  ]);
  const location = record('HoodieRecordIndexInfo', [
    optional('partitionName', TEXT),
    optional('fileIdHighBits', 'long'),
    optional('fileIdLowBits', 'long'),
    optional('fileIndex', 'int'),
    optional('fileId', TEXT),
    optional('instantTime', 'long'),
    { name: 'fileIdEncoding', type: 'int', default: 0 },
    ...added('position', optional('position', 'long')),
  ]);
  const fields = [
    ...META_FIELDS.map((name) => optional(name, 'string')),
    { name: 'key', type: TEXT },
    { name: 'type', type: 'int' },
    { name: 'filesystemMetadata', type: ['null', { type: 'map', values: FILE_INFO, ...AS_JAVA_STRING }] },
    optional('BloomFilterMetadata', BLOOM_FILTER),
    optional('ColumnStatsMetadata', stats),
    ...added('recordIndexMetadata', optional('recordIndexMetadata', location)),
    ...added(
      'SecondaryIndexMetadata',
      optional('SecondaryIndexMetadata', record('HoodieSecondaryIndexInfo', [IS_DELETED])),
    ),
  ];
  return JSON.stringify({ type: 'record', name: 'HoodieMetadataRecord', namespace: MODEL_NAMESPACE, fields });
}

/**
 * Hudi casts these values to Java strings. Without this property, Avro would decode them as its own class.
 */
const AS_JAVA_STRING = { 'avro.java.string': 'String' };
const TEXT = { type: 'string', ...AS_JAVA_STRING };
const IS_DELETED = { name: 'isDeleted', type: 'boolean' };
const FILE_INFO = record('HoodieMetadataFileInfo', [{ name: 'size', type: 'long' }, IS_DELETED]);
const BLOOM_FILTER = record('HoodieMetadataBloomFilter', [
  { name: 'type', type: TEXT },
  { name: 'timestamp', type: TEXT },
  { name: 'bloomFilter', type: 'bytes' },
  IS_DELETED,
]);
const VALUE_TYPE = record('HoodieValueTypeInfo', [
  { name: 'typeOrdinal', type: 'int' },
  optional('additionalInfo', TEXT),
]);
const SCALAR_WRAPPERS = [
  wrapper('Boolean', 'boolean'),
  wrapper('Int', 'int'),
  wrapper('Long', 'long'),
  wrapper('Float', 'float'),
  wrapper('Double', 'double'),
  wrapper('Bytes', 'bytes'),
  wrapper('String', TEXT),
  wrapper('Date', 'int'),
  wrapper('Decimal', { type: 'bytes', logicalType: 'decimal', precision: 30, scale: 15 }),
  wrapper('TimeMicros', { type: 'long', logicalType: 'time-micros' }),
  wrapper('TimestampMicros', 'long'),
];

function wrapper(kind: string, type: Declared): ReturnType<typeof record> {
  return record(`${kind}Wrapper`, [{ name: 'value', type }]);
}

function record(name: string, fields: object[]): { type: 'record'; name: string; fields: object[] } {
  return { type: 'record', name, fields };
}

function optional(name: string, ...types: Declared[]): object {
  return { name, type: ['null', ...types], default: null };
}
