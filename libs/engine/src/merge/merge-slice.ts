import { META_FIELDS, withFile, type FileSlice } from '@laketender/table-format';
import { stageLog, type StagedLog } from '../decode/stage-log.ts';
import { columnName, parquetScan, sqlType, structOf } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { checkPages } from '../parquet/check-pages.ts';
import { decide, Outcome } from './merge-rule.ts';
import type { PreparedSlice } from './prepare-slice.ts';
import type { TableShape } from './table-shape.ts';
import { FACTS, presenceName, Versions } from './versions.ts';

/** The values of a merged slice's `change` column. */
export const Change = { none: 0, updated: 1, inserted: 2 } as const;

export interface MergedSlice {
  /** A query for the slice's rows: the table's columns by position, then `change`. It holds until the bench is reused. */
  rows: string;
  /** Rows and deletes in the log. */
  logEvents: number;
}

const { later, earlier, laterFilled, earlierFilled } = Outcome;
/** A generous guess at what an event takes in memory while its key's events are collected. */
const BYTES_PER_EVENT = 600;

/** The one merge: every read and every service gets a slice's rows from here. */
export async function mergeSlice(
  bench: Workbench,
  shape: TableShape,
  prepared: PreparedSlice,
): Promise<MergedSlice> {
  const { slice, base, log } = prepared;
  const { storage } = shape.table;
  if (base) await withFile(storage, base.path, checkPages);
  const baseFile = base && (await bench.link(await storage.localPath(base.path)));
  if (!log) return { rows: unchangedRows(shape, prepared, baseFile), logEvents: 0 };

  const staged = await stageLog(bench, storage, log.blocks, log.rule.ordering.length);
  const versions = new Versions(shape, log.rule, log.projections);
  const winners = await foldLog(
    bench,
    versions,
    staged,
    `merge the log files of ${describeSlice(shape, slice)}`,
  );
  const baseRows =
    base && baseFile ? versions.baseRows(baseFile, base.projection) : `FROM (${winners}) LIMIT 0`;
  return { rows: overBase(versions, baseRows, winners), logEvents: staged.events };
}

export function describeSlice({ table }: TableShape, { partition, baseFile, logFiles }: FileSlice): string {
  return table.storage.describe(`${partition}/${(baseFile ?? logFiles[0])?.name ?? ''}`);
}

function unchangedRows({ schema }: TableShape, { base }: PreparedSlice, file: string | null): string {
  const columns = schema.fields.map(
    (field, position) =>
      `${base?.projection.columns[position] ?? `CAST(NULL AS ${sqlType(field.type)})`} AS ${columnName(position)}`,
  );
  const from = base && file ? `FROM ${parquetScan([file], base.projection.width)}` : 'LIMIT 0';
  return `SELECT ${columns.join(', ')}, ${Change.none} AS change ${from}`;
}

/**
 * Folds each key's events into one, and gives a query for the results. Unless the rule mixes rows, only the
 * facts are folded, and the winners' columns are fetched afterwards.
 */
async function foldLog(
  bench: Workbench,
  versions: Versions,
  staged: StagedLog,
  task: string,
): Promise<string> {
  const { rule, carried } = versions;
  const events = versions.logEvents(staged);
  const members = rule.foldsRows ? [...FACTS, ...carried] : FACTS;
  const state = structOf(members.map((name) => [name, name]));
  const step = decide(
    outcomes(versions, rule.foldsRows).map((outcome) => [
      `outcome = ${outcome}`,
      foldedState(versions, outcome),
    ]),
    'old',
  );
  const decided = `list_transform([${rule.betweenEvents(versions.version('old'), versions.version('next'))}], lambda outcome: ${step})[1]`;
  // DuckDB cannot spill the lists, so a large log is folded a share of its keys at a time.
  const bytes = staged.events * BYTES_PER_EVENT + (rule.foldsRows ? staged.bytes * 6 : 0);
  const shares = Math.max(1, Math.ceil(bytes / (bench.memoryBytes / 2)));
  for (let share = 0; share < shares; share++) {
    await bench.run(
      task,
      `${share === 0 ? 'CREATE OR REPLACE TEMP TABLE folded AS' : 'INSERT INTO folded'}
       SELECT key, unnest(result) FROM (
         SELECT key, list_reduce(list_sort(list(${state})), lambda old, next: ${decided}) AS result
         FROM (${events}) ${shares > 1 ? `WHERE hash(key) % ${shares} = ${share}` : ''} GROUP BY key)`,
    );
  }
  return rule.foldsRows ? 'FROM folded' : `FROM (${events}) SEMI JOIN folded USING (pos)`;
}

