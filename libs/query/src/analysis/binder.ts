import { identifier } from '@laketender/engine/duckdb/sql';
import { QueryError } from '../sql/query-error.ts';
import type { Sandbox, SqlColumn } from '../sql/sandbox.ts';
import type { Node } from '../sql/syntax.ts';
import { Functions } from './functions.ts';
import { isSource, NotIncrementalError, replacing, replacingInside, select, STAR, table } from './nodes.ts';

/** The names and SQL types of a source's columns. */
export type Columns = [name: string, type: string][];

/** Asks DuckDB about the parts of a query. For that, it defines each source as a view without rows. */
export class Binder {
  private subqueries = 0;

  private constructor(
    readonly sandbox: Sandbox,
    readonly functions: Functions,
    private readonly prefix: string,
  ) {}

  static async open(sandbox: Sandbox, sources: Columns[]): Promise<Binder> {
    const binder = new Binder(sandbox, await Functions.of(sandbox), sandbox.newName('empty'));
    for (const [source, columns] of sources.entries()) {
      const nulls = columns.map(([name, type]) => `CAST(NULL AS ${type}) AS ${identifier(name)}`);
      const list = nulls.join(', ') || 'true AS "no columns"';
      await sandbox.define(`CREATE VIEW ${identifier(binder.emptyView(source))} AS SELECT ${list} LIMIT 0`);
    }
    return binder;
  }

  emptyView(source: number): string {
    return `${this.prefix}.${source}`;
  }

  /**
   * Returns the tree with each WITH clause inlined, and each table marked with its index among the sources.
   */
  marked(tree: Node, sourceOf: (name: string) => number, ctes = new Map<string, Node>()): Node {
    const within = new Map(ctes);
    for (const { key, value } of tree.cte_map?.map ?? []) {
      if (value.query_node.type === 'RECURSIVE_CTE_NODE')
        throw new NotIncrementalError('It has a recursive WITH clause.');
      const subquery = { node: this.marked(value.query_node, sourceOf, within) };
      within.set(key.toLowerCase(), { type: 'SUBQUERY', subquery, column_name_alias: value.aliases });
    }
    const mark = (node: Node): Node | undefined => {
      if (node.cte_map) return this.marked(node, sourceOf, within);
      if (node.type === 'SUBQUERY' && !node.class && !node.alias)
        return replacingInside({ ...node, alias: `#subquery${++this.subqueries}` }, mark);
      if (node.type !== 'BASE_TABLE') return undefined;
      const { table_name: name = '', alias = name, column_name_alias: own = [], sample } = node;
      const cte = within.get(name.toLowerCase());
      if (!cte && sourceOf(name) < 0) throw new NotIncrementalError(`It reads ${JSON.stringify(name)}.`);
      const names = [...own, ...(cte?.column_name_alias?.slice(own.length) ?? [])];
      const target = cte ?? { type: 'BASE_TABLE', source: sourceOf(name) };
      return { ...target, alias, sample, column_name_alias: names.length > 0 ? names : undefined };
    };
    return { ...replacingInside({ ...tree, cte_map: undefined }, mark), cte_map: {} };
  }

  /** Returns the SQL of a tree. Sources that are still marked are replaced by their empty views. */
  print(query: Node): Promise<string> {
    return this.sandbox.print(
      replacing(query, (node) => (isSource(node) ? table(this.emptyView(node.source!), node) : undefined)),
    );
  }

  async printExpression(expression: Node): Promise<string> {
    if (expression.column_names) return `(${expression.column_names.map(identifier).join('.')})`;
    return `(${(await this.print(select([{ ...expression, alias: undefined }]))).slice('SELECT '.length)})`;
  }

  async parseExpression(sql: string): Promise<Node> {
    return (await this.sandbox.parse(`SELECT ${sql}`)).select_list![0]!;
  }

  /**
   * Returns a query's columns. A part of a valid query may be invalid on its own: this then throws a
   * `NotIncrementalError` with the message `why`.
   */
  async describe(query: Node | string, why: string): Promise<SqlColumn[]> {
    const sql = typeof query === 'string' ? query : await this.print(query);
    return this.sandbox.describe(sql).catch((cause: unknown) => {
      throw cause instanceof QueryError ? new NotIncrementalError(why, { cause }) : cause;
    });
  }

  columnsOf(from: Node): Promise<SqlColumn[]> {
    return this.describe(select([STAR], from), 'A part of its FROM clause depends on another.');
  }
}
