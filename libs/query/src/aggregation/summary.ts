import { identifier } from '@laketender/engine/duckdb/sql';
import type { Binder } from '../analysis/binder.ts';
import { digestOf } from '../analysis/digest.ts';
import { distinctOf, fingerprint, positionIn, usualNameOf } from '../analysis/fingerprint.ts';
import * as nodes from '../analysis/nodes.ts';
import { has, NotIncrementalError } from '../analysis/nodes.ts';
import type { Report } from '../analysis/report.ts';
import { isColumn } from '../analysis/scope.ts';
import { nodesIn, type Node } from '../sql/syntax.ts';
import { count, exactSum, extremes, floatSum, otherTotal, type Total } from './totals.ts';

/** Which totals a group keeps for one expression. */
export interface Measure {
  value: Node;
  type: string;
  sum: boolean;
  min: boolean;
  max: boolean;
}

type Layout = { name: string; type: string; stored: string }[];

/** Types that Parquet would round, or that would be read back as another type. */
const UNSTORABLE = /\b(INTERVAL|U?HUGEINT|BIGNUM|BIT|UNION|VARIANT|ENUM|GEOMETRY|TIME WITH|TIME_NS)\b/;
const FLOATS = ['FLOAT', 'DOUBLE'];

/**
 * The groups of a report, with totals that can be added to and taken from. A report that does not group has a
 * group for each distinct row. The columns are `k0`… for the keys, `n` for the count of rows, and those of
 * the totals.
 */
export class Summary {
  private described: Promise<Layout> | undefined;

  private constructor(
    readonly report: Report,
    readonly keys: Node[],
    readonly measures: Measure[],
    /** Aggregates of which only the final result is kept. */
    readonly others: Node[],
    readonly totals: Total[],
    /** A query for the rows that are aggregated. */
    readonly input: Node,
  ) {}

