import type { DatabaseConnection, SourceTable } from '@laketender/contracts/ingestion-sources';
import { withClient } from './connection.ts';

/** SQL for the names of the primary key of the relation `c`, as JSON. */
export const PRIMARY_KEY = `(SELECT coalesce(json_agg(attname ORDER BY place), '[]') FROM pg_index, unnest(indkey) WITH ORDINALITY AS k(number, place), pg_attribute
  WHERE indrelid = c.oid AND indisprimary AND place <= indnkeyatts AND attrelid = c.oid AND attnum = number)`;

export function listTables(connection: DatabaseConnection): Promise<SourceTable[]> {
  return withClient(connection, async (client) => {
    const { rows } = await client.query<Record<keyof SourceTable, string>>(
      `SELECT nspname AS schema, relname AS name, ${PRIMARY_KEY} AS key, greatest(reltuples, 0) AS rows
       FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
       WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition
         AND nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2 LIMIT 10000`,
    );
    return rows.map((row) => ({ ...row, key: JSON.parse(row.key) as string[], rows: Number(row.rows) }));
  });
}
