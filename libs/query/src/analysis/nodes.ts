import { nodesIn, type Node, type Order } from '../sql/syntax.ts';

/**
 * Thrown for valid SQL that cannot be analysed for incremental use. The message is a sentence for the user.
 */
export class NotIncrementalError extends Error {}

export function orNull<T>(work: () => T): T | null {
  try {
    return work();
  } catch (error) {
    if (error instanceof NotIncrementalError) return null;
    throw error;
  }
}

/**
 * Returns a copy of the tree in which `change` has replaced nodes. `change` is not called inside a node that
 * it replaces.
 */
export function replacing<T>(tree: T, change: (node: Node) => Node | undefined): T {
  if (typeof tree !== 'object' || tree === null) return tree;
  return Array.isArray(tree)
    ? (tree.map((each: unknown) => replacing(each, change)) as T)
    : ((change(tree) ?? replacingInside(tree, change)) as T);
}

export function replacingInside(node: Node, change: (node: Node) => Node | undefined): Node {
  return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, replacing(value, change)]));
}

/** The expression with each of its operands mapped. */
export function mapOperands(node: Node, map: (operand: Node) => Node): Node {
  return replacingInside(node, (each) => (each.class === 'TYPE' ? each : each.class ? map(each) : undefined));
}

export function has(tree: unknown, test: (node: Node) => boolean): boolean {
  for (const node of nodesIn(tree)) if (test(node)) return true;
  return false;
}

export function isOfClass(...classes: string[]): (node: Node) => boolean {
  return (node) => classes.includes(node.class ?? '');
}

export function isSource(node: Node): boolean {
  return node.source !== undefined;
}

export function nameOfCall({ function_name: name = '' }: Node): string {
  return name.toLowerCase();
}

export function argumentsOf(call: Node): Node[] {
  return (call.arguments ?? []).map(({ expression }) => expression);
}

export function conjunctsOf(filter: Node | undefined): Node[] {
  if (!filter) return [];
  return filter.type === 'CONJUNCTION_AND' ? (filter.children ?? []).flatMap(conjunctsOf) : [filter];
}

export function conjunction(children: Node[]): Node | undefined {
  return children.length > 1 ? { class: 'CONJUNCTION', type: 'CONJUNCTION_AND', children } : children[0];
}

export function column(...names: string[]): Node {
  return { class: 'COLUMN_REF', type: 'COLUMN_REF', column_names: names };
}

export function constant(kind: 'INTEGER' | 'STRING' | 'NULL_LITERAL', text?: string): Node {
  return { class: 'CONSTANT', type: 'VALUE_CONSTANT', literal: { kind, text } };
}

export function call(name: string, operands: Node[]): Node {
  return {
    class: 'FUNCTION',
    type: 'FUNCTION',
    function_name: name,
    qualified_name: { path: [name] },
    order_bys: { type: 'ORDER_MODIFIER' },
    distinct: false,
    is_operator: false,
    export_state: false,
    arguments: operands.map((expression) => ({ expression })),
  };
}

export function cast(child: Node, type: string): Node {
  const typeNode = { class: 'TYPE', type: 'TYPE', type_name: type, qualified_name: { path: [type] } };
  return { class: 'CAST', type: 'OPERATOR_CAST', child, try_cast: false, type_expr: typeNode };
}

/** The value where the condition holds, and otherwise null. */
export function onlyIf(condition: Node, value: Node): Node {
  const branches = {
    case_checks: [{ when_expr: condition, then_expr: value }],
    else_expr: constant('NULL_LITERAL'),
  };
  return { class: 'CASE', type: 'CASE_EXPR', ...branches };
}

export function ascending(expression: Node): Order {
  return { type: 'ORDER_DEFAULT', null_order: 'ORDER_DEFAULT', expression };
}

/** Builds a table reference that takes its alias and its column aliases from `known`. */
export function table(name: string, known: Node = {}): Node {
  const { alias, column_name_alias } = known;
  return { type: 'BASE_TABLE', table_name: name, qualified_name: { path: [name] }, alias, column_name_alias };
}

export const STAR: Node = { class: 'STAR', type: 'STAR', columns: false };

export function select(list: Node[], from: Node = { type: 'EMPTY' }, filters: Node[] = []): Node {
  return {
    type: 'SELECT_NODE',
    cte_map: {},
    aggregate_handling: 'STANDARD_HANDLING',
    select_list: list,
    from_table: from,
    where_clause: conjunction(filters),
  };
}
