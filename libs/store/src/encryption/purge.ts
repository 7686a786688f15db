import type pg from 'pg';

/**
 * The name of a marker row in `secrets`. While it exists, the database's files still hold
 * replaced secrets or query answers.
 */
export const PURGE_DUE = 'purge-due';
const TABLES = 'secrets, webhooks, ingestions, queries';

/**
 * Rewrites the tables if a purge is due, since PostgreSQL keeps a replaced value in its table's
 * file, its statistics and its write-ahead log. Only the embedded database's log is cleared: a
 * server's log is left to its administrator.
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
