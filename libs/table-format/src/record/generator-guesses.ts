import type { Field } from '../avro/table-schema.ts';
import type { TableConfig } from '../properties/table-config.ts';
import { PARTITION_FIELDS_KEY, timestampFieldsOf, typeAt, usesCustomGenerator } from './key-generator.ts';
import { TIMESTAMP_PREFIX, timestampSetting, UNITS_OF_TYPES } from './timestamp-partition.ts';

/**
 * Returns the table's configuration under each possible value of the key generator's settings that Hudi 0.x
 * does not store: which fields of a custom generator are timestamps, and what a timestamp's number counts.
 * Returns `config` itself if nothing is left to guess.
 */
export function generatorGuessesOf(config: TableConfig, fields: Field[]): TableConfig[] {
  return withFieldTypes(config).flatMap((each) => withTimestampTypes(each, fields));
}

function withFieldTypes(config: TableConfig): TableConfig[] {
  const isStated = config.properties.get(PARTITION_FIELDS_KEY)?.includes(':');
  if (!usesCustomGenerator(config) || isStated || config.partitionFields.length === 0) return [config];
  const types = timestampSetting(config, 'output.dateformat') ? ['SIMPLE', 'TIMESTAMP'] : ['SIMPLE'];
  return config.partitionFields
    .reduce<string[][]>(
      (lists, name) => lists.flatMap((list) => types.map((type) => [...list, `${name}:${type}`])),
      [[]],
    )
    .map((list) => withProperty(config, PARTITION_FIELDS_KEY, list.join()));
}

function withTimestampTypes(config: TableConfig, fields: Field[]): TableConfig[] {
  const [field] = timestampFieldsOf(config);
  if (field === undefined || timestampSetting(config, 'timestamp.type')) return [config];
  const kind = typeAt(fields, field)?.kind;
  // Every type that reads a string, or a timestamp in its own unit, gives the same time.
  const types =
    kind === 'string' || kind === 'timestamp'
      ? ['DATE_STRING']
      : timestampSetting(config, 'timestamp.scalar.time.unit')
        ? ['SCALAR']
        : [...UNITS_OF_TYPES.keys()];
  return types.map((type) => withProperty(config, `${TIMESTAMP_PREFIX}timestamp.type`, type));
}

function withProperty(config: TableConfig, key: string, value: string): TableConfig {
  return { ...config, properties: new Map([...config.properties, [key, value]]) };
}
