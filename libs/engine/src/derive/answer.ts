import { identifier } from '../duckdb/sql.ts';
import type { Node } from '../query/syntax.ts';
import type { Binder } from './sql/binder.ts';
import { distinctOf, fingerprint, positionIn, usualNameOf } from './sql/fingerprint.ts';
import { Lift } from './sql/lift.ts';
import * as nodes from './sql/nodes.ts';
import { Beyond, orNull } from './sql/nodes.ts';
import type { Report } from './sql/report.ts';
import type { Summary } from './summary.ts';

/** A key's text for each row of the result, which stays the same while its group lasts. */
export const ROW_KEY = '_row_key';

/**
 * SQL for a report from the groups of a summary, which are in the table `groups`. It throws `Beyond` if they cannot
 * answer it. With `isKeyed`, each row ends in its key.
 */
export async function answerOf(
  binder: Binder,
  {
    asked,
    kept,
    groups,
    isKeyed = false,
  }: { asked: Report; kept: Summary; groups: string; isKeyed?: boolean },
): Promise<string> {
  if (asked.fromPrint !== kept.report.fromPrint) throw new Beyond('It reads its tables in another way.');
  if (!asked.keys && kept.report.keys) throw new Beyond('It keeps groups, and not rows.');
  const lift = new Lift(asked.scope, kept.keys, (i) => `k${i}`);
  const filters = furtherFilters(asked, kept.report).map(lift.of);

  const calls: Node[] = [];
  const outer = asked.keys
    ? new Lift(
        asked.scope,
        asked.keys,
        (i) => `g${i}`,
        (node) => {
          if (!binder.functions.isAggregate(node)) return undefined;
          if (positionIn(calls, node) < 0) calls.push(node);
          return nodes.column(`a${positionIn(calls, node)}`);
        },
      )
    : lift;
  // No name of the user's is left in it, so none can hide one of ours.
  const lifted = <T>(tree: T): T =>
    nodes.replacing(tree, (node) => (node.class ? { ...outer.of(node), alias: undefined } : undefined));
  const keyNames = asked.keys?.map((_, i) => `g${i}`) ?? [...kept.keyNames, 'copy'];
  const rowKey = isKeyed
    ? [await binder.parseExpression(`md5(CAST(to_json(row(0, ${keyNames.join()})) AS VARCHAR))`)]
    : [];
  const result: Node = {
    ...nodes.select(
      [...lifted(asked.selected), ...rowKey],
      nodes.table('answer'),
      lifted(nodes.conjunctsOf(asked.having)),
    ),
    qualify: lifted(asked.qualify),
    modifiers: lifted(asked.modifiers),
  };

  const where = await binder.printExpression(nodes.conjunction(filters) ?? nodes.constant('INTEGER', '1'));
  const chosen = `FROM ${identifier(groups)} WHERE ${where}`;
  const rows = `SELECT *, unnest(range(n)) AS copy ${chosen}`;
  if (!asked.keys) return `WITH answer AS (${rows}) ${await binder.print(result)}`;

  const keys = await Promise.all(asked.keys.map((key) => binder.printExpression(lift.of(key))));
  const isSameGrouping =
    kept.keys.every((key) => positionIn(asked.keys!, key) >= 0) && (keys.length > 0 || filters.length === 0);
  const ofKeys = (call: Node): Promise<string> => binder.printExpression(nodes.mapOperands(call, lift.of));
  const rolled = calls.map((call): string | Promise<string> | undefined => {
    const other = isSameGrouping ? positionIn(kept.others, call) : -1;
    const ignoresCopies =
      call.distinct || (/^m(in|ax)$/.test(usualNameOf(call)) && call.arguments?.length === 1);
    const isOfKeys = ignoresCopies && kept.keys.length > 0 && orNull(() => nodes.mapOperands(call, lift.of));
    return kept.rollUp(call) ?? (other >= 0 ? `first(other${other})` : isOfKeys ? ofKeys(call) : undefined);
  });
  const isRolled = rolled.every((each) => each !== undefined);
  const lacking = calls.find((call, i) => !rolled[i] && !orNull(() => nodes.mapOperands(call, lift.of)));
  if (!isRolled && calls.some((call) => !orNull(() => nodes.mapOperands(call, lift.of))))
    throw new Beyond(
      `It keeps no ${await spelling(binder, lacking ?? calls[rolled.indexOf(undefined)]!)} for these groups.`,
    );
  const values = await Promise.all(isRolled ? rolled.map(async (each) => each) : calls.map(ofKeys));
  const list = [...keys.map((key, i) => `${key} AS g${i}`), ...values.map((value, i) => `${value} AS a${i}`)];
  const grouped = `SELECT ${list.join(', ') || 'count(*)'} ${isRolled ? chosen : `FROM (${rows})`}
    ${keys.length > 0 ? `${isRolled ? 'AND n > 0' : ''} GROUP BY ${keys.map((_, i) => i + 1).join()}` : 'GROUP BY ()'}`;
  return `WITH answer AS (${grouped}) ${await binder.print(result)}`;
}

/** The asker's filters that the groups have not passed already. */
function furtherFilters(asked: Report, kept: Report): Node[] {
  for (const filter of kept.filters)
    if (!asked.filters.some((each) => implies(each, filter)))
      throw new Beyond('It leaves out rows that the query needs.');
  return asked.filters.filter((each) => positionIn(kept.filters, each) < 0);
}

function implies(filter: Node, other: Node): boolean {
  if (fingerprint(filter) === fingerprint(other)) return true;
  const [own, wider] = [choicesOf(filter), choicesOf(other)];
  if (!own || !wider || fingerprint(own[0]!) !== fingerprint(wider[0]!)) return false;
  const kinds = new Set([...own.slice(1), ...wider.slice(1)].map(({ literal }) => literal?.kind));
  const isOfOneKind = kinds.size === 1 && (kinds.has('STRING') || kinds.has('INTEGER'));
  return isOfOneKind && distinctOf([...wider, ...own]).length === distinctOf(wider).length;
}

/** An expression, and then the values that the filter allows it. */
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
