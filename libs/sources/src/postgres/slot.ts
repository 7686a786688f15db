import type { PostgresSource } from '@laketender/contracts/ingestion-sources';
import { retryingLocks, tableNameOf, withClient, type Query } from './connection.ts';
import { unpublishUnsafeLeaves } from './publication.ts';
import { readSourceTable } from './source-table.ts';

/** The name of an ingestion's replication slot, and of its publication. */
export function slotOf(id: string): string {
  return `laketender_${id.replace(/[^\da-f]/g, '')}`;
}

export function heldBytesOf(source: PostgresSource, id: string): Promise<number | null> {
  return withClient(source, async (client) => {
    const { rows } = await client.query<{ bytes: string | null }>(
      'SELECT pg_current_wal_lsn() - restart_lsn AS bytes FROM pg_replication_slots WHERE slot_name = $1',
      [slotOf(id)],
    );
    return rows[0]?.bytes ? Number(rows[0].bytes) : null;
  });
}

/** Runs `unpublishUnsafeLeaves` for an ingestion that is not running. A running ingestion does so every second. */
export function protectSource(source: PostgresSource, id: string): Promise<void> {
  return withClient(source, async (client) => {
    const query: Query = async (sql, ...values) =>
      (await client.query<Record<string, string | null>>(sql, values)).rows;
    await unpublishUnsafeLeaves(
      query,
      await readSourceTable(query, tableNameOf(source), slotOf(id)),
      slotOf(id),
    );
  });
}

export function dropSlot(source: PostgresSource, id: string): Promise<void> {
  return withClient(source, async (client) => {
    const ofSlot = (call: string): Promise<unknown> =>
      client.query(`SELECT ${call} FROM pg_replication_slots WHERE slot_name = $1`, [slotOf(id)]);
    // A reader that died can still count as connected.
    await ofSlot('CASE WHEN active THEN pg_terminate_backend(active_pid)::text || pg_sleep(1) END');
    await ofSlot('pg_drop_replication_slot(slot_name)');
    await retryingLocks(() => client.query(`DROP PUBLICATION IF EXISTS ${slotOf(id)}`));
  });
}