  static async of(binder: Binder, report: Report): Promise<Summary> {
    const { from, filters, selected, having, qualify, modifiers } = report;
    const keys = report.keys ?? distinctOf(selected.filter((item) => has(item, isColumn)));
    const calls = distinctOf(
      [...nodesIn([selected, having, qualify, modifiers])].filter(binder.functions.isAggregate),
    );
    const values = distinctOf(calls.flatMap((each) => valueOf(each) ?? []));
    const why = 'What it aggregates does not stand on its own.';
    const described = values.length > 0 ? await binder.describe(nodes.select(values, from), why) : [];
    const measures = values.map((value, i) => ({
      value,
      type: String(described[i]!.type),
      sum: false,
      min: false,
      max: false,
    }));

    const others = calls.filter((each) => {
      const value = valueOf(each);
      const name = usualNameOf(each);
      const measure = value ? measures[positionIn(values, value)]! : undefined;
      if (!measure) return name !== 'count_star';
      if (name === 'sum' || name === 'avg')
        measure.sum = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DECIMAL\(.*\)|FLOAT|DOUBLE)$/.test(
          measure.type,
        );
      if (name === 'min' || name === 'max') measure[name] = !/^(STRUCT|MAP)|\]$/.test(measure.type);
      return !isKept(measure, name);
    });
    const inputs = [...values];
    const inputOf = (operand: Node): Node => {
      if (!has(operand, isColumn)) return operand;
      if (positionIn(inputs, operand) < 0) inputs.push(operand);
      return nodes.column(`v${positionIn(inputs, operand)}`);
    };
    const totals = [count('n', '*'), ...measures.flatMap(totalsOf)];
    for (const [i, each] of others.entries())
      totals.push(otherTotal(`other${i}`, await binder.printExpression(nodes.mapOperands(each, inputOf))));
    const list = [
      ...keys.map((key, i) => ({ ...key, alias: `k${i}` })),
      ...inputs.map((value, i) => ({ ...value, alias: `v${i}` })),
    ];
    const input = nodes.select(list.length > 0 ? list : [nodes.constant('INTEGER', '1')], from, filters);
    return new Summary(report, keys, measures, others, totals, input);
  }

  get keyNames(): string[] {
    return this.keys.map((_, i) => `k${i}`);
  }

  /** SQL for the groups of some of the input's rows. A summary without keys always has one group. */
  groupsOf(rows: string): string {
    const list = [...this.keyNames, ...this.totals.map(({ name, ofRows }) => `${ofRows} AS ${name}`)];
    return `SELECT ${list.join(', ')} FROM (${rows}) GROUP BY ${this.keyNames.join(', ') || '()'}`;
  }

  /** The type of each column in memory, and in a Parquet file. */
  layout(binder: Binder): Promise<Layout> {
    return (this.described ??= this.describe(binder));
  }

  private async describe(binder: Binder): Promise<Layout> {
    const columns = await binder.describe(
      this.groupsOf(await binder.print(this.input)),
      'Its groups cannot be kept.',
    );
    return columns.map(({ name, type }) => {
      const stored = String(type).replace(/^HUGEINT/, 'DECIMAL(38,0)');
      if (UNSTORABLE.test(stored))
        throw new NotIncrementalError(`It groups or aggregates values of the type ${String(type)}.`);
      return { name: identifier(name), type: type.alias ?? String(type), stored };
    });
  }

  /** Returns a digest that is equal for two summaries whose groups have the same meaning. */
  async digest(binder: Binder): Promise<string> {
    const meaning = [this.keys, this.input.select_list!, this.report.filters].map((each) =>
      each.map(fingerprint),
    );
    return digestOf(meaning, this.totals, await this.layout(binder));
  }

  /**
   * SQL that computes an aggregate over any set of the groups. Undefined if they do not keep what it needs.
   */
  rollUp(call: Node): string | undefined {
    const name = usualNameOf(call);
    const value = valueOf(call);
    if (!value) return name === 'count_star' ? 'CAST(coalesce(sum(n), 0) AS BIGINT)' : undefined;
    const i = positionIn(
      this.measures.map((each) => each.value),
      value,
    );
    const measure = this.measures[i];
    if (!measure || !isKept(measure, name)) return undefined;
    if (name === 'min' || name === 'max') return `${name}(${name}${i}[1])`;
    if (name === 'sum') return `sum(sum${i})`;
    if (name !== 'avg') return `CAST(coalesce(sum(count${i}), 0) AS BIGINT)`;
    // The average is computed as DuckDB computes it, with a single rounding.
    const scale = /,(\d+)\)$/.exec(measure.type)?.[1];
    const digits = scale
      ? `CAST(replace(CAST(sum(sum${i}) AS VARCHAR), '.', '') AS HUGEINT)`
      : `sum(sum${i})`;
    return `CAST(${digits} AS DOUBLE) / (CAST(sum(count${i}) AS DOUBLE) * 1e${scale ?? 0})`;
  }
}

/**
 * Returns the operand of a count, sum, average, minimum or maximum, with its FILTER applied. Returns
 * undefined for any other aggregate.
 */
function valueOf(call: Node): Node | undefined {
  const name = usualNameOf(call);
  const [value = nodes.constant('INTEGER', '1'), other] = nodes.argumentsOf(call);
  const isPlain = /^(count|sum|avg|min|max)$/.test(name) || (name === 'count_star' && call.filter);
  if (!isPlain || other || call.distinct || call.order_bys?.orders) return undefined;
  return call.filter ? nodes.onlyIf(call.filter, value) : value;
}

function isKept(measure: Measure, name: string): boolean {
  return name === 'min' || name === 'max' ? measure[name] : name.startsWith('count') || measure.sum;
}

function totalsOf({ type, sum, min, max }: Measure, i: number): Total[] {
  return [
    count(`count${i}`, `v${i}`),
    ...(sum ? (FLOATS.includes(type) ? floatSum(i) : [exactSum(i)]) : []),
    ...(min ? [extremes('min', i)] : []),
    ...(max ? [extremes('max', i)] : []),
  ];
}
