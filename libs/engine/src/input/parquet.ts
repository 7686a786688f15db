import { resolve } from 'node:path';
import type { DuckDBType } from '@duckdb/node-api';
import * as format from '@laketender/table-format';
import type { DataType } from '@laketender/table-format';
import { duckdb } from '../duckdb/api.ts';
import { columnName, parquetScan, sqlType, text } from '../duckdb/sql.ts';
import { jsonOf } from '../read/text-values.ts';
import type { Input, InputOptions } from './input.ts';
import { objectIn } from './json-lines.ts';

const PRIMITIVES: [DataType, string][] = [
  [{ kind: 'boolean' }, 'BOOLEAN'],
  [{ kind: 'int' }, 'TINYINT SMALLINT INTEGER UTINYINT USMALLINT'],
  [{ kind: 'long' }, 'BIGINT UINTEGER'],
  [format.decimalType(20, 0)!, 'UBIGINT'],
  [{ kind: 'float' }, 'FLOAT'],
  [{ kind: 'double' }, 'DOUBLE'],
  [{ kind: 'string' }, 'VARCHAR ENUM UUID TIME TIME_TZ TIME_NS INTERVAL SQLNULL'],
  [{ kind: 'bytes' }, 'BLOB'],
  [{ kind: 'date' }, 'DATE'],
  [format.TIMESTAMP, 'TIMESTAMP TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_TZ'],
];

export async function openParquet(file: string, { bench }: InputOptions): Promise<Input> {
  const [task, link] = [`read ${file}`, await bench.link(resolve(file))];
  const stored = await bench.describe(task, `FROM read_parquet(${text(link)}, hive_partitioning = false)`);
  const columns = stored.map(({ name, type }, position) => {
    const value = columnName(position);
    // As text, so that nanoseconds are refused where they would be lost.
    if (type.typeId === duckdb.DuckDBTypeId.TIMESTAMP_NS)
      return {
        name,
        type: format.TIMESTAMP,
        json: jsonOf(`strftime(${value}, '%Y-%m-%dT%H:%M:%S.%n')`, { kind: 'string' }),
      };
    const found = typeOf(type, () => {
      throw new format.RefusedError(
        `${file}: the column ${format.quoted(name)} is of the type ${type.toString()}, which is not supported.`,
      );
    });
    return { name, type: found, json: jsonOf(`CAST(${value} AS ${sqlType(found)})`, found) };
  });
  const members = columns.flatMap(({ name, json }, i) => [
    text(`${i === 0 ? '{' : ','}${JSON.stringify(name)}:`),
    json,
  ]);
  async function* rows(): Input['rows'] {
    let number = 0;
    for await (const batch of bench.stream(
      task,
      `SELECT concat(${members.join(', ')}, '}') FROM ${parquetScan([link], columns.length)}`,
    ))
      for (const [json] of batch) yield { place: `row ${++number}`, read: () => objectIn(json as string) };
  }
  return { columns, rows: rows() };
}

function typeOf(type: DuckDBType, refuse: () => never): DataType {
  if (type instanceof duckdb.DuckDBDecimalType) return format.decimalType(type.width, type.scale) ?? refuse();
  if (type instanceof duckdb.DuckDBListType || type instanceof duckdb.DuckDBArrayType)
    return { kind: 'array', element: format.nullableSlot(typeOf(type.valueType, refuse)) };
  if (type instanceof duckdb.DuckDBMapType)
    return { kind: 'map', value: format.nullableSlot(typeOf(type.valueType, refuse)) };
  if (type instanceof duckdb.DuckDBStructType)
    return format.recordType(
      type.entryNames.map((name, i) => ({ name, type: typeOf(type.entryTypes[i]!, refuse) })),
    );
  return (
    PRIMITIVES.find(([, names]) => names.split(' ').includes(duckdb.DuckDBTypeId[type.typeId]))?.[0] ??
    refuse()
  );
}
