import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { RowRun } from '@laketender/table-format/parquet/check-pages';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName } from '../duckdb/sql.ts';
import { mergeFirstRows } from '../merge/first-rows.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { narrowSlice } from '../merge/narrow-slice.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { totalsOfSlice } from '../run/file-totals.ts';
import { shownColumnsOf, type ShownColumn } from './partition-columns.ts';
import type { Pin } from './pin.ts';

/** Which of a table's rows to read. Times are text, as the user typed them. */
export type Selection =
  | { kind: 'snapshot'; asOf?: string | undefined }
  | { kind: 'incremental' | 'changes'; since: string; until?: string | undefined }
  | { kind: 'pinned'; pin: Pin };

/** Rows that are planned, and not yet read. */
export interface Relation {
  /** Null if the table has no schema yet, and so no rows. */
  shape: TableShape | null;
  fields: Field[];
  parts: Part[];
  /**
   * `until` is the `since` of the next range, and `heldBy` the pending write before which this one ends
   * early.
   */
  range?: { until: string; heldBy: string | null };
}

/** The part of a relation that one DuckDB session reads at a time. */
export interface Part {
  partition: string;
  files: number;
  bytes: number;
  /** Completes the error message "Cannot …". */
  task: string;
  /**
   * `slice` and `prepare` are set if the rows are the merge of one slice, whose footer can then rule them
   * out.
   */
  slice?: FileSlice;
  prepare?: () => Promise<PreparedSlice>;
  /** Throws for any fault that can be found without reading rows. */
  check(): Promise<unknown>;
  /** A query for the relation's columns by position, which is valid until the DuckDB session is reused. */
  rows(db: DuckDbSession, needs?: PartNeeds): Promise<string>;
  /** Like `rows`, but for at most `count` rows. Returns null if those would not be quicker to get. */
  someRows?(db: DuckDbSession, count: number, columns?: string[]): Promise<string | null>;
}

/** What a reader needs of a part. A part can use this to fetch less. */
interface PartNeeds {
  /** The names of the only columns that will be read. Reading another can fail. */
  columns?: string[] | undefined;
  /** What `prepare` has returned. */
  prepared?: PreparedSlice;
  /** The base file's rows that are wanted if no log changes them. */
  runs?: RowRun[] | undefined;
}

export const NO_ROWS: Relation = { shape: null, fields: [], parts: [] };

/** The columns that Hudi shows. */
export function columnsOf(shape: TableShape): ShownColumn[] {
  return shownColumnsOf(shape).filter(
    ({ field }) => shape.table.config.hasMetaFields || !isMetaField(field.name),
  );
}

/** A relation of one part for each slice. */
export function slicesRelation(
  shape: TableShape,
  slices: FileSlice[],
  prepare: (slice: FileSlice) => Promise<PreparedSlice>,
  condition = 'true',
): Relation {
  const columns = columnsOf(shape);
  const shown = ({ partition }: FileSlice, merged: string): string =>
    shownRows(columns, partition, `FROM (${merged}) WHERE ${condition}`);
  const usesOf = ({ partition }: FileSlice, names: string[] | undefined): string | undefined =>
    names &&
    [
      condition,
      ...columns.filter(({ field }) => names.includes(field.name)).map((column) => column.valueIn(partition)),
    ].join();
  const partOf = (slice: FileSlice): Part => ({
    partition: slice.partition,
    ...totalsOfSlice(slice),
    task: `read ${describeSlice(shape, slice)}`,
    slice,
    prepare: () => prepare(slice),
    check: () => prepare(slice),
    async rows(db, { columns: names, prepared, runs } = {}) {
      const needed = narrowSlice(shape, prepared ?? (await prepare(slice)), {
        uses: usesOf(slice, names),
        runs,
      });
      return shown(slice, (await mergeSlice(db, shape, needed)).rows);
    },
    async someRows(db, count, names) {
      const merged = await mergeFirstRows(db, shape, await prepare(slice), count, usesOf(slice, names));
      return merged && shown(slice, merged);
    },
  });
  return { shape, fields: columns.map(({ field }) => field), parts: slices.map(partOf) };
}

export function shownRows(columns: ShownColumn[], partition: string, stored: string): string {
  const shown = columns.map((column, i) => `${column.valueIn(partition)} AS ${columnName(i)}`);
  return `SELECT ${shown.join(', ')} FROM (${stored})`;
}

/** Returns a stored column's positional name inside the engine. */
export function storedColumn({ schema }: TableShape, name: string): string {
  return columnName(schema.fields.findIndex((field) => field.name === name));
}
