import { nodesIn, type Node } from '../sql/syntax.ts';
import type { Binder } from './binder.ts';
import { ascending, has, replacing, replacingInside } from './nodes.ts';
import { Scope } from './scope.ts';

const BY_POSITION = ['WINDOW_ROW_NUMBER', 'WINDOW_LAG', 'WINDOW_LEAD', 'WINDOW_NTILE'];

/**
 * Whether a window function puts tied rows in an arbitrary order, so that any one order yields a correct
 * result.
 */
export function countsRows({ class: kind, type = '', start = '', end = '' }: Node): boolean {
  if (kind !== 'WINDOW') return false;
  const isFromFirst =
    type === 'WINDOW_FIRST_VALUE' && start === 'UNBOUNDED_PRECEDING' && !end.startsWith('EXPR');
  const isWhole =
    type !== 'WINDOW_AGGREGATE' && start === 'UNBOUNDED_PRECEDING' && end === 'UNBOUNDED_FOLLOWING';
  const ranksPeers = /RANK|CUME_DIST/.test(type);
  return (
    BY_POSITION.includes(type) ||
    isFromFirst ||
    (!ranksPeers && (isWhole || `${start} ${end}`.includes('_ROWS')))
  );
}

/**
 * Breaks ties by the rows' values. The same rows must always yield the same result, since a row that is
 * removed downstream must equal the one that was added.
 */
export async function withTiesBroken(binder: Binder, tree: Node): Promise<Node> {
  const breakers = new Map<Node, Node[]>();
  for (const query of nodesIn(tree)) {
    const { type, select_list: list, qualify, modifiers } = query;
    if (type !== 'SELECT_NODE' || !(picksOne(query) || has([list, qualify, modifiers], countsRows))) continue;
    const scope = await Scope.of(binder, query);
    breakers.set(query, scope.isGrouped ? scope.groupKeys() : scope.visible);
  }
  const broken = (query: Node): Node | undefined => {
    const last = breakers.get(query)?.map((each) => ascending({ ...each, alias: undefined }));
    if (!last) return undefined;
    const ordered = replacingInside(query, (node) => {
      if (node.cte_map) return replacing(node, broken);
      return countsRows(node) ? { ...node, orders: [...(node.orders ?? []), ...last] } : undefined;
    });
    if (!picksOne(query)) return ordered;
    const [distinct, ...others] = ordered.modifiers!;
    const orders = [...(others.find((each) => each.orders)?.orders ?? []), ...last];
    const rest = others.filter((each) => !each.orders);
    return { ...ordered, modifiers: [distinct!, { type: 'ORDER_MODIFIER', orders }, ...rest] };
  };
  return replacing(tree, broken);
}

function picksOne({ modifiers }: Node): boolean {
  return modifiers?.[0]?.distinct_on_targets !== undefined;
}
