import { identifier } from '@laketender/engine/duckdb/sql';
import type { Binder } from '../analysis/binder.ts';
import * as nodes from '../analysis/nodes.ts';
import { has, isSource, NotIncrementalError } from '../analysis/nodes.ts';
import { Scope } from '../analysis/scope.ts';
import type { Condition } from '../sql/conditions.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';
import { netOf, type Delta } from './delta.ts';
import { partitionKeysOf } from './partition-keys.ts';
import { conditionOnValuesOf } from './row-loader.ts';
import type { SourceRows } from './source-rows.ts';

/** A query tree whose rows count as added (1) or removed (-1). */
interface Term {
  sign: 1 | -1;
  tree: Node;
}

/** A source table's node, with which of its rows to read. By default, all its current rows are read. */
interface Version extends Node {
  when?: 'now' | 'before';
  only?: Condition[];
}

/**
 * Computes the changes in a query's rows from the changes in its sources' rows. Throws `NotIncrementalError`
 * for a query where that is not possible.
 */
export class DeltaQueryBuilder {
  constructor(
    private readonly binder: Binder,
    private readonly sourceRows: SourceRows,
    /** A dry run over empty sources, in which every part of the query counts as changed. */
    private readonly isDryRun = false,
  ) {}

  /** Returns null if the query's rows have not changed. */
  async changesOf(query: Node): Promise<Delta | null> {
    const terms = [];
    for (const { sign, tree } of await this.termsOfQuery(query))
      terms.push({ sign, rows: await this.sqlOf(tree) });
    if (terms.length === 0) return null;
    const delta = await netOf(this.binder.sandbox, await this.binder.print(query), terms);
    return delta.rows > 0 || this.isDryRun ? delta : null;
  }

  /** Loads the source rows that the tree reads, and returns SQL for the tree over those rows. */
  async sqlOf(tree: Node): Promise<string> {
    const views = new Map<Node, string>();
    for (const node of nodesIn(tree)) {
      const { source, when = 'now', only } = node as Version;
      if (source !== undefined) views.set(node, await this.sourceRows.rowsOf(source, when, only));
    }
    return this.binder.print(
      nodes.replacing(tree, (node) => (isSource(node) ? nodes.table(views.get(node)!, node) : undefined)),
    );
  }

  /**
   * Restricts a SELECT to the rows whose keys are in the table `sought`. Keys are matched by hash, so some
   * other whole groups may pass too.
   */
  async narrowed(query: Node, scope: Scope, keys: Node[], sought: string): Promise<Node> {
    if (keys.length === 0) return query;
    const { binder } = this;
    const printed = await Promise.all(keys.map((key) => binder.printExpression(key)));
    const positions = keys.map((_, i) => `#${i + 1}`);
    const filter = await binder.parseExpression(
      `hash(${printed.join()}) IN (SELECT hash(${positions.join()}) FROM ${identifier(sought)})`,
    );
    const from: Version = { ...query.from_table! };
    const isOneTable = isSource(from) && !from.column_name_alias;
    for (const [i, key] of isOneTable ? keys.entries() : []) {
      const [name = '', rows] = [
        key.column_names?.at(-1),
        `SELECT ${positions[i]} FROM ${identifier(sought)}`,
      ];
      from.only = [
        ...(from.only ?? []),
        ...(await conditionOnValuesOf(binder.sandbox, name, scope.typeOf(key) ?? '', rows)),
      ];
    }
    const filters = [...nodes.conjunctsOf(query.where_clause), filter];
    return { ...query, from_table: from, where_clause: nodes.conjunction(filters) };
  }

  private async termsOfQuery(query: Node): Promise<Term[]> {
    const { type, modifiers = [], from_table: from, ...clauses } = query;
    if (modifiers.some((each) => each.type?.startsWith('LIMIT')))
      throw new NotIncrementalError('It has LIMIT.');
    if (type === 'SET_OPERATION_NODE') return this.termsOfUnion(query);
    if (!from || has([clauses, modifiers], isSource))
      throw new NotIncrementalError(
        'It has a subquery outside FROM. A join, or a SEMI JOIN, can be kept up.',
      );
    const terms = await this.termsOfFrom(from);
    const isRowWise =
      !Scope.groups(this.binder, query) &&
      !has([clauses, modifiers], nodes.isOfClass('WINDOW')) &&
      modifiers.every((each) => each.type === 'ORDER_MODIFIER');
    if (isRowWise)
      return terms.map(({ sign, tree }) => ({ sign, tree: { ...query, from_table: tree, modifiers: [] } }));

    // Rows affect each other only if they share these keys, so only the changed groups are recomputed.
    const scope = await Scope.of(this.binder, query);
    const keys = await partitionKeysOf(this.binder, scope, query);
    if (terms.length === 0) return [];
    const filters = nodes.conjunctsOf(query.where_clause && scope.bind(query.where_clause));
    const touched = [];
    for (const { tree } of terms) touched.push(`(${await this.sqlOf(nodes.select(keys, tree, filters))})`);
    const sought = this.binder.sandbox.newName('keys');
    await this.binder.sandbox.run(
      `CREATE TABLE ${identifier(sought)} AS SELECT DISTINCT * FROM (${touched.join(' UNION ALL ')})`,
    );
    const tree = await this.narrowed(query, scope, keys, sought);
    return [
      { sign: 1, tree },
      { sign: -1, tree: before(tree) },
    ];
  }

