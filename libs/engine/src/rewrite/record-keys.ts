import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName } from '../duckdb/sql.ts';
import type { TableShape } from '../merge/table-shape.ts';

/** Yields the record keys of a query's rows, a few thousand at a time. */
export async function* keysOf(
  db: DuckDbSession,
  { schema }: TableShape,
  rows: string,
): AsyncGenerator<string[]> {
  const key = columnName(schema.fields.findIndex(({ name }) => name === '_hoodie_record_key'));
  for await (const batch of db.stream('read record keys', `SELECT ${key} FROM (${rows})`)) {
    yield batch.map(([value]) => value as string);
  }
}
