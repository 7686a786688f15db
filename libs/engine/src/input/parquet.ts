import { resolve } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { quoted } from '@laketender/table-format/record/change';
import { TIMESTAMP } from '@laketender/table-format/record/column-types';
import { duckdb } from '../duckdb/api.ts';
import { columnName, parquetScan, sqlType, text } from '../duckdb/sql.ts';
import { dataTypeOf } from '../duckdb/types.ts';
import { jsonObjectOf, jsonOf } from '../read/text-values.ts';
import type { Input, InputOptions } from './input.ts';
import { objectIn } from './json-lines.ts';

export async function openParquet(file: string, { db }: InputOptions): Promise<Input> {
  const task = `read ${file}`;
  const link = await db.link(resolve(file));
  const stored = await db.describe(task, `FROM read_parquet(${text(link)}, hive_partitioning = false)`);
  const columns = stored.map(({ name, type }, position) => {
    const value = columnName(position);
    // Nanosecond timestamps are read as text, so that a value that would lose digits is refused.
    if (type.typeId === duckdb.DuckDBTypeId.TIMESTAMP_NS)
      return {
        name,
        type: TIMESTAMP,
        json: jsonOf(`strftime(${value}, '%Y-%m-%dT%H:%M:%S.%n')`, { kind: 'string' }),
      };
    const found = dataTypeOf(type, () => {
      throw new RefusedError(
        `${file}: the column ${quoted(name)} is of the type ${type.toString()}, which is not supported.`,
      );
    });
    return { name, type: found, json: jsonOf(`CAST(${value} AS ${sqlType(found)})`, found) };
  });
  const object = jsonObjectOf(columns.map(({ name, json }) => [name, json]));
  async function* rows(): Input['rows'] {
    let number = 0;
    for await (const batch of db.stream(task, `SELECT ${object} FROM ${parquetScan([link], columns.length)}`))
      for (const [json] of batch) yield { place: `row ${++number}`, read: () => objectIn(json as string) };
  }
  return { columns, rows: rows() };
}
