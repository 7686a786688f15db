import { QueryError } from './query-error.ts';

/** A node of DuckDB's syntax tree, with the members that the engine uses. */
export interface Node {
  type?: string;
  class?: string;
  alias?: string;
  table_name?: string;
  qualified_name?: { path?: string[] };
  column_name_alias?: string[];
  column_names?: string[];
  using_columns?: string[];
  function_name?: string;
  function?: Node;
  arguments?: { name?: string; expression: Node }[];
  literal?: { kind: string; text?: string };
  type_expr?: { type_name?: string; children?: unknown[] };
  try_cast?: boolean;
  show_type?: string;
  aggregate_handling?: string;
  join_type?: string;
  ref_type?: string;
  cte_map?: { map?: { key: string; value: { query_node: Node; aliases?: string[] } }[] };
  modifiers?: Modifier[];
  select_list?: Node[];
  children?: Node[];
  from_table?: Node;
  where_clause?: Node;
  query?: Node;
  left?: Node;
  right?: Node;
  child?: Node;
  input?: Node;
  lower?: Node;
  upper?: Node;
  sample?: unknown;
  at_clause?: unknown;
  subquery?: { node: Node };
  condition?: Node;
  group_expressions?: Node[];
  group_sets?: number[][];
  having?: Node;
  qualify?: Node;
  setop_type?: string;
  setop_all?: boolean;
  /** Members of a function call. */
  distinct?: boolean;
  is_operator?: boolean;
  export_state?: boolean;
  filter?: Node;
  order_bys?: Modifier;
  /** Members of a window function. */
  partitions?: Node[];
  orders?: Order[];
  start?: string;
  end?: string;
  /** Members of a lambda. */
  lhs?: Node;
  expr?: Node;
  /** Members of a star. */
  relation_name?: string;
  exclude_list?: string[];
  columns?: boolean;
  /**
   * Members that the engine adds. `source` is a table's index among a query's sources, and `leaf` is the
   * index of a column's table in its FROM clause.
   */
  source?: number;
  leaf?: number;
  isScalar?: boolean;
}

export interface Order {
  type: string;
  null_order: string;
  expression: Node;
}

export interface Modifier extends Node {
  limit?: Node;
  offset?: Node;
  limit_type?: string;
  distinct_on_targets?: Node[];
}

/** The table functions with which a query reads a table's history. Each takes the table's name and times. */
export const HISTORY_FUNCTIONS = {
  as_of: { times: [1, 1], usage: "as_of('TABLE', 'TIME')" },
  incremental: { times: [1, 2], usage: "incremental('TABLE', 'SINCE'[, 'UNTIL'])" },
  changes: { times: [1, 2], usage: "changes('TABLE', 'SINCE'[, 'UNTIL'])" },
} as const;
export type HistoryFunction = keyof typeof HISTORY_FUNCTIONS;

const HARMLESS_TABLE_FUNCTIONS = ['range', 'generate_series', 'unnest', 'json_each', 'json_tree'];
const TABLE_REFERENCES = [
  'BASE_TABLE',
  'TABLE_FUNCTION',
  'SUBQUERY',
  'JOIN',
  'EMPTY',
  'EXPRESSION_LIST',
  'PIVOT',
];
/** The views of DuckDB's catalog that need no schema before their name. */
const CATALOG_VIEW = /^(duckdb|pg|sqlite|pragma)_/i;
/** Functions that reveal settings, plans or the catalog, or that have side effects. */
const FORBIDDEN_FUNCTIONS =
  /^(pg_|has_|duckdb_|json_(de)?serialize_|json_execute|(current_setting|getvariable|getenv|get_block_size|format_type|write_log|stats|index_key|nextval|setval|currval|in_search_path)$)/i;

export function* nodesIn(tree: unknown): Generator<Node> {
  for (const waiting = [tree]; waiting.length > 0;) {
    const value = waiting.pop();
    if (typeof value !== 'object' || value === null) continue;
    if (!Array.isArray(value)) yield value;
    for (const member of Object.values(value)) waiting.push(member);
  }
}

export function isHistoryFunction(name: string): name is HistoryFunction {
  return Object.hasOwn(HISTORY_FUNCTIONS, name);
}

/** Refuses whatever would reach beyond the caller's tables. The sandbox would stop most of it too. */
export function checkStaysInSandbox(tree: Node): void {
  const refuse = (what: string, hint = ''): never => {
    throw new QueryError('forbidden', `${what} is not allowed in a query.${hint}`);
  };
  for (const node of nodesIn(tree)) {
    const { type, from_table: from, function_name: name = '', table_name: table = '' } = node;
    if (FORBIDDEN_FUNCTIONS.test(name)) refuse(`The function ${name}`);
    // The size of a sample is a value, whose type is an object.
    if (typeof type === 'string' && type.endsWith('_QUERY_NODE')) refuse('A statement that changes data');
    for (const { type: kind = '', query } of [
      from,
      ...(type === 'JOIN' ? [node.left, node.right] : []),
    ].flatMap((each) => each ?? []))
      if (!TABLE_REFERENCES.includes(kind) && !(kind === 'SHOW_REF' && query)) refuse('Listing the catalog');
    if (type === 'TABLE_FUNCTION') {
      const called = node.function?.function_name?.toLowerCase() ?? '';
      if (!isHistoryFunction(called) && !HARMLESS_TABLE_FUNCTIONS.includes(called))
        refuse(`The table function ${called}`);
    }
    if (type === 'SHOW_REF' && !node.query) refuse('Listing the catalog');
    if (type !== 'BASE_TABLE') continue;
    const path = node.qualified_name?.path ?? [];
    if (path.length > 1) refuse(`The name ${path.join('.')}`, ' Put a name that has a dot in double quotes.');
    if (node.at_clause) refuse('AT', ` Use ${HISTORY_FUNCTIONS.as_of.usage}.`);
    if (CATALOG_VIEW.test(table) && namesOfCtes(tree).has(table.toLowerCase()))
      refuse(`A WITH clause named ${table}`);
  }
}

/** Returns the names of the query's WITH clauses, in lower case. */
export function namesOfCtes(tree: Node): Set<string> {
  return new Set(
    [...nodesIn(tree)].flatMap(({ cte_map }) => cte_map?.map?.map(({ key }) => key.toLowerCase()) ?? []),
  );
}
