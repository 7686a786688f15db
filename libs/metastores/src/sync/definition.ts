import { isDeepStrictEqual } from 'node:util';
import {
  isMetaField,
  META_FIELDS,
  withMetaFields,
  type Field,
  type TableSchema,
} from '@laketender/table-format/avro/table-schema';
import type { TableConfig } from '@laketender/table-format/properties/table-config';
import type { Column, Entry, EntryChange } from '../metastore.ts';
import { hiveTypeOf, type TimestampType } from './hive-types.ts';
import { SPARK_PROVIDER, withSparkSchema } from './spark-schema.ts';

const INPUT_FORMAT = 'org.apache.hudi.hadoop.HoodieParquetInputFormat';
const REALTIME_INPUT_FORMAT = 'org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat';
const HIVE_PARQUET = 'org.apache.hadoop.hive.ql.io.parquet';

/** Returns the entry that Hudi's sync tool would create under this name. */
export function newEntryOf(
  { database, name, location }: Pick<Entry, 'database' | 'name' | 'location'>,
  { type, partitionFields }: TableConfig,
  schema: TableSchema,
  isReadOptimized: boolean,
): Entry {
  const { columns, keys } = splitFields(withMetaFields(schema, META_FIELDS).fields, partitionFields);
  const columnOf = ({ name, type }: Field): Column => ({
    name: name.toLowerCase(),
    type: hiveTypeOf(type, 'timestamp'),
  });
  return {
    database,
    name,
    location,
    inputFormat: type === 'MERGE_ON_READ' && !isReadOptimized ? REALTIME_INPUT_FORMAT : INPUT_FORMAT,
    outputFormat: `${HIVE_PARQUET}.MapredParquetOutputFormat`,
    serde: `${HIVE_PARQUET}.serde.ParquetHiveSerDe`,
    serdeParameters: {
      path: location,
      'hoodie.query.as.ro.table': String(isReadOptimized),
      'serialization.format': '1',
    },
    columns: columns.map(columnOf),
    partitionKeys: keys.map(columnOf),
    parameters: withSparkSchema({ EXTERNAL: 'TRUE', [SPARK_PROVIDER]: 'hudi' }, columns, keys),
  };
}

/**
 * Returns the entry's columns and parameters for this schema, or undefined if its columns already fit. The entry keeps
 * its comments, and the choices of whoever made it: whether it has the meta fields, and how it declares timestamps.
 */
export function schemaChangeOf(entry: Entry, schema: TableSchema): Required<EntryChange> | undefined {
  const metaFields = entry.columns.map(({ name }) => name).filter(isMetaField);
  const { columns: fields, keys } = splitFields(
    withMetaFields(schema, metaFields).fields,
    entry.partitionKeys.map(({ name }) => name),
  );
  const stored = new Map(entry.columns.map((column) => [column.name.toLowerCase(), column]));
  const isDeclared = (field: Field, timestamp: TimestampType): boolean =>
    plain(stored.get(field.name.toLowerCase())?.type ?? '') === plain(hiveTypeOf(field.type, timestamp));
  const timestamp = fields.some((field) => isDeclared(field, 'bigint') && !isDeclared(field, 'timestamp'))
    ? 'bigint'
    : 'timestamp';
  const columns = fields.map((field): Column => {
    const known = stored.get(field.name.toLowerCase());
    if (known && (isDeclared(field, 'bigint') || isDeclared(field, 'timestamp'))) return known;
    return {
      name: field.name.toLowerCase(),
      type: hiveTypeOf(field.type, timestamp),
      comment: known?.comment,
    };
  });
  if (isDeepStrictEqual(new Set(columns), new Set(entry.columns))) return undefined;
  const comments = new Map(
    [...columns, ...entry.partitionKeys].map(({ name, comment }) => [name.toLowerCase(), comment]),
  );
  const isForSpark = SPARK_PROVIDER in entry.parameters;
  return {
    columns,
    parameters: isForSpark ? withSparkSchema(entry.parameters, fields, keys, comments) : entry.parameters,
  };
}

/** A partition key that is no field of the schema is text. */
function splitFields(fields: Field[], keyNames: string[]): { columns: Field[]; keys: Field[] } {
  const keys = keyNames.map(
    (name): Field =>
      fields.find((field) => field.name.toLowerCase() === name.toLowerCase()) ?? {
        name,
        type: { kind: 'string' },
        nullable: true,
        valueBranch: 1,
        default: null,
      },
  );
  return { columns: fields.filter((field) => !keys.includes(field)), keys };
}

/** Spark declares some types more narrowly than Avro can store them. */
function plain(type: string): string {
  return type
    .toLowerCase()
    .replace(/[\s`]/g, '')
    .replace(/(?<=^|[:<,])(var)?char\(\d+\)/g, 'string')
    .replace(/(?<=^|[:<,])(tiny|small)int(?=$|[,>])/g, 'int');
}
