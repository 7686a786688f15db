import type { Sandbox } from '../sql/sandbox.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';
import { argumentsOf, nameOfCall } from './nodes.ts';

/**
 * Functions whose results can differ from query to query, although DuckDB's catalog calls them consistent.
 */
const PER_QUERY_FUNCTIONS = ['current_localtime', 'current_localtimestamp', 'version'];
/** Functions that are written like columns. */
export const KEYWORDS =
  /^(current_(date|time|timestamp|user|role|schema|catalog)|localtime(stamp)?|(session_)?user)$/i;
/** Meta columns that a table service changes even in rows that it only moves. */
export const UNSTABLE_META_COLUMNS = ['_hoodie_file_name', '_hoodie_commit_seqno'];
const ORDER_DEPENDENT =
  /^(first|last|any_value|arbitrary|list|array_agg|string_agg|listagg|group_concat|json_group_\w+|mode|reservoir_quantile|approx_(quantile|top_k))$/;

let known: Functions | undefined;

/** What DuckDB says of its functions. */
export class Functions {
  private constructor(
    private readonly aggregates: Set<string>,
    /** Functions whose results differ from row to row. */
    private readonly random: Set<string>,
    /** Functions whose results differ from query to query. */
    private readonly perQuery: Set<string>,
  ) {}

  static async of(sandbox: Sandbox): Promise<Functions> {
    if (known) return known;
    const rows = (await sandbox.run(
      `SELECT DISTINCT function_name, CASE WHEN function_type = 'aggregate' THEN 'aggregate' ELSE stability END, macro_definition
       FROM duckdb_functions() WHERE internal AND function_type IN ('scalar', 'aggregate', 'macro') AND function_name <> 'error'`,
    )) as [name: string, kind: string | null, definition: string | null][];
    // A macro takes the kind of the functions that it calls, except for an aggregate in its own subquery.
    const named = (kind: string, others: string[] = []): Set<string> => {
      const names = new Set([...others, ...rows.filter((row) => row[1] === kind).map(([name]) => name)]);
      const macros = rows.filter(([, , body]) => body && !(kind === 'aggregate' && body.includes('SELECT')));
      for (let size = 0; size < names.size;) {
        size = names.size;
        for (const [name, , body] of macros)
          if (body!.match(/\w+(?="?\()|current_\w+/gi)?.some((each) => names.has(each.toLowerCase())))
            names.add(name);
      }
      return names;
    };
    const perQuery = named('CONSISTENT_WITHIN_QUERY', [...PER_QUERY_FUNCTIONS, 'current_timestamp']);
    return (known = new Functions(named('aggregate'), named('VOLATILE'), perQuery));
  }

  readonly isAggregate = (node: Node): boolean =>
    node.class === 'FUNCTION' && this.aggregates.has(nameOfCall(node));

  readonly isRandom = (node: Node): boolean => this.random.has(nameOfCall(node)) || Boolean(node.sample);

  /**
   * Names the parts of a query that can yield different results for the same rows, however ties are broken.
   */
  volatileIn(tree: Node): string[] {
    return namesOf(tree, (node) => {
      const name = nameOfCall(node);
      const [last = ''] = node.column_names?.slice(-1) ?? [];
      if (node.sample) return 'a sample';
      if (UNSTABLE_META_COLUMNS.includes(last.toLowerCase())) return last;
      if (node.column_names?.length === 1 && /^(current_|localtime)/i.test(last) && KEYWORDS.test(last))
        return last.toLowerCase();
      const isOfNow = this.perQuery.has(name) || (name === 'age' && argumentsOf(node).length === 1);
      return isOfNow || this.random.has(name) ? `${name}()` : undefined;
    });
  }

  /** Names the parts of a query that depend on the order in which rows happen to be read. */
  unorderedIn(tree: Node): string[] {
    return namesOf(tree, (node) => {
      const kinds = node.modifiers?.map(({ type }) => type) ?? [];
      if (kinds.includes('LIMIT_MODIFIER') && !kinds.includes('ORDER_MODIFIER'))
        return 'LIMIT without ORDER BY';
      if (node.type === 'WINDOW_ROW_NUMBER' && !node.orders) return 'row_number() without ORDER BY';
      const isUnordered = node.class === 'FUNCTION' && !node.order_bys?.orders;
      return isUnordered && ORDER_DEPENDENT.test(nameOfCall(node)) ? `${nameOfCall(node)}()` : undefined;
    });
  }
}

function namesOf(tree: Node, nameOf: (node: Node) => string | undefined): string[] {
  return [...new Set([...nodesIn(tree)].flatMap((node) => nameOf(node) ?? []))].sort();
}
