import { RefusedError } from '@laketender/common/errors';
import type { Field } from '@laketender/table-format/avro/table-schema';
import { schemaOfProperties } from '@laketender/table-format/file-system-view/resolve-schema';
import { NULL_PARTITION } from '@laketender/table-format/record/key-generator';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { TableShape } from '../merge/table-shape.ts';

/** A column as a query shows it. */
export interface ShownColumn {
  field: Field;
  /** SQL over a merged slice of this partition. */
  valueIn(partition: string): string;
}

/** The stored columns, with the partition columns as Hudi takes them from the folder's name. */
export function shownColumnsOf({ table, schema }: TableShape): ShownColumn[] {
  const { properties, partitionFields, features } = table.config;
  const areDropped = properties.get('hoodie.datasource.write.drop.partition.columns') === 'true';
  const fromPath = (field: Field): ShownColumn => ({
    field,
    valueIn(partition) {
      const value = valueInPath(table, partition, field.name);
      if (value === undefined) {
        throw new RefusedError(
          `${table.storage.describe(partition)}: this path does not hold one value for each partition field.`,
        );
      }
      return `CAST(${value === NULL_PARTITION ? 'NULL' : text(value)} AS ${sqlType(field.type)})`;
    },
  });

  const stored = schema.fields.map((field, position): ShownColumn => {
    if (!partitionFields.includes(field.name)) return { field, valueIn: () => columnName(position) };
    if (areDropped) return fromPath(field);
    // An empty string shares its folder with null, and from 1.0 on Hudi reads both as null.
    const isNull = (partition: string): boolean =>
      features.columns.readsEmptyPartitionAsNull &&
      valueInPath(table, partition, field.name) === NULL_PARTITION;
    return {
      field,
      valueIn: (partition) => (isNull(partition) ? fromPath(field).valueIn(partition) : columnName(position)),
    };
  });
  if (!areDropped) return stored;
  const created = schemaOfProperties(table)?.fields ?? [];
  const missing = partitionFields.filter((name) => !schema.fields.some((field) => field.name === name));
  return [
    ...stored,
    ...missing.map((name) => fromPath(created.find((field) => field.name === name) ?? textField(name))),
  ];
}

export function valueInPath(
  { config: { partitionFields } }: HudiTable,
  partition: string,
  name: string,
): string | undefined {
  const parts = partitionFields.length === 1 ? [partition] : partition.split('/');
  const part = parts.length === partitionFields.length ? parts[partitionFields.indexOf(name)] : undefined;
  const value = part?.startsWith(`${name}=`) ? part.slice(name.length + 1) : part;
  // Hudi, like Hive, escapes single ASCII characters.
  return value?.replace(/%([0-7][0-9A-F])/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

function textField(name: string): Field {
  return { name, type: { kind: 'string' }, nullable: true, valueBranch: 1, default: null };
}
