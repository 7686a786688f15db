import { nodesIn, type Node } from '../sql/syntax.ts';
import type { Binder } from './binder.ts';
import { distinctOf, fingerprint } from './fingerprint.ts';
import { KEYWORDS } from './functions.ts';
import * as nodes from './nodes.ts';
import { has, isOfClass, NotIncrementalError } from './nodes.ts';

interface ScopeColumn {
  name: string;
  type: string;
  leaf: number;
  qualifier: string;
}

/** What a bare name stands for, if it is a column, an alias, or both. */
type Choice = (column: Node | undefined, alias: Node | undefined) => Node | undefined;

const COLUMNS_FIRST: Choice = (column, alias) => column ?? alias;
const PARTS_OF_TIME = /^(year|quarter|month|week|day|hour|minute)$/;
const PLAIN_STAR = /^(class|type|columns|relation_name|exclude_list|query_location.*)$/;

export function leavesOf(from: Node): Node[] {
  return from.type === 'JOIN' ? [...leavesOf(from.left!), ...leavesOf(from.right!)] : [from];
}

/** Binds the names in one SELECT as DuckDB does. Throws `NotIncrementalError` where a binding is in doubt. */
export class Scope {
  private constructor(
    private readonly binder: Binder,
    private readonly query: Node,
    private readonly columns: ScopeColumn[],
  ) {}

  static async of(binder: Binder, query: Node): Promise<Scope> {
    const columns: ScopeColumn[] = [];
    for (const [leaf, from] of leavesOf(query.from_table!).entries()) {
      const qualifier = from.alias ?? from.function?.function_name ?? '';
      for (const { name, type } of from.type === 'EMPTY' ? [] : await binder.columnsOf(from))
        columns.push({ name, type: String(type), leaf, qualifier });
    }
    return new Scope(binder, query, columns);
  }

  static groups({ functions }: Binder, query: Node): boolean {
    const {
      group_sets: sets,
      having,
      aggregate_handling: handling,
      select_list: list,
      modifiers,
      qualify,
    } = query;
    return (
      Boolean(sets ?? having) ||
      handling === 'FORCE_AGGREGATES' ||
      has([list, modifiers, qualify], functions.isAggregate)
    );
  }

  get isGrouped(): boolean {
    return Scope.groups(this.binder, this.query);
  }

  /** Each column that the clauses can name. A semi or an anti join hides its right side. */
  get visible(): Node[] {
    const all = leavesOf(this.query.from_table!);
    const hidden = [...nodesIn(this.query.from_table)].flatMap(({ join_type: type = '', right }) =>
      ['SEMI', 'ANTI'].includes(type) ? leavesOf(right!) : [],
    );
    return this.columns.filter(({ leaf }) => !hidden.includes(all[leaf]!)).map(referenceTo);
  }

  /** Returns the SQL type of a bound column. */
  typeOf(node: Node): string | undefined {
    return this.columns.find(({ leaf, name }) => leaf === node.leaf && name === node.column_names?.at(-1))
      ?.type;
  }

  bind(node: Node, choose = COLUMNS_FIRST, aliases = this.query.select_list!, locals: string[] = []): Node {
    if (isOfClass('SUBQUERY')(node)) throw new NotIncrementalError('It has a subquery outside FROM.');
    if (isOfClass('STAR', 'POSITIONAL_REFERENCE', 'PARAMETER')(node))
      throw new NotIncrementalError('It has a star or a position inside an expression.');
    if (node.class === 'COLUMN_REF') {
      const isLocal = locals.includes(node.column_names![0]!.toLowerCase());
      return isLocal ? node : { ...this.resolve(node.column_names!, choose, aliases), alias: node.alias };
    }
    const own = [...nodesIn(node.lhs)].flatMap(({ column_names: names = [] }) => names);
    // A lambda's arrow could also be the JSON operator, if a column is on its left.
    if (own.some((name) => this.named(name).length > 0))
      throw new NotIncrementalError('An arrow has a column on its left.');
    const inner = this.binder.functions.isAggregate(node) || node.class === 'WINDOW' ? COLUMNS_FIRST : choose;
    const within = [...locals, ...own.map((name) => name.toLowerCase())];
    return simplified(
      nodes.mapOperands(asPlainCall(node), (each) => this.bind(each, inner, aliases, within)),
    );
  }

  /** For HAVING, QUALIFY and ORDER BY, where an alias can hide a column. */
  bindLate(node: Node): Node {
    const keys = this.isGrouped ? this.groupKeys() : null;
    return this.bind(node, (column, alias) => {
      if (!column || !alias || fingerprint(column) === fingerprint(alias)) return column ?? alias;
      if (keys && !has(keys, (each) => each.leaf !== undefined && fingerprint(each) === fingerprint(column)))
        return alias;
      throw new NotIncrementalError(`${column.column_names!.at(-1)} is both a column and an alias.`);
    });
  }

  /** Returns the bound select list, with stars expanded. */
  selected(): Node[] {
    const list = this.query.select_list!;
    return list.flatMap((item, i) =>
      item.class === 'STAR' ? this.expand(item) : this.bind(item, COLUMNS_FIRST, list.slice(0, i)),
    );
  }

