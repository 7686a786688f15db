import type pg from 'pg';

/** The name of a row in `secrets` that says that the database's files still hold replaced secrets or answers. */
export const PURGE_DUE = 'purge-due';
const TABLES = 'secrets, webhooks, ingestions, queries';

/**
 * PostgreSQL keeps a replaced value in its table's file, its statistics and its write-ahead log. This rewrites the
 * tables if that is due. The log of a server is its administrator's, so only the embedded one is cleared.
 */
export async function purgeReplacedValues(pool: pg.Pool, isEmbedded: boolean): Promise<void> {
  const { rowCount } = await pool.query('SELECT FROM secrets WHERE name = $1', [PURGE_DUE]);
  if (!rowCount) return;
  const statements = isEmbedded
    ? [`VACUUM FULL ${TABLES}`, 'CHECKPOINT', 'SELECT pg_switch_wal()', 'CHECKPOINT']
    : ["SET lock_timeout = '3s'", `VACUUM (FULL, ANALYZE) ${TABLES}`];
  const client = await pool.connect();
  try {
    for (const statement of statements) await client.query(statement);
    await client.query('DELETE FROM secrets WHERE name = $1', [PURGE_DUE]);
  } finally {
    client.release(true);
  }
}
