import { identifier } from '@laketender/engine/duckdb/sql';
import type { Sandbox, SqlColumn } from '../sql/sandbox.ts';

/**
 * SQL expressions that tell apart values that compare as equal in SQL and yet differ, such as 0.0 and -0.0,
 * or a month and 30 days.
 */
export function exactEqualityTermsOf(
  columns: SqlColumn[],
  valueOf: (column: SqlColumn, position: number) => string,
): string[] {
  return columns.flatMap((column, position) => {
    const type = String(column.type);
    const value = valueOf(column, position);
    if (type === 'FLOAT' || type === 'DOUBLE') return `(${value} = 0 AND signbit(${value}))`;
    return /FLOAT|DOUBLE|INTERVAL/.test(type) ? `CAST(${value} AS VARCHAR)` : [];
  });
}

/** SQL for the rows of one table or view, minus those that another has with identical values. */
export async function exceptIdentical(
  sandbox: Sandbox,
  rows: string,
  operator: 'EXCEPT' | 'EXCEPT ALL',
  others: string,
): Promise<string> {
  const columns = await sandbox.describe(`FROM ${rows}`);
  const list = [
    '*',
    ...exactEqualityTermsOf(columns, ({ name }) => identifier(name)).map(
      (value, i) => `${value} AS "#same${i}"`,
    ),
  ].join(', ');
  const names = columns.map(({ name }) => identifier(name)).join(', ');
  return `SELECT ${names} FROM (SELECT ${list} FROM ${rows} ${operator} SELECT ${list} FROM ${others})`;
}
