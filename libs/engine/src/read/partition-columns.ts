import { RefusedError, schemaOfProperties, type Field } from '@laketender/table-format';
import { sqlType, text } from '../duckdb/sql.ts';
import type { TableShape } from '../merge/table-shape.ts';

const NULL_PARTITIONS = ['__HIVE_DEFAULT_PARTITION__'];

/** A partition column that the data files leave out, and whose value stands only in the folder's name. */
export interface PathColumn {
  field: Field;
  valueIn(partition: string): string;
}

/** The columns that `hoodie.datasource.write.drop.partition.columns` keeps out of the files. */
export function pathColumnsOf({ table, schema }: TableShape): PathColumn[] {
  const { properties, partitionFields } = table.config;
  const isOn = (option: string): boolean => properties.get(`hoodie.datasource.write.${option}`) === 'true';
  if (!isOn('drop.partition.columns')) return [];
  const known = [...schema.fields, ...(schemaOfProperties(table)?.fields ?? [])];

  function textOf(partition: string, name: string, level: number): string {
    const parts = partitionFields.length === 1 ? [partition] : partition.split('/');
    if (parts.length !== partitionFields.length) {
      throw new RefusedError(
        `${table.storage.describe(partition)}: this path does not hold one value for each partition field.`,
      );
    }
    const part = parts[level] ?? '';
    const value = part.startsWith(`${name}=`) ? part.slice(name.length + 1) : part;
    // Hudi, like Hive, escapes single ASCII characters.
    return value.replace(/%([0-7][0-9A-F])/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
  }

  return partitionFields.map((name, level) => {
    const type = known.find((field) => field.name === name)?.type ?? { kind: 'string' };
    return {
      field: { name, type, nullable: true, valueBranch: 1, default: null },
      valueIn(partition) {
        const value = textOf(partition, name, level);
        return `CAST(${NULL_PARTITIONS.includes(value) ? 'NULL' : text(value)} AS ${sqlType(type)})`;
      },
    };
  });
}
