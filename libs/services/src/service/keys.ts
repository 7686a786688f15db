import { RefusedError } from '@laketender/common/errors';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName } from '@laketender/engine/duckdb/sql';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { hasRecordIndex } from '@laketender/table-format/metadata-table/record-index';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';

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

export function checkKeysAreStored(table: HudiTable): void {
  if (!hasRecordIndex(table) || table.config.hasMetaFields) return;
  throw new RefusedError(
    `${table.storage.location}: a record index on a table without meta fields is not supported.`,
  );
}
