import type { Node } from '../sql/syntax.ts';
import { fingerprint, positionIn, usualNameOf } from './fingerprint.ts';
import { argumentsOf, cast, column, mapOperands, NotIncrementalError } from './nodes.ts';
import type { Scope } from './scope.ts';

/** Each unit is made up of whole units before it. The week is left out, since no unit is made up of weeks. */
const UNITS = ['second', 'minute', 'hour', 'day', 'month', 'quarter', 'year', 'decade'];
const OF_DAYS = /^(week|weekofyear|yearweek|isoyear|isodow|dayofweek|weekday|dayofyear|dayname)$/;
const TIMES = ['DATE', 'TIMESTAMP', 'TIMESTAMP WITH TIME ZONE'];

/** Rewrites bound expressions in terms of the columns that store the `kept` expressions. */
export class ExpressionRewriter {
  constructor(
    private readonly scope: Scope,
    private readonly kept: Node[],
    private readonly nameOf: (position: number) => string,
    /** Called for each node that is not itself a kept expression. It may return a replacement. */
    private readonly otherwise: (node: Node) => Node | undefined = () => undefined,
  ) {}

  readonly of = (node: Node): Node => {
    // In ORDER BY, a number is a position.
    if (node.literal) return node;
    const position = positionIn(this.kept, node);
    const found =
      position < 0 ? (this.otherwise(node) ?? this.fromBucket(node)) : column(this.nameOf(position));
    if (found) return { ...found, alias: node.alias };
    if (node.leaf !== undefined)
      throw new NotIncrementalError(`It keeps no value of ${node.column_names!.at(-1)}.`);
    return mapOperands(node, this.of);
  };

  /**
   * Computes a truncation or a part of a time from a kept truncation that is at least as fine. For example, a
   * time's month is also the month of that time's day.
   */
  private fromBucket(node: Node): Node | undefined {
    const wanted = bucketOf(node) ?? partOf(node);
    const type = wanted && this.scope.typeOf(wanted.time);
    if (!wanted || !type || !TIMES.includes(type)) return undefined;
    const affected = UNITS.indexOf(wanted.unit === 'week' ? 'day' : wanted.unit);
    const position = this.kept.map(bucketOf).findIndex((bucket) => {
      if (!bucket || fingerprint(bucket.time) !== fingerprint(wanted.time)) return false;
      return UNITS.includes(bucket.unit) && UNITS.indexOf(bucket.unit) <= affected;
    });
    if (position < 0) return undefined;
    return mapOperands(node, (each) =>
      each === wanted.time ? cast(column(this.nameOf(position)), type) : each,
    );
  }
}

interface Bucket {
  unit: string;
  time: Node;
}

function bucketOf(node: Node): Bucket | undefined {
  if (node.class === 'CAST' && node.type_expr?.type_name?.toUpperCase() === 'DATE')
    return { unit: 'day', time: node.child! };
  const [unit, time] = argumentsOf(node);
  const isBucket = node.class === 'FUNCTION' && usualNameOf(node) === 'date_trunc' && time;
  return isBucket ? { unit: unit!.literal?.text ?? '', time } : undefined;
}

function partOf(node: Node): Bucket | undefined {
  const name = node.class === 'FUNCTION' ? usualNameOf(node) : '';
  const [time, other] = argumentsOf(node);
  const unit = OF_DAYS.test(name) ? 'day' : name === 'monthname' ? 'month' : name;
  return time && !other && UNITS.includes(unit) ? { unit, time } : undefined;
}
