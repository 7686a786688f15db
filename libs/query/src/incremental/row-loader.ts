import type { DuckDbPoolOptions } from '@laketender/engine/duckdb/pool';
import { columnName, identifier, scratchScan, text } from '@laketender/engine/duckdb/sql';
import type { Relation } from '@laketender/engine/read/relation';
import { totalOf, type FileTotals } from '@laketender/engine/run/file-totals';
import { KeyLookup } from '../scan/key-lookup.ts';
import { stageParts } from '../scan/stage-parts.ts';
import { sqlOfWanted, type Condition, type Wanted } from '../sql/conditions.ts';
import type { Sandbox } from '../sql/sandbox.ts';

const MAX_CONDITION_VALUES = 1000;

/** Copies the rows of a table into a sandbox, and counts what it reads. */
export class RowLoader {
  read: FileTotals = { files: 0, bytes: 0 };

  constructor(
    private readonly sandbox: Sandbox,
    private readonly options: DuckDbPoolOptions,
  ) {}

  /** Copies the relation's rows, and returns SQL for its columns `names`. Columns in `blank` are null. */
  async load(
    relation: Relation,
    names: string[],
    wanted: Wanted = [[]],
    blank: string[] = [],
  ): Promise<string> {
    const named = relation.fields.map(({ name }, i) => `${columnName(i)} AS ${identifier(name)}`).join(', ');
    const values = names.map(
      (name) => `${blank.includes(name) ? 'NULL::VARCHAR AS ' : ''}${identifier(name)}`,
    );
    const select = (rows: string): string =>
      `SELECT ${values.join(', ') || 'true AS "no columns"'} FROM (SELECT ${named} FROM (${rows})) WHERE ${sqlOfWanted(wanted)}`;
    const keys = await KeyLookup.of(relation.shape!, wanted, null);
    const columns = [
      ...names.filter((name) => !blank.includes(name)),
      ...wanted.flat().map(({ column }) => column),
    ];
    const staging = { relation, wanted, keys, select, columns, stagingFolder: this.sandbox.stagingFolder };
    const { files, read } = await stageParts(staging, undefined, this.options);
    this.read = totalOf([this.read, read]);
    return `FROM ${scratchScan(files)}`;
  }
}

/**
 * Returns a condition that `column` has one of the values of the one-column query `rows`, so that files can
 * be skipped. Returns none unless those values are few and include no null.
 */
export async function conditionOnValuesOf(
  sandbox: Sandbox,
  column: string,
  type: string,
  rows: string,
): Promise<Condition[]> {
  if (!['VARCHAR', 'INTEGER', 'BIGINT', 'DATE'].includes(type)) return [];
  const found = await sandbox.run(
    `SELECT DISTINCT CAST(#1 AS VARCHAR) FROM (${rows}) LIMIT ${MAX_CONDITION_VALUES + 1}`,
  );
  const texts = found.map(([value]) => value as string | null);
  if (texts.length === 0 || texts.length > MAX_CONDITION_VALUES || texts.includes(null)) return [];
  const values = (texts as string[]).map((each): Condition['values'][number] => {
    if (type === 'DATE') return { sql: `CAST(${text(each)} AS DATE)` };
    return type === 'VARCHAR'
      ? { sql: text(each), literal: { kind: 'string', text: each } }
      : { sql: each, literal: { kind: 'whole', text: each } };
  });
  return [{ column, operator: '=', values }];
}
