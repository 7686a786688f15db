import { escapeId } from 'mysql2';
import type { Query } from './connection.ts';
import type { TableName } from './statements.ts';

/** A table whose changes InnoDB cascades into the source table. The log does not show cascaded changes. */
export interface Cascade extends TableName {
  onDelete: boolean;
  /** The positions of the columns whose updates cascade. A column that the user may not see has -1. */
  onUpdateOf: number[];
}

const NAME = '`(?:[^`]|``)+`';
const FOREIGN_KEY = new RegExp(
  `^ *CONSTRAINT ${NAME} FOREIGN KEY .*? REFERENCES (?:(${NAME})\\.)?(${NAME}) \\(((?:${NAME}(?:, ?)?)+)\\)(.*)$`,
  'gm',
);
const ACCESS_DENIED = [1044, 1142];
const NO_SUCH_TABLE = 1146;

/**
 * Returns the tables that cascade into the source table, directly or indirectly, through foreign keys that
 * cascade or set null.
 */
export async function cascadesInto(query: Query, ours: TableName): Promise<Cascade[]> {
  const cascades: Cascade[] = [];
  const tables = [ours];
  for (const child of tables) {
    for (const [, schema, name, columns, rules] of (await definitionOf(query, child)).matchAll(FOREIGN_KEY)) {
      const onDelete = /ON DELETE (CASCADE|SET)/.test(rules!);
      const onUpdate = /ON UPDATE (CASCADE|SET)/.test(rules!);
      if (!onDelete && !onUpdate) continue;
      const parent = { database: schema ? unquoted(schema) : child.database, table: unquoted(name!) };
      const referenced = columns!.match(new RegExp(NAME, 'g'))!.map(unquoted);
      cascades.push({
        ...parent,
        onDelete,
        onUpdateOf: onUpdate ? await positionsOf(query, parent, referenced) : [],
      });
      if (!tables.some((each) => isSameTable(each, parent))) tables.push(parent);
    }
  }
  return cascades;
}

export function isSameTable(one: TableName, other: TableName): boolean {
  return one.database === other.database && one.table === other.table;
}

/** Uses SHOW CREATE TABLE, because MariaDB's catalog hides foreign keys from a user who may only read. */
async function definitionOf(query: Query, { database, table }: TableName): Promise<string> {
  try {
    const [row] = await query(`SHOW CREATE TABLE ${escapeId(database, true)}.${escapeId(table, true)}`);
    return row?.['Create Table'] ?? '';
  } catch (error) {
    // The chain ends at a table that the user cannot see. The scheduled reconciliation covers cascades from
    // beyond that table.
    if ([...ACCESS_DENIED, NO_SUCH_TABLE].includes((error as { errno: number }).errno)) return '';
    throw error;
  }
}

async function positionsOf(query: Query, { database, table }: TableName, names: string[]): Promise<number[]> {
  const columns = await query(
    'SELECT COLUMN_NAME AS name, ORDINAL_POSITION AS place FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?',
    [database, table],
  );
  return names.map((name) => Number(columns.find((column) => column.name === name)?.place ?? 0) - 1);
}

function unquoted(name: string): string {
  return name.slice(1, -1).replaceAll('``', '`');
}
