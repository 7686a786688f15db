import { DamagedFileError } from '@laketender/common/errors';
import { duckdb } from '@laketender/engine/duckdb/api';
import { identifier } from '@laketender/engine/duckdb/sql';
import type { Storage } from '@laketender/storage/storage';
import { CleanedAwayError } from '@laketender/table-format/time-travel/table-history';
import { answerOf, ROW_KEY } from '../aggregation/answer.ts';
import { buildGroups, changeGroups, loadGroups, type GroupsFile } from '../aggregation/groups.ts';
import { isGroupWise } from '../analysis/report.ts';
import { DeltaQueryBuilder } from '../incremental/delta-query.ts';
import type { StagedSourceRows } from '../incremental/source-rows.ts';
import { QueryError } from '../sql/query-error.ts';
import { nameSources, whyFullOf, type DerivedKind, type Plan } from './plan.ts';
import type { Result } from './target.ts';
import { targetColumnsOf, type TargetColumn } from './target-columns.ts';

export interface Work {
  kind: DerivedKind;
  sql: string;
  plan: Plan;
  sourceRows: StagedSourceRows;
  /** The derived table's storage. */
  storage: Storage;
}

export interface Computed {
  mode: 'incremental' | 'full';
  reason: string;
  /** Why the next refresh must be a full one. Null if it can be incremental. */
  whyFull: string | null;
  /** Null if the result has not changed. */
  result: Result | null;
  /** The name of the relation that holds the summary's groups, if they were built or changed. */
  groups?: string;
}

export function storedColumnsOf(kind: DerivedKind, { columns }: Plan): TargetColumn[] {
  return targetColumnsOf(
    kind === 'projection' ? [...columns, { name: ROW_KEY, type: duckdb.VARCHAR }] : columns,
  );
}

export async function computeAll(work: Work, reason: string): Promise<Computed> {
  const whyFull = await whyFullOf(work.plan);
  const { plan, sourceRows, sql } = work;
  const { binder, tree, summary, sourceInputs } = plan;
  const deltaQueries = new DeltaQueryBuilder(binder, sourceRows);
  const full = { mode: 'full', reason, whyFull } as const;
  if (summary && (whyFull === null || work.kind === 'projection')) {
    const groups = await buildGroups(binder, deltaQueries, summary);
    return { ...full, groups, result: { all: await resultOf(work, groups) } };
  }
  if (tree && whyFull === null) return { ...full, result: { all: await deltaQueries.sqlOf(tree) } };
  for (const [source, { sourceTable }] of sourceInputs.entries())
    await nameSources(binder.sandbox, [[sourceTable.name, await sourceRows.rowsOf(source, 'now')]]);
  const all = identifier(binder.sandbox.newName('result'));
  await binder.sandbox.run(`CREATE TABLE ${all} AS ${sql}`);
  return { ...full, result: { all: `FROM ${all}` } };
}

/**
 * Computes the result incrementally. If a full refresh is needed after all, returns the reason as a string.
 */
export async function computeChanges(work: Work, kept: GroupsFile | undefined): Promise<Computed | string> {
  const { plan, sourceRows, storage } = work;
  const { binder, tree, summary } = plan;
  const deltaQueries = new DeltaQueryBuilder(binder, sourceRows);
  const incremental = (result: Result | null, more = ''): Computed => ({
    mode: 'incremental',
    whyFull: null,
    reason: `${sourceRows.changedRows} versions of rows came or went.${more}`,
    result,
  });
  try {
    const old = summary && (await loadGroups(binder, summary, storage, kept!));
    const delta = await deltaQueries.changesOf(summary?.input ?? tree!);
    if (!delta) return incremental(null);
    if (!summary || !old)
      return incremental({
        plus: `FROM ${identifier(delta.plus)}`,
        minus: `FROM ${identifier(delta.minus)}`,
      });
    const { all, plus, minus, reread } = await changeGroups(binder, deltaQueries, summary, old, delta);
    const result = isGroupWise(summary.report)
      ? { plus: await resultOf(work, plus), minus: await resultOf(work, minus) }
      : { all: await resultOf(work, all) };
    return {
      ...incremental(
        result,
        reread > 0 ? ` ${reread} ${reread > 1 ? 'groups were' : 'group was'} read again.` : '',
      ),
      groups: all,
    };
  } catch (error) {
    // An expression can fail on an old row paired with a new one, a pair that the real result never holds.
    if (error instanceof QueryError) return 'Its SQL failed on the changes alone.';
    if (error instanceof CleanedAwayError || error instanceof DamagedFileError) return error.message;
    throw error;
  }
}

function resultOf({ kind, plan: { binder, summary } }: Work, groups: string): Promise<string> {
  return answerOf(binder, { asked: summary!.report, kept: summary!, groups, isKeyed: kind === 'projection' });
}
