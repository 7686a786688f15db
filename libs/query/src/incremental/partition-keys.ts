import type { Binder } from '../analysis/binder.ts';
import { positionIn, usualNameOf } from '../analysis/fingerprint.ts';
import { argumentsOf, has, isOfClass, NotIncrementalError, orNull, select } from '../analysis/nodes.ts';
import { isColumn, type Scope } from '../analysis/scope.ts';
import { countsRows } from '../analysis/ties.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';

/** Functions that return the same result for the same rows, in any order. */
const REPEATABLE =
  /^(count(_star|_?if)?|min|max|(bool|bit)_(and|or|xor)|median|quantile.*|histogram|.*rank.*|cume_dist)$/;

/**
 * Returns the expressions on which two rows must agree for one to affect the SELECT's result for the other:
 * the keys that its GROUP BY, its windows and its DISTINCT have in common.
 */
export async function partitionKeysOf(binder: Binder, scope: Scope, query: Node): Promise<Node[]> {
  const { select_list: list, having, qualify, modifiers = [] } = query;
  const isOfGroups = (node: Node): boolean => binder.functions.isAggregate(node) || node.class === 'WINDOW';
  const calls = [...nodesIn([list, having, qualify, modifiers])].filter(isOfGroups);
  for (const call of calls) await checkRepeatable(binder, scope, query, call);

  const distinct = modifiers.find(({ type }) => type === 'DISTINCT_MODIFIER');
  const [first = [], ...others] = [
    ...(scope.isGrouped ? [scope.groupKeys()] : []),
    ...calls
      .filter(isOfClass('WINDOW'))
      .map(({ partitions = [] }) => partitions.flatMap((each) => orNull(() => scope.bind(each)) ?? [])),
    ...(distinct
      ? [distinct.distinct_on_targets?.map((each) => scope.bindTarget(each)) ?? scope.selected()]
      : []),
  ];
  const isOfOneRow = (key: Node): boolean =>
    has(key, isColumn) && !has(key, (node) => isOfGroups(node) || /^un(nest|list)$/.test(usualNameOf(node)));
  const keys = first.filter((key) => isOfOneRow(key) && others.every((each) => positionIn(each, key) >= 0));
  if (keys.length === 0)
    throw new NotIncrementalError('It has a window or an inner aggregate over all rows.');
  return keys.map((key) => ({ ...key, alias: undefined }));
}

/**
 * Throws if a call's result can depend on the order of rows. A removed row is found by recomputing it, so it
 * must come out exactly as it did before.
 */
async function checkRepeatable(binder: Binder, scope: Scope, query: Node, call: Node): Promise<void> {
  const name = usualNameOf(call);
  if (REPEATABLE.test(name) || (countsRows(call) && call.type !== 'WINDOW_AGGREGATE')) return;
  const advice = 'It can be kept up as the outermost aggregate of a step.';
  if (name !== 'sum' && name !== 'avg')
    throw new NotIncrementalError(`${name}() can depend on the order of rows. ${advice}`);
  const values = argumentsOf(call).map((each) => scope.bind(each));
  const [summed] = await binder.describe(
    select(values, query.from_table),
    `Its ${name}() is of an aggregate.`,
  );
  if (/FLOAT|DOUBLE/.test(String(summed?.type)))
    throw new NotIncrementalError(`${name}() of floats depends on the order of rows. ${advice}`);
}
