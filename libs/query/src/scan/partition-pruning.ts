import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { sqlType, text } from '@laketender/engine/duckdb/sql';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { valueInPath } from '@laketender/engine/read/partition-columns';
import { NULL_PARTITION } from '@laketender/table-format/record/key-generator';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Condition, Wanted } from '../sql/conditions.ts';
import { anyList, rangeMeets } from './row-groups.ts';

const PATH = '_hoodie_partition_path';

/** Returns the partitions whose paths do not rule out the wanted rows. */
export async function matchingPartitions(
  db: DuckDbSession,
  { table, schema }: TableShape,
  partitions: string[],
  wanted: Wanted,
): Promise<Set<string>> {
  const fields = schema.fields.filter(
    ({ name, type }) =>
      name === PATH ||
      (namesValues(table) &&
        table.config.partitionFields.includes(name) &&
        ['string', 'int', 'long', 'date', 'boolean'].includes(type.kind)),
  );
  const mayHold = (condition: Condition): string => {
    const position = fields.findIndex(({ name }) => name === condition.column);
    if (position < 0) return 'true';
    const value = `TRY_CAST(v${position} AS ${sqlType(fields[position]!.type)})`;
    return rangeMeets(value, value, condition);
  };
  if (partitions.length === 0 || fields.length === 0) return new Set(partitions);
  const rows = partitions.map((partition, i) => {
    const values = fields.map(({ name }) =>
      name === PATH ? partition : certainValue(table, partition, name),
    );
    return `(${i}, ${values.map((value) => (value === undefined ? 'NULL::VARCHAR' : text(value))).join(', ')})`;
  });
  const found = await db.run(
    'choose the partitions',
    `SELECT i FROM (VALUES ${rows.join(', ')}) paths(i, ${fields.map((_, i) => `v${i}`).join(', ')}) WHERE ${anyList(wanted, mayHold)}`,
  );
  return new Set(found.map(([i]) => partitions[Number(i)]!));
}

/**
 * Whether the table uses one of Hudi's simple, complex or non-partitioned key generators. Others put a
 * formatted time, or anything at all, into the path.
 */
export function hasPlainKeyGenerator({ config: { properties } }: HudiTable): boolean {
  const generator =
    properties.get('hoodie.table.keygenerator.class') ?? properties.get('hoodie.table.keygenerator.type');
  return /^(org\.apache\.hudi\.keygen\.)?(simple|complex|non_?partition(ed)?)(_?avro)?(keygenerator)?$/i.test(
    generator ?? '',
  );
}

function namesValues(table: HudiTable): boolean {
  const isSlashed = [...table.config.properties].some(
    ([key, value]) => key.includes('slash.separated') && value === 'true',
  );
  return hasPlainKeyGenerator(table) && !isSlashed;
}

/**
 * Returns a partition field's value from the path, or undefined if the path could stand for several values.
 */
function certainValue(table: HudiTable, partition: string, name: string): string | undefined {
  const { properties } = table.config;
  const isSet = (setting: string): boolean => properties.get(`hoodie.datasource.write.${setting}`) === 'true';
  if (partition.includes('%') && !isSet('partitionpath.urlencode')) return undefined;
  if (partition.includes('=') && !isSet('hive_style_partitioning')) return undefined;
  const value = valueInPath(table, partition, name);
  return value === NULL_PARTITION || value === 'default' ? undefined : value;
}
