import { QueryError } from './query-error.ts';
import {
  HISTORY_FUNCTIONS,
  isHistoryFunction,
  namesOfCtes,
  nodesIn,
  type HistoryFunction,
  type Node,
} from './syntax.ts';

/** A table as a query names it, perhaps in several places. */
export interface Reference {
  /** The table's name inside the sandbox. */
  alias: string;
  name: string;
  /** Other spellings of the name in the query. DuckDB treats them all as the same name. */
  spellings: string[];
  call?: { function: HistoryFunction; times: string[] };
  /** Whether a WITH clause has the same name, in which case no such table needs to exist. */
  isOptional: boolean;
  /**
   * For each use of the table, the filter on its rows, and the name by which that filter refers to the table.
   */
  uses: { filter: Node | undefined; qualifier: string }[];
}

/** What a query needs from its tables. It may overestimate, but never underestimates. */
export interface Needs {
  references: Reference[];
  /**
   * The query's names that may be columns, in lower case. Null if it can read columns without naming them.
   */
  names: Set<string> | null;
  /** Set if any rows of the query's one table will do: the number of rows that it needs. */
  rows: number | undefined;
}

const ROW_WISE_JOINS = ['INNER', 'LEFT', 'RIGHT', 'FULL', 'OUTER'];
const PLAIN_SELECT = /^(type|cte_map|modifiers|select_list|from_table|aggregate_handling|query_location.*)$/;

export function needsOf(tree: Node, maxRows: number): Needs {
  const nodes = [...nodesIn(tree)];
  const ctes = namesOfCtes(tree);
  const filters = new Map(
    nodes.flatMap(({ from_table: from, where_clause: filter }) =>
      filteredIn(from).map((table) => [table, filter] as const),
    ),
  );
  const references = new Map<string, Reference>();
  for (const node of nodes) {
    const found = referenceOf(node, ctes);
    if (!found) continue;
    const key = found.alias.toLowerCase();
    const reference = references.get(key) ?? found;
    if (![reference.name, ...reference.spellings].includes(found.name)) reference.spellings.push(found.name);
    const isPlain = !found.isOptional && !node.sample && !node.column_name_alias;
    reference.uses.push({
      filter: isPlain ? filters.get(node) : undefined,
      qualifier: node.alias ?? node.table_name ?? '',
    });
    references.set(key, reference);
  }
  return { references: [...references.values()], names: namesIn(nodes), rows: rowsOf(tree, maxRows) };
}

/** The view that a history function's macro reads. */
function aliasOfCall(name: string, values: string[]): string {
  return `${name}_${values.map((value) => Buffer.from(value).toString('hex')).join('_')}`;
}

function referenceOf(node: Node, ctes: Set<string>): Reference | undefined {
  const { table_name: name = '' } = node;
  if (node.type === 'BASE_TABLE')
    return { alias: name, name, spellings: [], isOptional: ctes.has(name.toLowerCase()), uses: [] };
  const called = calledBy(node);
  if (!isHistoryFunction(called)) return undefined;
  const {
    times: [min, max],
    usage,
  } = HISTORY_FUNCTIONS[called];
  const given = node.function?.arguments ?? [];
  const values = given.flatMap(({ name, expression: { literal } }) =>
    !name && literal?.kind === 'STRING' ? (literal.text ?? '') : [],
  );
  const [table = '', ...times] = values;
  if (values.length < given.length || times.length < min || times.length > max)
    throw new QueryError('invalid', `Write ${usage}, with each argument in single quotes.`);
  return {
    alias: aliasOfCall(called, values),
    name: table,
    spellings: [],
    call: { function: called, times },
    isOptional: false,
    uses: [],
  };
}

function calledBy(node: Node): string {
  return node.type === 'TABLE_FUNCTION' ? (node.function?.function_name?.toLowerCase() ?? '') : '';
}

/**
 * Returns the tables to which a WHERE clause applies row by row. Outer joins qualify, since the clause
 * rejects the nulls that they put in place of a filtered row.
 */
function filteredIn(from: Node | undefined): Node[] {
  if (from?.type !== 'JOIN') return from ? [from] : [];
  const isRowWise =
    ROW_WISE_JOINS.includes(from.join_type ?? '') &&
    ['REGULAR', 'CROSS'].includes(from.ref_type ?? '') &&
    !from.sample;
  // A column that both sides share can have the other side's value and type.
  const sharesColumns = from.using_columns !== undefined;
  return isRowWise && !sharesColumns ? [...filteredIn(from.left), ...filteredIn(from.right)] : [];
}

function namesIn(nodes: Node[]): Set<string> | null {
  const names = new Set<string>();
  const tables = new Set<string>();
  const alone = new Set<string>();
  for (const node of nodes) {
    const readsAllColumns =
      ['STAR', 'POSITIONAL_REFERENCE'].includes(node.class ?? '') ||
      node.type === 'PIVOT' ||
      node.ref_type === 'NATURAL';
    if (readsAllColumns || (node.column_name_alias && node.type !== 'SUBQUERY')) return null;
    // In `x.lower()`, the column is parsed as a schema.
    const path = node.function_name === undefined ? [] : (node.qualified_name?.path ?? []).slice(0, -1);
    for (const name of [...(node.column_names ?? []), ...(node.using_columns ?? []), ...path])
      names.add(name.toLowerCase());
    for (const name of [node.column_names?.at(-1), path.at(-1)]) if (name) alone.add(name.toLowerCase());
    if (!node.class)
      for (const name of [node.alias, node.table_name, node.function?.function_name])
        if (name) tables.add(name.toLowerCase());
  }
  // A table's name alone stands for its whole row.
  return [...tables].some((name) => alone.has(name)) ? null : names;
}

function rowsOf(tree: Node, maxRows: number): number | undefined {
  const { type, select_list: list = [], from_table: from, modifiers = [] } = tree;
  if (
    type !== 'SELECT_NODE' ||
    tree.cte_map?.map ||
    !Object.keys(tree).every((key) => PLAIN_SELECT.test(key))
  )
    return undefined;
  if (from?.type === 'SHOW_REF') return from.show_type === 'DESCRIBE' ? 0 : undefined;
  const isOneTable =
    from && (from.type === 'BASE_TABLE' || isHistoryFunction(calledBy(from))) && !from.sample;
  const isRowWise = [...nodesIn(list)].every(
    (node) => !node.class || ['STAR', 'COLUMN_REF'].includes(node.class),
  );
  if (!isOneTable || !isRowWise || tree.aggregate_handling !== 'STANDARD_HANDLING') return undefined;
  const [modifier, ...others] = modifiers;
  if (!modifier) return maxRows + 1;
  const { limit, offset, limit_type: kind } = modifier;
  const count = kind === 'ROW_COUNT' && limit?.literal?.kind === 'INTEGER' ? Number(limit.literal.text) : NaN;
  return others.length === 0 && !offset && count >= 0 ? Math.min(count, maxRows + 1) : undefined;
}