  groupKeys(): Node[] {
    const { group_sets: sets = [], group_expressions: keys = [], aggregate_handling: handling } = this.query;
    if (sets.length > 1) throw new NotIncrementalError('It has ROLLUP, CUBE or GROUPING SETS.');
    if (handling !== 'FORCE_AGGREGATES')
      return distinctOf(
        keys.map((key) => (isPosition(key) ? this.selected()[positionOf(key)]! : this.bind(key))),
      );
    const isOfGroups = (node: Node): boolean =>
      this.binder.functions.isAggregate(node) || node.class === 'WINDOW';
    const plain = this.selected().filter((item) => !has(item, isOfGroups) && has(item, isColumn));
    if (plain.length === 0 && !has(this.query.select_list, isOfGroups))
      throw new NotIncrementalError('It has nothing to group by.');
    return distinctOf(plain);
  }

  /**
   * Binds an item of ORDER BY or DISTINCT ON, where a number or an alias stands for a column of the result.
   */
  bindTarget(node: Node): Node {
    if (isPosition(node)) return this.selected()[positionOf(node)]!;
    const [name, ...rest] = node.column_names ?? [];
    const isAlias = name !== undefined && rest.length === 0;
    return (isAlias ? this.aliased(name, this.query.select_list!) : undefined) ?? this.bindLate(node);
  }

  private resolve([first = '', ...rest]: string[], choose: Choice, aliases: Node[]): Node {
    const qualified = this.named(rest[0]).find(({ qualifier }) => isSame(qualifier, first));
    const [found, ...others] = this.named(first);
    // A column of USING belongs to neither side.
    const bare =
      found && (others.length > 0 ? { ...nodes.column(found.name), leaf: -1 } : referenceTo(found));
    const root = qualified ? referenceTo(qualified) : choose(bare, this.aliased(first, aliases));
    if (!root && rest.length === 0 && KEYWORDS.test(first)) return nodes.column(first.toLowerCase());
    if (!root) throw new NotIncrementalError(`${JSON.stringify(first)} is not a column of its tables.`);
    return rest.slice(qualified ? 1 : 0).reduce(fieldOf, root);
  }

  private aliased(name: string, list: Node[]): Node | undefined {
    const [item, other] = list.filter(({ alias }) => isSame(alias, name));
    if (other) throw new NotIncrementalError(`Two of its columns are named ${name}.`);
    return item && this.bind(item, COLUMNS_FIRST, list.slice(0, list.indexOf(item)));
  }

  private named(name: string | undefined): ScopeColumn[] {
    return this.columns.filter((each) => isSame(name, each.name));
  }

  private expand(star: Node): Node[] {
    const { relation_name: qualifier, exclude_list: excluded = [] } = star;
    const sharesColumns = has(
      this.query.from_table,
      (each) => Boolean(each.using_columns) || each.ref_type === 'NATURAL',
    );
    const chosen = this.visible.filter(
      ({ column_names: [own] = [] }) => qualifier === undefined || isSame(own, qualifier),
    );
    if (
      star.columns ||
      !Object.keys(star).every((key) => PLAIN_STAR.test(key)) ||
      sharesColumns ||
      !chosen[0]
    )
      throw new NotIncrementalError('It has a star that does more than to list columns.');
    return chosen.filter(({ column_names: names = [] }) => !excluded.some((each) => isSame(each, names[1]!)));
  }
}

export function isColumn(node: Node): boolean {
  return node.leaf !== undefined;
}

function referenceTo({ qualifier, name, leaf, type }: ScopeColumn): Node {
  return { ...nodes.column(qualifier, name), leaf, isScalar: !type.endsWith(']') };
}

function isSame(a: string | undefined, b: string): boolean {
  return a?.toLowerCase() === b.toLowerCase();
}

function isPosition(node: Node): boolean {
  return node.literal?.kind === 'INTEGER';
}

function positionOf(node: Node): number {
  return Number(node.literal!.text) - 1;
}

function fieldOf(struct: Node, name: string): Node {
  return { class: 'OPERATOR', type: 'STRUCT_EXTRACT', children: [struct, nodes.constant('STRING', name)] };
}

/** In `x.lower()`, the column is parsed as a schema. */
function asPlainCall(node: Node): Node {
  const path = node.class === 'FUNCTION' ? (node.qualified_name?.path ?? []) : [];
  if (path.length < 2 || path[0] === 'main') return node;
  const receiver = { expression: nodes.column(...path.slice(0, -1)) };
  const plain = { schema: undefined, catalog: undefined, qualified_name: { path: path.slice(-1) } };
  return { ...node, ...plain, arguments: [receiver, ...(node.arguments ?? [])] };
}

/** Rewrites an expression that has several spellings into a canonical one. */
function simplified(node: Node): Node {
  const name = node.class === 'FUNCTION' ? nodes.nameOfCall(node) : '';
  const [first, ...rest] = nodes.argumentsOf(node);
  const unit = first?.literal?.kind === 'STRING' ? (first.literal.text ?? '').toLowerCase() : '';
  if (name === 'count' && !node.distinct && first?.literal && first.literal.kind !== 'NULL_LITERAL')
    return { ...nodes.call('count_star', []), filter: node.filter };
  if (/^date_?part$/.test(name) && PARTS_OF_TIME.test(unit)) return nodes.call(unit, rest);
  if (/^date_?trunc$/.test(name) && unit)
    return nodes.call('date_trunc', [nodes.constant('STRING', unit), ...rest]);
  if (node.class !== 'BETWEEN') return node;
  const compared = (type: string, right: Node): Node => ({
    class: 'COMPARISON',
    type,
    left: node.input!,
    right,
  });
  return nodes.conjunction([
    compared('COMPARE_GREATERTHANOREQUALTO', node.lower!),
    compared('COMPARE_LESSTHANOREQUALTO', node.upper!),
  ])!;
}