  private async termsOfUnion(query: Node): Promise<Term[]> {
    if (query.setop_type !== 'UNION')
      throw new NotIncrementalError(`It has ${query.setop_type?.replaceAll('_', ' ')}.`);
    if (!query.setop_all) {
      const all = {
        type: 'SUBQUERY',
        alias: 'united',
        subquery: { node: { ...query, setop_all: true, modifiers: [] } },
      };
      return this.termsOfQuery({
        ...nodes.select([nodes.STAR], all),
        modifiers: [{ type: 'DISTINCT_MODIFIER' }],
      });
    }
    const terms = [];
    for (const child of query.children!) terms.push(...(await this.termsOfQuery(child)));
    return terms;
  }

  private async termsOfFrom(from: Node): Promise<Term[]> {
    if (from.type === 'JOIN') return this.termsOfJoin(from);
    if (!has(from, isSource)) return [];
    if (!isSource(from) && from.type !== 'SUBQUERY')
      throw new NotIncrementalError('It has a table function or VALUES over a table.');
    await this.binder.columnsOf(from);
    const delta = await (isSource(from)
      ? this.sourceRows.deltaOf(from.source!)
      : this.changesOf(from.subquery!.node));
    if (!delta) return [];
    return [
      { sign: 1, tree: nodes.table(delta.plus, from) },
      { sign: -1, tree: nodes.table(delta.minus, from) },
    ];
  }

  /**
   * Splits a join's change in two: one side's changes against the other side's old rows, and then the other
   * side's changes against the first side's new rows.
   */
  private async termsOfJoin(join: Node): Promise<Term[]> {
    const { join_type: kind = '', ref_type: form = '', condition } = join;
    if (!['REGULAR', 'CROSS', 'NATURAL'].includes(form))
      throw new NotIncrementalError(`It has a join of the kind ${form}.`);
    if (!['INNER', 'LEFT', 'RIGHT', 'SEMI', 'ANTI'].includes(kind))
      throw new NotIncrementalError('It has a FULL JOIN.');
    if (has(condition, isSource))
      throw new NotIncrementalError('It has a subquery in the condition of a join.');
    const [keptSide, otherSide] =
      kind === 'RIGHT' ? (['right', 'left'] as const) : (['left', 'right'] as const);
    const kept = join[keptSide]!;
    const other = join[otherSide]!;
    const joined = (own: Node, others: Node): Node => ({ ...join, [keptSide]: own, [otherSide]: others });
    const ofKept = await this.termsOfFrom(kept);
    const ofOther = await this.termsOfFrom(other);
    const first = ofKept.map(({ sign, tree }) => ({ sign, tree: joined(tree, before(other)) }));
    if (kind === 'INNER')
      return [...first, ...ofOther.map(({ sign, tree }) => ({ sign, tree: joined(kept, tree) }))];
    if (ofOther.length === 0) return first;

    // A row's matches have changed only if it joins with a row that was added or removed.
    if (other.type === 'JOIN')
      throw new NotIncrementalError('An outer join has a join on its optional side. Make that a subquery.');
    const either = this.binder.sandbox.newName('either');
    const sides = ofOther.map(({ tree }) => `FROM ${identifier(tree.table_name!)}`);
    await this.binder.sandbox.run(`CREATE VIEW ${identifier(either)} AS ${sides.join(' UNION ALL ')}`);
    const met = { ...join, join_type: 'SEMI', left: kept, right: nodes.table(either, other) };
    return [...first, { sign: 1, tree: joined(met, other) }, { sign: -1, tree: joined(met, before(other)) }];
  }
}

function before(tree: Node): Node {
  return nodes.replacing(tree, (node): Version | undefined =>
    isSource(node) ? { ...node, when: 'before' } : undefined,
  );
}
