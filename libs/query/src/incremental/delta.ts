import { columnName, identifier } from '@laketender/engine/duckdb/sql';
import type { Sandbox } from '../sql/sandbox.ts';
import { exactEqualityTermsOf } from './exact-equality.ts';

/** The names of two DuckDB relations: the added rows and the removed rows. No row is in both. */
export interface Delta {
  plus: string;
  minus: string;
}

/**
 * Computes the net delta of queries whose rows count as added (1) or removed (-1). `model` is a query with
 * the same column names and types.
 */
export async function netOf(
  sandbox: Sandbox,
  model: string,
  terms: { sign: 1 | -1; rows: string }[],
): Promise<Delta & { rows: number }> {
  const net = sandbox.newName('net');
  const plus = sandbox.newName('plus');
  const minus = sandbox.newName('minus');
  const columns = await sandbox.describe(`FROM (${model})`);
  const names = columns.map((_, i) => columnName(i)).join(', ');
  const keys = [names, ...exactEqualityTermsOf(columns, (_, i) => columnName(i))].join(', ');
  const all = [{ sign: 0, rows: `FROM (${model}) LIMIT 0` }, ...terms].map(
    ({ sign, rows }) => `SELECT ${names}, ${sign} AS sign FROM (${rows}) term(${names})`,
  );
  const shown = columns.map(({ name }, i) => `${columnName(i)} AS ${identifier(name)}`).join(', ');
  const view = (name: string, sign: number): string =>
    `CREATE VIEW ${identifier(name)} AS SELECT ${shown} FROM (SELECT *, unnest(range(${sign} * weight)) FROM ${identifier(net)})`;
  const [[rows] = []] = await sandbox.run(`
    CREATE TABLE ${identifier(net)} AS SELECT ${names}, CAST(sum(sign) AS BIGINT) AS weight
      FROM (${all.join(' UNION ALL ')}) GROUP BY ${keys} HAVING sum(sign) <> 0;
    ${view(plus, 1)}; ${view(minus, -1)}; SELECT sum(abs(weight)) FROM ${identifier(net)}`);
  return { plus, minus, rows: Number(rows) };
}
