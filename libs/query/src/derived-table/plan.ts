import { identifier, sqlType } from '@laketender/engine/duckdb/sql';
import { isMetaField } from '@laketender/table-format/avro/table-schema';
import { answerOf } from '../aggregation/answer.ts';
import { Summary } from '../aggregation/summary.ts';
import { Binder, type Columns } from '../analysis/binder.ts';
import { constant, has, isOfClass, isSource, NotIncrementalError } from '../analysis/nodes.ts';
import { checkPlain, reportOf, type Report } from '../analysis/report.ts';
import { withTiesBroken } from '../analysis/ties.ts';
import { DeltaQueryBuilder } from '../incremental/delta-query.ts';
import { sourceInputOf, type SourceInput } from '../incremental/source-input.ts';
import type { SourceRows } from '../incremental/source-rows.ts';
import type { SourceTable } from '../incremental/source-table.ts';
import { QueryError } from '../sql/query-error.ts';
import { needsOf } from '../sql/references.ts';
import type { Sandbox, SqlColumn } from '../sql/sandbox.ts';
import type { Node } from '../sql/syntax.ts';

export type DerivedKind = 'projection' | 'pipeline';

/** The analysis of a derived table's SQL. */
export interface Plan {
  binder: Binder;
  sourceInputs: SourceInput[];
  /** The columns of the result. */
  columns: SqlColumn[];
  /** The syntax tree, with its sources marked. Null if the SQL is only ever run as written. */
  tree: Node | null;
  summary: Summary | null;
  /** Why the SQL is only ever run as written. Null if there is a `tree`. */
  whyFull: string | null;
  nondeterministic: string[];
}

/** Analyses a derived table's SQL. `sourceTables` are the tables that it names. */
export async function planOf(
  sandbox: Sandbox,
  kind: DerivedKind,
  sql: string,
  sourceTables: SourceTable[],
): Promise<Plan> {
  const parsed = await sandbox.parse(sql);
  const needs = needsOf(parsed, Infinity);
  const sourceOf = (name: string): number =>
    sourceTables.findIndex((sourceTable) => sourceTable.name.toLowerCase() === name.toLowerCase());
  const sourceInputs = await Promise.all(
    sourceTables.map((sourceTable) => sourceInputOf(sourceTable, needs, parsed, kind === 'projection')),
  );
  const binder = await Binder.open(
    sandbox,
    sourceInputs.map(({ columns }) => columns),
  );
  await nameSources(
    sandbox,
    sourceTables.map(({ name }, source) => [name, binder.emptyView(source)]),
  );
  const columns = await sandbox.describe(sql);
  const volatile = binder.functions.volatileIn(parsed);
  const common = {
    binder,
    sourceInputs,
    columns,
    nondeterministic: [...volatile, ...binder.functions.unorderedIn(parsed)],
  };
  try {
    if (volatile.length > 0)
      throw new NotIncrementalError(`It is not deterministic: it has ${volatile.join(', ')}.`);
    checkPlain(parsed);
    const marked = binder.marked(parsed, sourceOf);
    if (kind === 'projection')
      return { ...common, tree: marked, summary: await projectionOf(binder, marked), whyFull: null };
    const tree = await withTiesBroken(binder, marked);
    await binder.describe(tree, 'Its parts do not stand on their own.');
    const summary = await summaryOf(binder, tree).catch((error: unknown) =>
      error instanceof NotIncrementalError ? null : Promise.reject(error as Error),
    );
    return { ...common, tree, summary, whyFull: null };
  } catch (error) {
    if (!(error instanceof NotIncrementalError)) throw error;
    if (kind === 'pipeline') return { ...common, tree: null, summary: null, whyFull: error.message };
    throw new QueryError(
      'invalid',
      `This SQL cannot be a projection. ${error.message} A pipeline can keep its result.`,
    );
  }
}

/** Makes each view available under its source's name, so that the user's SQL can run as written. */
export async function nameSources(sandbox: Sandbox, views: [name: string, view: string][]): Promise<void> {
  for (const [name, view] of views)
    await sandbox.define(`CREATE OR REPLACE VIEW ${identifier(name)} AS FROM ${identifier(view)}`);
}

/**
 * Returns why the table needs full refreshes, or null if it can be refreshed from its sources' changes. Finds
 * out by trying an incremental refresh with no rows.
 */
export async function whyFullOf({ binder, tree, summary, whyFull }: Plan): Promise<string | null> {
  const sourceRows: SourceRows = {
    deltaOf: (source) => Promise.resolve({ plus: binder.emptyView(source), minus: binder.emptyView(source) }),
    rowsOf: (source) => Promise.resolve(binder.emptyView(source)),
  };
  try {
    if (tree) await new DeltaQueryBuilder(binder, sourceRows, true).changesOf(summary?.input ?? tree);
    return whyFull;
  } catch (error) {
    if (error instanceof NotIncrementalError) return error.message;
    if (error instanceof QueryError) return 'Its parts do not stand on their own.';
    throw error;
  }
}

/** Returns all of a source's columns, as a query sees them. */
export async function columnsOfSource(sourceTable: SourceTable): Promise<Columns> {
  return (await sourceTable.now()).fields.map(({ name, type }) => [name, sqlType(type)]);
}

export async function projectionOf(binder: Binder, tree: Node): Promise<Summary> {
  const report = await reportOf(binder, tree);
  const { keys, selected, qualify, modifiers } = report;
  if (modifiers.some(({ type }) => type === 'DISTINCT_MODIFIER'))
    throw new NotIncrementalError('It has DISTINCT over groups or windows.');
  if (has(report.from, isOfClass('WINDOW')) || has(report.from, (node) => node.type === 'LIMIT_MODIFIER'))
    throw new NotIncrementalError('It has a window or LIMIT in a subquery.');
  if (!keys && (has([selected, qualify], isOfClass('WINDOW')) || modifiers.some((each) => !each.orders)))
    throw new NotIncrementalError('It has a window or LIMIT over rows that are not grouped.');
  // The forms refused below would take in meta columns, some of which a table service changes.
  const isMeta = ({ column_names: names = [], alias }: Node): boolean =>
    !alias && isMetaField(names.at(-1) ?? '');
  if (
    has(
      report.from,
      (node) => node.ref_type === 'NATURAL' || (isSource(node) && Boolean(node.column_name_alias)),
    )
  )
    throw new NotIncrementalError('It has a NATURAL JOIN, or names the columns of a table by position.');
  if (has(tree.select_list, isOfClass('STAR')) && keys?.some(isMeta))
    throw new NotIncrementalError('It groups by a star.');
  if (keys) return checked(binder, report);
  const shown = selected.map((item) => (isMeta(item) ? constant('NULL_LITERAL') : item));
  return checked(binder, { ...report, selected: shown, modifiers: [] });
}

async function summaryOf(binder: Binder, tree: Node): Promise<Summary | null> {
  const report = await reportOf(binder, tree);
  return report.keys ? checked(binder, report) : null;
}

async function checked(binder: Binder, report: Report): Promise<Summary> {
  const summary = await Summary.of(binder, report);
  const groups = binder.sandbox.newName('groups');
  const empty = summary.groupsOf(await binder.print(summary.input));
  await summary.layout(binder);
  await binder.sandbox.run(`CREATE VIEW ${identifier(groups)} AS ${empty}`);
  await binder.describe(
    await answerOf(binder, { asked: report, kept: summary, groups }),
    'Its result cannot be had from its groups.',
  );
  return summary;
}
