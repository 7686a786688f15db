import { identifier } from '@laketender/engine/duckdb/sql';
import { choicesOf } from '../aggregation/answer.ts';
import { Binder } from '../analysis/binder.ts';
import { digestOf } from '../analysis/digest.ts';
import { ExpressionRewriter } from '../analysis/expression-rewriter.ts';
import { distinctOf, fingerprint, usualNameOf } from '../analysis/fingerprint.ts';
import * as nodes from '../analysis/nodes.ts';
import { has, NotIncrementalError } from '../analysis/nodes.ts';
import { reportOf } from '../analysis/report.ts';
import { isColumn } from '../analysis/scope.ts';
import { projectionOf } from '../derived-table/plan.ts';
import type { Sandbox } from '../sql/sandbox.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';

/** A projection that would answer a query, and also queries that differ only in the values they filter on. */
export interface Suggestion {
  /** An ID that does not depend on how the query was spelled. */
  id: string;
  sql: string;
}

/**
 * Suggests a projection for a query, or returns null if none fits, as when the query does not aggregate.
 * `names` are the query's tables, which must exist in the sandbox.
 */
export async function suggestionFor(
  sandbox: Sandbox,
  tree: Node,
  names: string[],
): Promise<Suggestion | null> {
  if (!tree.group_sets && !has(tree.select_list, nodes.isOfClass('FUNCTION'))) return null;
  const sources = [];
  for (const name of names) sources.push(await sandbox.describe(`FROM ${identifier(name)}`));
  const binder = await Binder.open(
    sandbox,
    sources.map((columns) => columns.map(({ name, type }) => [name, String(type)])),
  );
  const sourceOf = (name: string): number =>
    names.findIndex((each) => each.toLowerCase() === name.toLowerCase());
  try {
    const report = await reportOf(binder, binder.marked(tree, sourceOf));
    if (!report.keys) return null;
    const picked = report.filters.flatMap((filter) => {
      const [subject, ...values] = choicesOf(filter) ?? [];
      return subject && isColumn(subject) && !has(values, isColumn) ? [subject] : [];
    });
    const keys = distinctOf([...report.keys, ...picked]).filter((key) => has(key, isColumn));
    const rewriter = new ExpressionRewriter(report.scope, keys, String);
    const filters = report.filters.filter((filter) => !nodes.orNull(() => rewriter.of(filter)));
    const { selected, having, qualify, modifiers } = report;
    const calls = distinctOf(
      [...nodesIn([selected, having, qualify, modifiers])].filter(binder.functions.isAggregate).reverse(),
    );
    const used = new Set<string>();
    const list = [...keys, ...calls].map((item, i) => {
      const column = [...nodesIn(item)].find(isColumn)?.column_names?.at(-1);
      const name = [usualNameOf(item).replace('_star', '').replace(/\W/g, ''), column]
        .filter(Boolean)
        .join('_');
      const alias = used.has(name) ? `${name}_${i}` : name;
      used.add(alias);
      return { ...item, alias: isColumn(item) && alias === column ? undefined : alias };
    });
    const query = { ...nodes.select(list, report.from, filters), aggregate_handling: 'FORCE_AGGREGATES' };
    const projection = await projectionOf(binder, query);
    const needsSameGroups = projection.others.length > 0 && keys.length > report.keys.length;
    if (needsSameGroups || binder.functions.volatileIn(query).length > 0) return null;
    const prints = [keys, calls, filters].map((each) => each.map(fingerprint).sort());
    return {
      id: digestOf(
        names.map((name) => name.toLowerCase()),
        report.fromPrint,
        prints,
      ),
      sql: await sandbox.print(readable(query, names)),
    };
  } catch (error) {
    if (error instanceof NotIncrementalError) return null;
    throw error;
  }
}

/**
 * Puts the tables' real names back into the query. A single table loses its alias, and its columns their
 * qualifiers.
 */
function readable(query: Node, names: string[]): Node {
  const isAlone = nodes.isSource(query.from_table!) && !query.from_table!.column_name_alias;
  return nodes.replacing(query, (node) => {
    if (nodes.isSource(node)) return nodes.table(names[node.source!]!, isAlone ? {} : node);
    return isAlone && isColumn(node) ? { ...node, column_names: node.column_names!.slice(-1) } : undefined;
  });
}
