import type { WriterDeclaration } from '@laketender/contracts/writer-profile';
import type { DuckDbPoolOptions } from '@laketender/engine/duckdb/pool';
import { columnName, identifier } from '@laketender/engine/duckdb/sql';
import type { Pin } from '@laketender/engine/read/pin';
import type { Relation, Selection } from '@laketender/engine/read/relation';
import { relationOf } from '@laketender/engine/read/relation-of';
import { totalOf, type FileTotals } from '@laketender/engine/run/file-totals';
import { isMetaField, type Field } from '@laketender/table-format/avro/table-schema';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { conditionsIn, sqlOfWanted, type Wanted } from '../sql/conditions.ts';
import type { Needs, Reference } from '../sql/references.ts';
import type { Sandbox } from '../sql/sandbox.ts';
import { guarded, maskedChanges, type Guard, type Guarded } from './guard.ts';
import { KeyLookup } from './key-lookup.ts';
import { followingRenames } from './renamed-columns.ts';
import { stageParts } from './stage-parts.ts';

/** What a name in a query stands for. */
export interface Source {
  location: string;
  timezone?: string | undefined;
  writer?: WriterDeclaration | undefined;
  pin?: Pin | undefined;
  guard?: Guard | undefined;
  /**
   * Whether the caller must learn nothing of what the guard hides. A failure then has no details, and a query
   * of a view reports no file counts.
   */
  isSecret?: boolean | undefined;
}

export interface StagedSource {
  /** Parquet files in the sandbox's staging folder. */
  files: string[];
  /** All the columns that the caller may see. The files hold only those that the query names. */
  columns: string[];
  read: FileTotals;
  skipped: FileTotals;
  range: Relation['range'];
}

/** Copies what a query needs of a source, filtered and masked, to where the sandbox can read it. */
export async function stageSource(
  sandbox: Sandbox,
  source: Source,
  reference: Reference,
  needs: Needs,
  options: DuckDbPoolOptions,
): Promise<StagedSource> {
  const table = await openTable(source.location, source);
  const selection = selectionOf(source, reference);
  const relation = await relationOf(table, selection);
  const { shape, fields } = relation;
  const isFeed = selection.kind === 'changes';
  const stored = isFeed ? (shape?.schema.fields ?? []) : fields;
  const guard = await guarded(
    sandbox,
    isFeed ? withImageFields(stored, fields) : stored,
    table.config,
    source.guard && (await followingRenames(source.guard, table, shape)),
  );
  const visible = isFeed ? await guarded(sandbox, fields, table.config, undefined) : guard;
  const { wanted, pushed } = await wantedOf(sandbox, source, reference, relation, visible);
  const columns = visible.columns.filter(({ name }) => needs.names?.has(name.toLowerCase()) ?? true);
  const select = (rows: string): string => {
    const masked =
      isFeed && guard.columns.some(({ isMasked }) => isMasked)
        ? maskedChanges(rows, fields, withImageFields(stored, fields), guard)
        : rows;
    const named = fields.map(({ name }, i) => `${columnName(i)} AS ${identifier(name)}`);
    // Parquet needs a column, even where only rows are counted.
    const values =
      columns.map(({ name, value }) => `${value} AS ${identifier(name)}`).join(', ') ||
      'true AS "no columns"';
    return `SELECT ${values} FROM (SELECT ${named.join(', ') || 'true'} FROM (${masked})) WHERE ${visible.filter} AND (${pushed})`;
  };

  const isLatest = selection.kind === 'snapshot' && selection.asOf === undefined;
  const slices = isLatest ? relation.parts.flatMap(({ slice }) => slice ?? []) : null;
  const prunable = isFeed
    ? wanted.map((list) => list.filter(({ column }) => column === '_hoodie_partition_path'))
    : wanted;
  const keys = shape && (await KeyLookup.of(shape, prunable, slices));
  const hidesOrder =
    source.isSecret === true &&
    stored.some(
      ({ name }) => !isMetaField(name) && !guard.columns.some((each) => each.name === name && !each.isMasked),
    );
  const namedColumns = columnsNamedIn(
    [...columns.map(({ value }) => value), visible.filter, pushed].join(),
    fields,
  );
  const { files, read } = await stageParts(
    {
      relation,
      wanted: prunable,
      keys,
      select,
      columns: namedColumns,
      stagingFolder: sandbox.stagingFolder,
      hidesOrder,
    },
    needs.rows,
    options,
  );
  const all = totalOf(relation.parts);
  return {
    files,
    columns: visible.columns.map(({ name }) => name),
    read,
    skipped: { files: all.files - read.files, bytes: all.bytes - read.bytes },
    range: relation.range,
  };
}

/**
 * The names of the fields that some SQL may read. It errs towards more: a word in a string counts, and so does
 * every field if the SQL can read a column without naming it.
 */
function columnsNamedIn(sql: string, fields: Field[]): string[] {
  const isNamed = (name: string): boolean => {
    const pattern = name.replaceAll('"', '""').replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
    return new RegExp(`(?<!\\w)${pattern}(?!\\w)`, 'iu').test(sql);
  };
  const readsUnnamed = /\*|#\d|\bcolumns\s*\(|unnamed_subquery/i.test(sql);
  return fields.map(({ name }) => name).filter((name) => readsUnnamed || isNamed(name));
}

function selectionOf({ pin }: Source, { call }: Reference): Selection {
  const [first = '', until] = call?.times ?? [];
  if (!call) return pin ? { kind: 'pinned', pin } : { kind: 'snapshot' };
  return call.function === 'as_of'
    ? { kind: 'snapshot', asOf: first }
    : { kind: call.function, since: first, until };
}

/**
 * Returns the stored meta fields, and then the fields of a change feed's images. The images can have
 * partition columns that the files lack.
 */
function withImageFields(stored: Field[], sourceTable: Field[]): Field[] {
  const image = sourceTable.flatMap(({ type }) => (type.kind === 'record' ? [type.fields] : []))[0] ?? [];
  return [...stored.filter(({ name }) => isMetaField(name)), ...image];
}

/**
 * Returns the conditions that may skip files, and `pushed`: SQL for the rows that are worth copying. A test
 * made before the guard must reveal nothing of what the guard hides, by an error or by the time that it
 * saves. So a condition on a masked column skips nothing, and a reader of a view skips files only by
 * conditions on partition columns.
 */
async function wantedOf(
  sandbox: Sandbox,
  { guard, isSecret }: Source,
  { uses }: Reference,
  { fields, shape }: Relation,
  { columns, filter }: Guarded,
): Promise<{ wanted: Wanted; pushed: string }> {
  const isSecretView = Boolean(isSecret && guard?.view);
  const usable = fields.filter(
    ({ name }) =>
      columns.some((column) => column.name === name && !column.isMasked) &&
      (!isSecretView || shape?.table.config.partitionFields.includes(name)) &&
      !(guard && name === '_hoodie_partition_path'),
  );
  const asked = uses.map((use) => conditionsIn(use.filter, usable, use.qualifier));
  const own = conditionsIn((await sandbox.parse(`SELECT ${filter}`)).select_list?.[0], fields, '');
  return {
    wanted: asked.map((conditions) => [...conditions, ...own]),
    pushed: isSecretView ? 'true' : sqlOfWanted(asked),
  };
}
