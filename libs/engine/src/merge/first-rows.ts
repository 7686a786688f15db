import { stageLog } from '../decode/stage-log.ts';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { foldLog } from './fold-log.ts';
import { describeSlice, unchangedRows } from './merge-slice.ts';
import type { PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { Versions } from './versions.ts';
import { wholeRows } from './whole-rows.ts';

/**
 * Merges only the first rows of a large base file with the log events of their keys, to get some of the
 * slice's rows without a pass over the whole file. Returns null for a slice where that would not pay off.
 */
export async function mergeFirstRows(
  db: DuckDbSession,
  shape: TableShape,
  { slice, base, log }: PreparedSlice,
  count: number,
): Promise<string | null> {
  if (!base || !log || log.rule.fill || log.filter || base.rows < 2 * count) return null;
  const task = `merge the log files of ${describeSlice(shape, slice)}`;
  const { fields } = shape.schema;
  const head = db.newFile();
  const rows = await unchangedRows(db, shape, [base]);
  await db.run(
    task,
    `COPY (SELECT * EXCLUDE (change) FROM (${rows}) LIMIT ${count}) TO ${text(head)} (FORMAT parquet)`,
  );
  const columns = fields.map(({ type }, i) => `CAST(${columnName(i)} AS ${sqlType(type)})`);
  const projection = { width: fields.length, columns, absent: new Set<number>() };

  const keys = new Versions(shape, log).baseRows([head], projection, []);
  const versions = new Versions(shape, { ...log, filter: () => `key IN (SELECT key FROM (${keys}))` });
  const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
  await foldLog(db, versions, staged, task);
  return wholeRows(db, task, versions, { baseFiles: [head], projection, staged });
}
