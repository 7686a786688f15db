import { identifier } from '@laketender/engine/duckdb/sql';
import type { Binder } from '../analysis/binder.ts';
import { ExpressionRewriter } from '../analysis/expression-rewriter.ts';
import { distinctOf, fingerprint, positionIn, usualNameOf } from '../analysis/fingerprint.ts';
import * as nodes from '../analysis/nodes.ts';
import { NotIncrementalError, orNull } from '../analysis/nodes.ts';
import type { Report } from '../analysis/report.ts';
import type { Node } from '../sql/syntax.ts';
import type { Summary } from './summary.ts';

/**
 * The column that holds each result row's key, as text. A row keeps its key for as long as its group exists.
 */
export const ROW_KEY = '_row_key';

export interface Request {
  asked: Report;
  kept: Summary;
  /** The name of the DuckDB table or view that holds the summary's groups. */
  groups: string;
  /** Whether each result row gets its key as a last column. */
  isKeyed?: boolean;
}

/**
 * Returns SQL that answers a report from the groups of a summary. Throws `NotIncrementalError` if the groups
 * cannot answer it.
 */
export async function answerOf(binder: Binder, { asked, kept, groups, isKeyed }: Request): Promise<string> {
  if (asked.fromPrint !== kept.report.fromPrint)
    throw new NotIncrementalError('It reads its tables in another way.');
  if (!asked.keys && kept.report.keys) throw new NotIncrementalError('It keeps groups, and not rows.');
  const rewriter = new ExpressionRewriter(asked.scope, kept.keys, (i) => `k${i}`);
  const filter = nodes.conjunction(furtherFilters(asked, kept.report).map(rewriter.of));
  const chosen = `FROM ${identifier(groups)} WHERE ${filter ? await binder.printExpression(filter) : 'true'}`;

  const calls: Node[] = [];
  const columnOfCall = (node: Node): Node | undefined => {
    if (!binder.functions.isAggregate(node)) return undefined;
    if (positionIn(calls, node) < 0) calls.push(node);
    return nodes.column(`a${positionIn(calls, node)}`);
  };
  const result = resultOf(
    asked,
    asked.keys ? new ExpressionRewriter(asked.scope, asked.keys, (i) => `g${i}`, columnOfCall) : rewriter,
  );
  if (isKeyed) {
    const names = asked.keys?.map((_, i) => `g${i}`) ?? [...kept.keyNames, 'copy'];
    result.select_list!.push(
      await binder.parseExpression(`md5(CAST(to_json(row(0, ${names.join()})) AS VARCHAR))`),
    );
  }
  const answer = asked.keys
    ? await regrouped(binder, {
        keys: asked.keys,
        calls,
        kept,
        rewriter,
        chosen,
        isFiltered: filter !== undefined,
      })
    : rowsOf(chosen);
  return `WITH answer AS (${answer}) ${await binder.print(result)}`;
}

/**
 * Builds the part of the query that follows the grouping. The user's aliases are removed, so that none can
 * hide an internal name.
 */
function resultOf({ selected, having, qualify, modifiers }: Report, rewriter: ExpressionRewriter): Node {
  const lifted = <T>(tree: T): T =>
    nodes.replacing(tree, (node) => (node.class ? { ...rewriter.of(node), alias: undefined } : undefined));
  return {
    ...nodes.select(lifted(selected), nodes.table('answer'), lifted(nodes.conjunctsOf(having))),
    qualify: lifted(qualify),
    modifiers: lifted(modifiers),
  };
}

/** SQL that repeats each group once for each of its rows. */
function rowsOf(chosen: string): string {
  return `SELECT *, unnest(range(n)) AS copy ${chosen}`;
}

interface Regrouping {
  keys: Node[];
  calls: Node[];
  kept: Summary;
  rewriter: ExpressionRewriter;
  /** The FROM and WHERE clauses that select the stored groups that pass the query's filters. */
  chosen: string;
  isFiltered: boolean;
}

