import type { Modifier, Node } from '../sql/syntax.ts';
import type { Binder } from './binder.ts';
import { distinctOf, fingerprint, positionIn } from './fingerprint.ts';
import { conjunctsOf, constant, has, isOfClass, nameOfCall, NotIncrementalError } from './nodes.ts';
import { leavesOf, Scope } from './scope.ts';

/** A SELECT that filters its tables and perhaps groups them, with all its names bound. */
export interface Report {
  scope: Scope;
  from: Node;
  /** A fingerprint of the FROM clause, which is equal for two clauses that differ only in spelling. */
  fromPrint: string;
  filters: Node[];
  /** The grouping keys. Null unless the SELECT groups or aggregates. */
  keys: Node[] | null;
  selected: Node[];
  having: Node | undefined;
  qualify: Node | undefined;
  modifiers: Modifier[];
}

export function checkPlain(query: Node): void {
  if (has(query, ({ type }) => type === 'PIVOT')) throw new NotIncrementalError('It has PIVOT or UNPIVOT.');
  if (has(query, isOfClass('COLLATE'))) throw new NotIncrementalError('It has COLLATE.');
  if (has(query, ({ sample }) => Boolean(sample))) throw new NotIncrementalError('It takes a sample.');
}

export async function reportOf(binder: Binder, query: Node): Promise<Report> {
  if (query.type !== 'SELECT_NODE') throw new NotIncrementalError('It has UNION, EXCEPT or INTERSECT.');
  checkPlain(query);
  const { from_table: from = {}, having, qualify, modifiers = [] } = query;
  const scope = await Scope.of(binder, query);
  const selected = scope.selected();
  if (
    has(
      selected,
      (node) => ['unnest', 'unlist'].includes(nameOfCall(node)) || node.type === 'GROUPING_FUNCTION',
    )
  )
    throw new NotIncrementalError('It selects unnest() or grouping().');
  const distinct = modifiers.find(({ type }) => type === 'DISTINCT_MODIFIER');
  if (distinct?.distinct_on_targets) throw new NotIncrementalError('It has DISTINCT ON.');
  const groupsByDistinct =
    distinct && !scope.isGrouped && !has([selected, qualify, modifiers], isOfClass('WINDOW'));

  const ordered = (expression: Node): Node => {
    if (expression.class === 'STAR' && !expression.expr) return expression;
    const target = scope.bindTarget(expression);
    const position = positionIn(selected, target);
    return position < 0 ? target : constant('INTEGER', String(position + 1));
  };
  if (has(modifiers, isOfClass('SUBQUERY'))) throw new NotIncrementalError('It has a subquery outside FROM.');
  return {
    scope,
    from,
    fromPrint: printOfFrom(scope, from),
    selected,
    filters: distinctOf(conjunctsOf(query.where_clause && scope.bind(query.where_clause))),
    keys: scope.isGrouped ? scope.groupKeys() : groupsByDistinct ? distinctOf(selected) : null,
    having: having && scope.bindLate(having),
    qualify: qualify && scope.bindLate(qualify),
    modifiers: modifiers
      .filter((each) => !groupsByDistinct || each !== distinct)
      .map((each) => ({
        ...each,
        orders: each.orders?.map((order) => ({ ...order, expression: ordered(order.expression) })),
      })),
  };
}

/** Whether each row of the report's result depends on one group only. */
export function isGroupWise({ selected, qualify, modifiers }: Report): boolean {
  return (
    !has([selected, qualify], isOfClass('WINDOW')) && modifiers.every(({ type }) => type === 'ORDER_MODIFIER')
  );
}

function printOfFrom(scope: Scope, from: Node): string {
  if (leavesOf(from).length === 1) return fingerprint(from);
  const { left = {}, right = {}, condition, ...rest } = from;
  const on = condition && scope.bind(condition, undefined, []);
  return `(${printOfFrom(scope, left)} ${fingerprint({ ...rest, condition: on })} ${printOfFrom(scope, right)})`;
}
