import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, parquetScan, sqlType, withinRuns } from '../duckdb/sql.ts';
import { Change } from './change.ts';
import { FOLDED, foldLog } from './fold-log.ts';
import { fetchBases, loadMergeInputs, type MergeInputs } from './inputs.ts';
import { decide, leavesNoRow, Outcome } from './merge-rule.ts';
import type { PreparedBase, PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { VERSION_COLUMNS, Versions } from './versions.ts';
import { TAKEN, wholeRows } from './whole-rows.ts';

export interface MergedSlice {
  /**
   * A query for the slice's rows: the table's columns by position, then `change`. It is valid until the
   * DuckDB session is reused.
   */
  rows: string;
  /** The number of rows and deletes in the log. */
  logEvents: number;
  /** Null if there was no log to merge. */
  inputs: MergeInputs | null;
  /** A query like that of `TAKEN`, if each row is a whole row of the base file or the log. */
  winners: string | null;
}

const { later, earlier, laterFilled, earlierFilled } = Outcome;

/**
 * Merges a slice's log with its base file. Every read and every table service gets a slice's rows from here,
 * or from the same steps run on a batch.
 */
export async function mergeSlice(
  db: DuckDbSession,
  shape: TableShape,
  prepared: PreparedSlice,
): Promise<MergedSlice> {
  const { slice, base, log } = prepared;
  if (!log)
    return {
      rows: await unchangedRows(db, shape, base ? [base] : []),
      logEvents: 0,
      inputs: null,
      winners: null,
    };

  const { baseFiles, staged } = await loadMergeInputs(db, shape, base ? [base] : [], [log.blocks], log.rule);
  const versions = new Versions(shape, log);
  const task = `merge the log files of ${describeSlice(shape, slice)}`;
  const folded = await foldLog(db, versions, staged, task);
  const inputs = { baseFiles, baseProjection: base?.projection, staged, projections: log.projections };
  const read = { logEvents: staged.events, inputs };
  if (log.rule.fill) {
    const rows = base
      ? filledRows(versions, versions.baseRows(baseFiles, base.projection), folded)
      : withoutBase(versions, folded);
    return { rows, winners: null, ...read };
  }
  if (!base) {
    const winners = `SELECT pos, NULL::BIGINT AS replaced, NOT ${leavesNoRow(versions.version(''))} AS has_row FROM ${FOLDED}`;
    return { rows: withoutBase(versions, folded), winners, ...read };
  }
  const rows = await wholeRows(db, task, versions, { baseFiles, projection: base.projection, staged });
  return { rows, winners: `FROM ${TAKEN}`, ...read };
}

export function describeSlice({ table }: TableShape, { partition, baseFile, logFiles }: FileSlice): string {
  return table.storage.describe(`${partition}/${(baseFile ?? logFiles[0])?.name ?? ''}`);
}

/**
 * A query for the rows of base files that share their `fields`, in one scan. `extra` is a further column, in
 * which `file_index` is the file's place among these.
 */
export async function unchangedRows(
  db: DuckDbSession,
  { schema, table }: TableShape,
  bases: PreparedBase[],
  extra = `${Change.none} AS change`,
): Promise<string> {
  const files = await fetchBases(db, table.storage, bases);
  const projection = bases[0]?.projection;
  const columns = schema.fields.map(
    (field, position) =>
      `${projection?.columns[position] ?? `CAST(NULL AS ${sqlType(field.type)})`} AS ${columnName(position)}`,
  );
  const from = projection ? `FROM ${parquetScan(files, projection.width)}` : 'LIMIT 0';
  return withinRuns(`SELECT ${columns.join(', ')}, ${extra} ${from}`, projection?.runs);
}

function withoutBase(versions: Versions, winners: string): string {
  const columns = versions.fields.map((_, position) => columnName(position));
  return `SELECT ${columns.join(', ')}, ${Change.inserted} AS change FROM (${winners})
    WHERE NOT ${leavesNoRow(versions.version(''))}`;
}

/**
 * The merge for a rule that fills gaps, where a row takes values from both sides. The base rows are streamed
 * through a join with the log's winners, and new keys follow them.
 */
function filledRows(versions: Versions, baseRows: string, winners: string): string {
  const { rule, fields, carried } = versions;
  const renamed = (rows: string, prefix: string): string =>
    `(SELECT ${['key', ...VERSION_COLUMNS, ...carried].map((name) => `${name} AS ${prefix}${name}`).join(', ')} FROM (${rows}))`;
  const base = versions.version('base_');
  const event = versions.version('event_');
  const isNew = `${base.isDelete} IS NULL`;
  const outcome = decide(
    [
      [`${event.isDelete} IS NULL`, earlier],
      [isNew, later],
    ],
    rule.overBase(base, event),
  );
  const columns = fields.map((_, position) => {
    const cases = [later, laterFilled, earlierFilled].map((each): [string, string] => [
      `outcome = ${each}`,
      versions.valueUnder(each, position, 'base_', 'event_'),
    ]);
    return `${decide(cases, `base_${columnName(position)}`)} AS ${columnName(position)}`;
  });
  const change = decide(
    [
      [`outcome = ${earlier}`, Change.none],
      [isNew, Change.inserted],
    ],
    Change.updated,
  );
  return `SELECT ${columns.join(', ')}, ${change} AS change
    FROM (SELECT *, ${outcome} AS outcome FROM ${renamed(baseRows, 'base_')} FULL JOIN ${renamed(winners, 'event_')} ON base_key = event_key)
    WHERE NOT (outcome IN (${later}, ${laterFilled}) AND ${leavesNoRow(event)})`;
}