/** The outcomes other than `earlier` that a rule can reach. */
function outcomes({ rule }: Versions, hasRows: boolean): number[] {
  return rule.fill && hasRows ? [later, laterFilled, earlierFilled] : [later];
}

function foldedState(versions: Versions, outcome: number): string {
  if (outcome === later) return 'next';
  const columns = columnsOf(versions, outcome, 'old', 'next');
  const winner = outcome === laterFilled ? 'next' : 'old';
  const isDelete = versions.rule.isDelete(versions.row((name) => columns.get(name) ?? 'NULL'));
  const facts = FACTS.map((name): [string, string] => [
    name,
    name === 'is_delete' ? isDelete : `${winner}.${name}`,
  ]);
  return structOf([...facts, ...columns]);
}

/** Each carried column's value under an outcome. */
function columnsOf(versions: Versions, outcome: number, old: string, next: string): Map<string, string> {
  const { fill } = versions.rule;
  const laterWins = outcome === later || outcome === laterFilled;
  const columns = new Map(versions.carried.map((name) => [name, `${laterWins ? next : old}.${name}`]));
  if (!fill || outcome === later || outcome === earlier) return columns;
  versions.fields.forEach((field, position) => {
    const keepsLater = laterWins || (fill.keepsLaterMeta && position < META_FIELDS.length);
    const [winner, loser] = keepsLater ? [next, old] : [old, next];
    const name = columnName(position);
    const isGap = fill.isGap(field, versions.version(winner));
    columns.set(name, decide(isGap ? [[isGap, `${loser}.${name}`]] : [], `${winner}.${name}`));
    const has = presenceName(position);
    if (columns.has(has)) columns.set(has, `${old}.${has} OR ${next}.${has}`);
  });
  return columns;
}

/** Streams the base rows past the log's winners, so that they keep their order. New keys follow them. */
function overBase(versions: Versions, baseRows: string, winners: string): string {
  const { rule, fields } = versions;
  const [base, event] = [versions.version('base'), versions.version('event')];
  const outcome = decide(
    [
      ['event.pos IS NULL', earlier],
      ['base.is_delete IS NULL', later],
    ],
    rule.overBase(base, event),
  );
  const choices = outcomes(versions, true).map((each) => ({
    each,
    columns: columnsOf(versions, each, 'base', 'event'),
  }));
  const columns = fields.map((_, position) => {
    const name = columnName(position);
    const cases = choices.map(({ each, columns }): [string, string] => [
      `outcome = ${each}`,
      columns.get(name) ?? 'NULL',
    ]);
    return `${decide(cases, `base.${name}`)} AS ${name}`;
  });
  const change = decide(
    [
      [`outcome = ${earlier}`, Change.none],
      ['base.is_delete IS NULL', Change.inserted],
    ],
    Change.updated,
  );
  return `SELECT ${columns.join(', ')}, ${change} AS change
    FROM (SELECT base, event, ${outcome} AS outcome FROM (${baseRows}) base FULL JOIN (${winners}) event ON base.key = event.key)
    WHERE NOT (outcome IN (${later}, ${laterFilled}) AND ${rule.leavesNoRow(event)})`;
}
