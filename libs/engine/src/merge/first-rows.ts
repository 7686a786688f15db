import { stageLog } from '../decode/stage-log.ts';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { foldLog } from './fold-log.ts';
import { describeSlice, unchangedRows } from './merge-slice.ts';
import { narrowBase, neededColumns, notFetched } from './narrow-slice.ts';
import type { PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { Versions } from './versions.ts';
import { wholeRows } from './whole-rows.ts';

/**
 * Merges only the first rows of a large base file with the log events of their keys, to get some of the
 * slice's rows without a pass over the whole file. Returns null for a slice where that would not pay off.
 * `uses` is as for `narrowSlice`.
 */
export async function mergeFirstRows(
  db: DuckDbSession,
  shape: TableShape,
  { slice, base, log }: PreparedSlice,
  count: number,
  uses?: string,
): Promise<string | null> {
  if (!base || log?.rule.fill || log?.filter || base.rows < 2 * count) return null;
  const runs = [{ start: 0, end: count }];
  if (!log) return unchangedRows(db, shape, [narrowBase(shape, base, { uses, runs })]);
  const task = `merge the log files of ${describeSlice(shape, slice)}`;
  const { fields } = shape.schema;
  const head = db.newFile();
  const names = fields.map((_, i) => columnName(i));
  const kept = uses === undefined ? new Set(fields.keys()) : neededColumns(shape, log, uses);
  const read = names.filter((_, i) => kept.has(i)).join();
  const rows = await unchangedRows(db, shape, [narrowBase(shape, base, { uses: read, runs })]);
  const values = names.map((name, i) => (kept.has(i) ? name : `NULL AS ${name}`));
  await db.run(task, `COPY (SELECT ${values.join(', ')} FROM (${rows})) TO ${text(head)} (FORMAT parquet)`);
  const columns = fields.map((field, i) =>
    kept.has(i) ? `CAST(${names[i]} AS ${sqlType(field.type)})` : notFetched(field),
  );
  const projection = { width: fields.length, columns, absent: new Set<number>() };

  const keys = new Versions(shape, log).baseRows([head], projection, []);
  const versions = new Versions(shape, { ...log, filter: () => `key IN (SELECT key FROM (${keys}))` });
  const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
  await foldLog(db, versions, staged, task);
  return wholeRows(db, task, versions, { baseFiles: [head], projection, staged });
}
