import type { DataType, Field } from '@laketender/table-format/avro/table-schema';
import { primitiveNameOf } from './hive-types.ts';

// Spark takes a table's schema from these parameters of its entry, and not from the entry's columns.

export const SPARK_PROVIDER = 'spark.sql.sources.provider';
const PREFIX = 'spark.sql.sources.schema';
/** A parameter of a Hive metastore holds at most this many characters. */
const PART_LENGTH = 4000;

/** Returns the parameters with this schema in place of any that they held. `comments` are by lower-case name. */
export function withSparkSchema(
  parameters: Record<string, string>,
  columns: Field[],
  partitionKeys: Field[],
  comments: ReadonlyMap<string, string | undefined> = new Map(),
): Record<string, string> {
  const schema = JSON.stringify(structOf([...columns, ...partitionKeys], comments));
  const parts = schema.match(new RegExp(`.{1,${PART_LENGTH}}`, 'gsu')) ?? [];
  const numbered = (name: string, count: string, values: string[]): [string, string][] =>
    values.length === 0
      ? []
      : [
          [`${PREFIX}.${count}`, String(values.length)],
          ...values.map((value, at): [string, string] => [`${PREFIX}.${name}.${at}`, value]),
        ];
  return Object.fromEntries([
    ...Object.entries(parameters).filter(([name]) => !name.startsWith(PREFIX)),
    ...numbered('part', 'numParts', parts),
    ...numbered(
      'partCol',
      'numPartCols',
      partitionKeys.map(({ name }) => name),
    ),
  ]);
}

function structOf(fields: Field[], comments?: ReadonlyMap<string, string | undefined>): object {
  const described = fields.map(({ name, type, nullable }) => {
    const comment = comments?.get(name.toLowerCase());
    return { name, type: sparkTypeOf(type), nullable, metadata: comment ? { comment } : {} };
  });
  return { type: 'struct', fields: described };
}

function sparkTypeOf(type: DataType): string | object {
  switch (type.kind) {
    case 'record':
      return structOf(type.fields);
    case 'array':
      return {
        type: 'array',
        elementType: sparkTypeOf(type.element.type),
        containsNull: type.element.nullable,
      };
    case 'map':
      return {
        type: 'map',
        keyType: 'string',
        valueType: sparkTypeOf(type.value.type),
        valueContainsNull: type.value.nullable,
      };
    case 'timestamp':
      return type.utc ? 'timestamp' : 'timestamp_ntz';
    default:
      return primitiveNameOf(type, { int: 'integer', long: 'long' });
  }
}
