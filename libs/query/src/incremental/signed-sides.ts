import { columnName } from '@laketender/engine/duckdb/sql';
import { mergeSides } from '@laketender/engine/merge/touched-keys';
import { columnsOf, shownRows, type Part, type Relation } from '@laketender/engine/read/relation';
import { nullableSlot } from '@laketender/table-format/record/column-types';

/**
 * The column that is 1 for a row from after a change, and -1 for a row from before it. No column of a table
 * can have this name.
 */
export const SIGN = '#sign';

/** Combines the rows from before and after a change in one relation. Columns not in `columns` may be null. */
export function signedSides(before: Part[], after: Relation, columns: string[]): Relation {
  const { shape, fields } = after;
  const signed = (rows: string, sign: number): string =>
    `SELECT *, ${sign} AS ${columnName(fields.length)} FROM (${rows})`;
  const alone = (part: Part, sign: number): Part => ({
    ...part,
    rows: async (db, needs) => signed(await part.rows(db, needs), sign),
  });
  const paired = (old: Part, { partition, files, bytes, task, prepare }: Part): Part => ({
    partition,
    files,
    bytes,
    task,
    check: () => Promise.all([old.check(), prepare!()]),
    async rows(db) {
      await mergeSides(db, shape!, [await old.prepare!(), await prepare!()], task, new Set(columns));
      const side = (i: number): string => shownRows(columnsOf(shape!), partition, `FROM side${i}`);
      return `${signed(side(0), -1)} UNION ALL ${signed(side(1), 1)}`;
    },
  });

  const baseOf = ({ partition, slice }: Part): string =>
    `${partition}/${slice!.baseFile?.name ?? slice!.fileId}`;
  const unpaired = new Map(before.map((part) => [baseOf(part), part]));
  const parts = after.parts.map((part) => {
    const old = unpaired.get(baseOf(part));
    unpaired.delete(baseOf(part));
    return old ? paired(old, part) : alone(part, 1);
  });
  return {
    shape,
    fields: [...fields, { name: SIGN, default: null, ...nullableSlot({ kind: 'int' }) }],
    parts: [...parts, ...[...unpaired.values()].map((part) => alone(part, -1))],
  };
}
