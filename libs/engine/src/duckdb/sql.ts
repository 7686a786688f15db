import type { DataType, Primitive } from '@laketender/table-format/avro/table-schema';

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function text(value: string): string {
  return value.includes('\0')
    ? `decode(unhex('${Buffer.from(value).toString('hex')}'))`
    : `'${value.replaceAll("'", "''")}'`;
}

/**
 * Inside the engine, columns are named by position, so that no user's column can clash with an internal one.
 */
export function columnName(position: number): string {
  return `c${position}`;
}

export function sqlType(type: DataType): string {
  switch (type.kind) {
    case 'record':
      return `STRUCT(${type.fields.map((field) => `${identifier(field.name)} ${sqlType(field.type)}`).join(', ')})`;
    case 'array':
      return `${sqlType(type.element.type)}[]`;
    case 'map':
      return `MAP(VARCHAR, ${sqlType(type.value.type)})`;
    case 'decimal':
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case 'timestamp':
      return type.utc ? 'TIMESTAMPTZ' : 'TIMESTAMP';
    default:
      return SIMPLE_TYPES[type.kind];
  }
}

const SIMPLE_TYPES = {
  boolean: 'BOOLEAN',
  int: 'INTEGER',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  string: 'VARCHAR',
  enum: 'VARCHAR',
  bytes: 'BLOB',
  fixed: 'BLOB',
  date: 'DATE',
  time: 'TIME',
};

export function member(struct: string, position: number): string {
  return `struct_extract_at(${struct}, ${position + 1})`;
}

export function structOf(members: [name: string, value: string][]): string {
  return `struct_pack(${members.map(([name, value]) => `${identifier(name)} := ${value}`).join(', ')})`;
}

/** SQL for a struct of these members, or for null where `struct` is null. */
export function rebuiltStruct(struct: string, members: [name: string, value: string][]): string {
  return `CASE WHEN ${struct} IS NOT NULL THEN ${structOf(members)} END`;
}

// A nested lambda shadows these names, which does no harm: it only ever needs its own element.
export const ELEMENT = 'item';
export const MAP_VALUE = 'item.value';

/** `element` is an expression over `ELEMENT`. */
export function mappedList(list: string, element: string): string {
  return `list_transform(${list}, lambda ${ELEMENT}: ${element})`;
}

/** `value` is an expression over `MAP_VALUE`. */
export function mappedValues(map: string, value: string): string {
  return `map_from_entries(${mappedList(`map_entries(${map})`, `struct_pack(key := ${ELEMENT}.key, value := ${value})`)})`;
}

/**
 * The value with `change` applied to each of its primitives. Parts in which nothing changes are not rebuilt.
 */
export function mapPrimitives(
  value: string,
  type: DataType,
  change: (value: string, type: Primitive) => string,
): string {
  switch (type.kind) {
    case 'record': {
      const members = type.fields.map((field, i): [string, string] => [
        field.name,
        mapPrimitives(member(value, i), field.type, change),
      ]);
      return members.some(([, mapped], i) => mapped !== member(value, i))
        ? rebuiltStruct(value, members)
        : value;
    }
    case 'array': {
      const element = mapPrimitives(ELEMENT, type.element.type, change);
      return element === ELEMENT ? value : mappedList(value, element);
    }
    case 'map': {
      const mapped = mapPrimitives(MAP_VALUE, type.value.type, change);
      return mapped === MAP_VALUE ? value : mappedValues(value, mapped);
    }
    default:
      return change(value, type);
  }
}

/** SQL that scans Parquet files and names their columns by position. */
export function parquetScan(files: string[], columns: number): string {
  const names = Array.from({ length: columns }, (_, position) => columnName(position));
  return `read_parquet([${files.map(text).join(', ')}], hive_partitioning = false) AS scanned(${names.join(', ')})`;
}

/**
 * Limits a query that ends in a `parquetScan` to these rows of the file. Each run has a scan of its own, which
 * opens no row group outside it.
 */
export function withinRuns(query: string, runs: { start: number; end: number }[] | undefined): string {
  if (!runs) return query;
  const scans = runs.map(
    ({ start, end }) => `${query} WHERE file_row_number >= ${start} AND file_row_number < ${end}`,
  );
  return scans.length > 1 ? `FROM (${scans.join(' UNION ALL ')})` : (scans[0] ?? `${query} WHERE false`);
}

/** SQL that scans the engine's own scratch files, whose columns keep their stored names. */
export function scratchScan(files: string[]): string {
  return `read_parquet([${files.map(text).join(', ')}], hive_partitioning = false)`;
}

export function timestampOf(count: string, { unit }: Extract<Primitive, { kind: 'timestamp' }>): string {
  return unit === 'millis' ? `epoch_ms(${count})` : `make_timestamp(${count})`;
}
