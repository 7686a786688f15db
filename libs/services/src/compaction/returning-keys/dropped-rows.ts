import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { columnName, sqlType } from '@laketender/engine/duckdb/sql';
import { mergeSlice, unchangedRows } from '@laketender/engine/merge/merge-slice';
import { prepareBase, prepareLog } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import { parseBaseFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { LATER_KEYS } from './later-logs.ts';

/**
 * The table of the base rows that a compaction drops: `grp`, `key`, the table's columns by position, and
 * `outlives_deletes`, which marks a row that its slice's delete blocks alone would not remove.
 */
export const DROPPED_ROWS = 'dropped_rows';

/** A query for the dropped rows whose keys a later log writes again. */
export const RETURNING_ROWS = `FROM ${DROPPED_ROWS} SEMI JOIN (FROM ${LATER_KEYS} WHERE NOT is_tombstone) USING (grp, key)`;

const TASK = 'find the rows that the compaction drops';

/** A file group before and after a compaction. */
export interface RewrittenGroup {
  folded: FileSlice;
  newBaseFile: { fileName: string; size: number };
}

export async function createDroppedRows(db: DuckDbSession, { schema }: TableShape): Promise<void> {
  const columns = schema.fields.map(({ type }, position) => `${columnName(position)} ${sqlType(type)}`);
  await db.run(
    TASK,
    `CREATE OR REPLACE TEMP TABLE ${DROPPED_ROWS} (grp INTEGER, key VARCHAR, ${columns.join(', ')}, outlives_deletes BOOLEAN)`,
  );
}

/** Adds a group's dropped rows to `DROPPED_ROWS`, and returns the delete blocks of its compacted slice. */
export async function noteDroppedRows(
  db: DuckDbSession,
  shape: TableShape,
  time: string,
  position: number,
  { folded, newBaseFile: { fileName, size } }: RewrittenGroup,
): Promise<SliceBlock[]> {
  const before = await prepareBase(shape, folded);
  const baseFile = { ...parseBaseFileName(fileName)!, size };
  const after = await prepareBase(shape, { ...folded, baseFile });
  const deletes = (await shape.committed.blocksOf(folded, time)).filter(({ type }) => type === 'delete');
  const key = keyOfRow(shape);
  const oldRows = await unchangedRows(db, shape, before ? [before] : []);
  const newRows = await unchangedRows(db, shape, after ? [after] : []);
  await db.run(
    TASK,
    `INSERT INTO ${DROPPED_ROWS} SELECT ${position}, key, ${columnsOf(shape)}, false
     FROM (SELECT ${key} AS key, * FROM (${oldRows})) ANTI JOIN (SELECT ${key} AS key FROM (${newRows})) USING (key)`,
  );
  const { rows } = await mergeSlice(db, shape, {
    slice: folded,
    base: before,
    log: await prepareLog(shape, deletes),
  });
  await db.run(
    TASK,
    `UPDATE ${DROPPED_ROWS} SET outlives_deletes = true WHERE grp = ${position} AND key IN (
       SELECT key FROM (SELECT ${key} AS key FROM (${rows})) SEMI JOIN (FROM ${DROPPED_ROWS} WHERE grp = ${position}) USING (key))`,
  );
  await db.clear();
  return deletes;
}

/** SQL for the key of a row that has the table's columns by position. */
export function keyOfRow(shape: TableShape): string {
  const column = (name: string): string =>
    columnName(shape.schema.fields.findIndex((field) => field.name === name));
  return shape.keyOf({ column, has: () => undefined });
}

export function columnsOf({ schema }: TableShape): string {
  return schema.fields.map((_, position) => columnName(position)).join(', ');
}
