import type { DatabaseConnection, SourceTable } from '@laketender/contracts/ingestion-sources';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { withSourceInErrors } from '../source-error.ts';
import { optionsOf, titleOf } from './connection.ts';

export const KEY_COLUMNS = `SELECT TABLE_NAME AS owner, COLUMN_NAME AS name FROM information_schema.STATISTICS
  WHERE TABLE_SCHEMA = DATABASE() AND INDEX_NAME = 'PRIMARY'`;

export function listTables(connection: DatabaseConnection): Promise<SourceTable[]> {
  return withSourceInErrors(titleOf(connection), async () => {
    const client = await createConnection(optionsOf(connection));
    try {
      const [keys] = await client.query<RowDataPacket[]>(`${KEY_COLUMNS} ORDER BY SEQ_IN_INDEX`);
      const [tables] = await client.query<RowDataPacket[]>(
        `SELECT TABLE_NAME AS name, TABLE_ROWS AS size FROM information_schema.TABLES
         WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE = 'BASE TABLE' ORDER BY 1 LIMIT 10000`,
      );
      return tables.map(({ name, size }) => ({
        schema: connection.database,
        name: String(name),
        key: keys.filter(({ owner }) => owner === name).map((column) => String(column.name)),
        rows: Number(size),
      }));
    } finally {
      client.destroy();
    }
  });
}
