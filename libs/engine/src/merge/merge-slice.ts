import {
  checkPages,
  inLanes,
  openLocalFile,
  StorageError,
  type FileSlice,
  type Storage,
} from '@laketender/table-format';
import { stageLog } from '../decode/stage-log.ts';
import { columnName, parquetScan, sqlType } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { FOLDED, foldLog } from './fold-log.ts';
import { decide, Outcome } from './merge-rule.ts';
import type { PreparedBase, PreparedSlice, Projection } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { FACTS, Versions } from './versions.ts';

/** The values of a merged slice's `change` column. */
export const Change = { none: 0, updated: 1, inserted: 2 } as const;

export interface MergedSlice {
  /** A query for the slice's rows: the table's columns by position, then `change`. It holds until the bench is reused. */
  rows: string;
  /** Rows and deletes in the log. */
  logEvents: number;
}

const { later, earlier, laterFilled, earlierFilled } = Outcome;
const TAKEN = 'taken';
const FILES_AT_ONCE = 4;

/** The one merge: every read and every service gets a slice's rows from here. */
export async function mergeSlice(
  bench: Workbench,
  shape: TableShape,
  prepared: PreparedSlice,
): Promise<MergedSlice> {
  const { slice, base, log } = prepared;
  const { storage } = shape.table;
  if (!log) return { rows: await unchangedRows(bench, shape, base ? [base] : []), logEvents: 0 };

  // The base file comes in while the log is decoded. Neither may still be at work when the other fails.
  const inputs = [
    Promise.resolve(base && fetchChecked(bench, storage, base.path)),
    stageLog(bench, storage, log.blocks, log.rule.ordering.length),
  ] as const;
  await Promise.allSettled(inputs);
  const [baseFile, staged] = await Promise.all(inputs);
  const versions = new Versions(shape, log.rule, log.projections);
  const task = `merge the log files of ${describeSlice(shape, slice)}`;
  const winners = await foldLog(bench, versions, staged, task);
  const logEvents = staged.events;
  if (!base || !baseFile) return { rows: withoutBase(versions, winners), logEvents };
  const { projection } = base;
  if (log.rule.fill)
    return { rows: filledRows(versions, versions.baseRows(baseFile, projection), winners), logEvents };
  await bench.run(
    task,
    `CREATE OR REPLACE TEMP TABLE ${TAKEN} AS ${takenEvents(versions, baseFile, projection)}`,
  );
  const rows = wholeRows(versions, versions.baseColumns(baseFile, projection), versions.logColumns(staged));
  return { rows, logEvents };
}

export function describeSlice({ table }: TableShape, { partition, baseFile, logFiles }: FileSlice): string {
  return table.storage.describe(`${partition}/${(baseFile ?? logFiles[0])?.name ?? ''}`);
}

/** The pages are checked in the very copy that DuckDB reads. */
async function fetchChecked(bench: Workbench, storage: Storage, path: string): Promise<string> {
  const name = storage.describe(path);
  const local = await bench.fetch(storage, path);
  const file = await openLocalFile(local, name).catch((error: unknown) =>
    Promise.reject(new StorageError('read', name, error)),
  );
  await checkPages(file).finally(() => file.close());
  return local;
}

/**
 * A query for the rows of base files that share their `fields`, in one scan. `extra` is a further column, in which
 * `file_index` is the file's place among these.
 */
export async function unchangedRows(
  bench: Workbench,
  { schema, table }: TableShape,
  bases: PreparedBase[],
  extra = `${Change.none} AS change`,
): Promise<string> {
  const files: string[] = [];
  await inLanes(FILES_AT_ONCE, bases, async ({ path }, position) => {
    files[position] = await fetchChecked(bench, table.storage, path);
  });
  const projection = bases[0]?.projection;
  const columns = schema.fields.map(
    (field, position) =>
      `${projection?.columns[position] ?? `CAST(NULL AS ${sqlType(field.type)})`} AS ${columnName(position)}`,
  );
  const from = projection ? `FROM ${parquetScan(files, projection.width)}` : 'LIMIT 0';
  return `SELECT ${columns.join(', ')}, ${extra} ${from}`;
}

function withoutBase(versions: Versions, winners: string): string {
  const columns = versions.fields.map((_, position) => columnName(position));
  return `SELECT ${columns.join(', ')}, ${Change.inserted} AS change FROM (${winners})
    WHERE NOT ${versions.rule.leavesNoRow(versions.version(''))}`;
}

/** Each event that prevails, once for every base row that it replaces. This reads only the few columns that decide. */
function takenEvents(versions: Versions, baseFile: string, projection: Projection): string {
  const { rule, carried } = versions;
  const read = new Set<string>();
  const [base, event] = [versions.version('base.', (name) => read.add(name)), versions.version('event.')];
  const outcome = decide([['base.pos IS NULL', later]], rule.overBase(base, event));
  const baseRows = versions.baseRows(
    baseFile,
    projection,
    carried.filter((name) => read.has(name)),
  );
  return `SELECT event.pos, base.pos AS replaced, NOT ${rule.leavesNoRow(event)} AS has_row
    FROM (${baseRows}) base RIGHT JOIN ${FOLDED} event ON base.key = event.key
    WHERE ${outcome} = ${later}`;
}

/** The base rows that stay, in their order, and then the log's. No whole row is held in memory. */
function wholeRows({ fields }: Versions, baseRows: string, logRows: string | null): string {
  const columns = fields.map((_, position) => columnName(position)).join(', ');
  const change = decide([['replaced IS NULL', Change.inserted]], Change.updated);
  const staying = `SELECT ${columns}, ${Change.none} AS change FROM (${baseRows}) base ANTI JOIN ${TAKEN} ON base.pos = replaced`;
  if (logRows === null) return staying;
  return `${staying} UNION ALL
    SELECT ${columns}, change FROM (${logRows}) JOIN (SELECT pos, ${change} AS change FROM ${TAKEN} WHERE has_row) USING (pos)`;
}

/** Where a row takes values from both sides, the base rows stream past the log's winners. New keys follow them. */
function filledRows(versions: Versions, baseRows: string, winners: string): string {
  const { rule, fields, carried } = versions;
  const renamed = (rows: string, prefix: string): string =>
    `(SELECT ${['key', ...FACTS, ...carried].map((name) => `${name} AS ${prefix}${name}`).join(', ')} FROM (${rows}))`;
  const [base, event] = [versions.version('base_'), versions.version('event_')];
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
    WHERE NOT (outcome IN (${later}, ${laterFilled}) AND ${rule.leavesNoRow(event)})`;
}
