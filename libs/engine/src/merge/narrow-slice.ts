import type { Field } from '@laketender/table-format/avro/table-schema';
import type { RowRun } from '@laketender/table-format/parquet/check-pages';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import type { PreparedBase, PreparedLog, PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { Versions } from './versions.ts';

/** What a reader needs of a slice's rows. By default, that is all. */
export interface SliceNeeds {
  /** SQL that names each column that will be read, by its position in the table. */
  uses?: string | undefined;
  /** The base file's rows that are wanted if no log changes them. Others may be left out. */
  runs?: RowRun[] | undefined;
}

/**
 * Returns a slice of whose base file only the needed column chunks are fetched and checked. Its merge still has
 * every column, but a statement that reads one which was not named fails.
 */
export function narrowSlice(shape: TableShape, prepared: PreparedSlice, needs: SliceNeeds): PreparedSlice {
  const { base, log } = prepared;
  return { ...prepared, base: base && narrowBase(shape, base, needs, log) };
}

/** Like `narrowSlice`, for a base file that is read alone, or merged with `log`. */
export function narrowBase(
  shape: TableShape,
  base: PreparedBase,
  needs: SliceNeeds,
  log: PreparedLog | null = null,
): PreparedBase {
  // A log row that fills its gaps from a base row can be wanted, though that base row is not.
  const runs = log?.rule.fill ? undefined : needs.runs;
  if (needs.uses === undefined && !runs) return base;
  const { fields } = shape.schema;
  const wanted = needs.uses === undefined ? new Set(fields.keys()) : wantedBy(needs.uses);
  const deciding = log ? decidingColumns(shape, log, wanted) : new Set<number>();
  const { projection } = base;
  const storedFor = (positions: Set<number>): Set<number> =>
    new Set([...positions].flatMap((position) => positionsIn(projection.columns[position] ?? '')));
  const inRuns = storedFor(wanted);
  const throughout = storedFor(deciding);
  const columns = fields.map((field, position) =>
    wanted.has(position) || deciding.has(position) ? projection.columns[position]! : notFetched(field),
  );
  return {
    ...base,
    projection: { ...projection, columns, runs },
    isRead: ({ column, rows }) =>
      throughout.has(column) ||
      (inRuns.has(column) && (runs?.some(({ start, end }) => start < rows.end && end > rows.start) ?? true)),
  };
}

/** The positions of the columns that a merge with this log reads of a base row, for a reader that `uses` some. */
export function neededColumns(shape: TableShape, log: PreparedLog, uses: string): Set<number> {
  const wanted = wantedBy(uses);
  return new Set([...wanted, ...decidingColumns(shape, log, wanted)]);
}

/** SQL in place of a column, which fails if it is read. */
export function notFetched({ name, type }: Field): string {
  return `CAST(error(${text(`the column ${name} was not fetched`)}) AS ${sqlType(type)})`;
}

/** The first column is always wanted, since DuckDB reads that one of a union whose rows are only counted. */
function wantedBy(uses: string): Set<number> {
  return new Set([0, ...positionsIn(uses)]);
}

/** The positions of the columns of a base row by which the merge finds the `wanted` columns' values. */
function decidingColumns(shape: TableShape, log: PreparedLog, wanted: Set<number>): Set<number> {
  const { rule } = log;
  const read: string[] = [];
  const version = new Versions(shape, log).version('', (name) => read.push(name));
  shape.keyOf(version);
  rule.overBase(version, version);
  for (const column of rule.ordering) column.of(version);
  for (const [position, field] of shape.schema.fields.entries())
    if (wanted.has(position)) rule.fill?.isGap(field, version);
  return new Set(positionsIn(read.join()));
}

/** The positions of the columns that some SQL names. Text that only looks like such a name adds a position. */
function positionsIn(sql: string): number[] {
  return [...sql.matchAll(/\b[a-z]+(\d+)\b/g)].flatMap(([name, digits]) =>
    name === columnName(Number(digits)) ? Number(digits) : [],
  );
}