/**
 * SQL for the query's groups, with `g0`… for its keys and `a0`… for its aggregates. Any aggregate function
 * can be used if its operands come only from the summary's keys.
 */
async function regrouped(
  binder: Binder,
  { keys, calls, kept, rewriter, chosen, isFiltered }: Regrouping,
): Promise<string> {
  const isSameGrouping =
    kept.keys.every((key) => positionIn(keys, key) >= 0) && (keys.length > 0 || !isFiltered);
  const ofKeys = calls.map((call) => orNull(() => nodes.mapOperands(call, rewriter.of)));
  const rolled = calls.map((call, i): string | Node | null => {
    const other = isSameGrouping ? positionIn(kept.others, call) : -1;
    const ignoresCopies =
      call.distinct || (/^m(in|ax)$/.test(usualNameOf(call)) && call.arguments?.length === 1);
    return (
      kept.rollUp(call) ??
      (other >= 0 ? `first(other${other})` : ignoresCopies && kept.keys[0] ? ofKeys[i]! : null)
    );
  });
  const isRolled = !rolled.includes(null);
  if (!isRolled && ofKeys.includes(null)) {
    const lacking = calls.find((_, i) => !rolled[i] && !ofKeys[i]) ?? calls[rolled.indexOf(null)]!;
    throw new NotIncrementalError(`It keeps no ${await spelling(binder, lacking)} for these groups.`);
  }
  const list: string[] = [];
  for (const [prefix, values] of Object.entries({ g: keys.map(rewriter.of), a: isRolled ? rolled : ofKeys }))
    for (const [i, value] of values.entries())
      list.push(
        `${typeof value === 'string' ? value : await binder.printExpression(value!)} AS ${prefix}${i}`,
      );
  // A summary without keys has its one group even without rows.
  const from = isRolled ? `${chosen}${keys.length > 0 ? ' AND n > 0' : ''}` : `FROM (${rowsOf(chosen)})`;
  return `SELECT ${list.join(', ') || 'count(*)'} ${from} GROUP BY ${keys.map((_, i) => i + 1).join() || '()'}`;
}

/**
 * Returns the query's filters that the summary has not already applied. Throws if the summary leaves out rows
 * that the query needs.
 */
function furtherFilters(asked: Report, kept: Report): Node[] {
  for (const filter of kept.filters)
    if (!asked.filters.some((each) => implies(each, filter)))
      throw new NotIncrementalError('It leaves out rows that the query needs.');
  return asked.filters.filter((each) => positionIn(kept.filters, each) < 0);
}

function implies(filter: Node, other: Node): boolean {
  if (fingerprint(filter) === fingerprint(other)) return true;
  const own = choicesOf(filter);
  const wider = choicesOf(other);
  if (!own || !wider || fingerprint(own[0]!) !== fingerprint(wider[0]!)) return false;
  const kinds = new Set([...own.slice(1), ...wider.slice(1)].map(({ literal }) => literal?.kind));
  const isOfOneKind = kinds.size === 1 && (kinds.has('STRING') || kinds.has('INTEGER'));
  return isOfOneKind && distinctOf([...wider, ...own]).length === distinctOf(wider).length;
}

/** For an `=` or IN filter, returns the tested expression and then the values that the filter allows. */
export function choicesOf({ type, children, left, right }: Node): Node[] | undefined {
  if (type === 'COMPARE_IN') return children;
  return type === 'COMPARE_EQUAL' ? (left!.literal ? [right!, left!] : [left!, right!]) : undefined;
}

async function spelling(binder: Binder, call: Node): Promise<string> {
  const bare = nodes.replacing(call, (node) =>
    node.leaf === undefined ? undefined : nodes.column(node.column_names!.at(-1)!),
  );
  return (await binder.printExpression(bare)).slice(1, -1);
}
