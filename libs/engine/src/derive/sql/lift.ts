import type { Node } from '../../query/syntax.ts';
import { fingerprint, positionIn, usualNameOf } from './fingerprint.ts';
import { argumentsOf, NotIncrementalError, cast, column, mapOperands } from './nodes.ts';
import type { Scope } from './scope.ts';

/** Each holds a whole number of those before it. A week holds days, and nothing holds weeks. */
const UNITS = ['second', 'minute', 'hour', 'day', 'month', 'quarter', 'year', 'decade'];
const OF_DAYS = /^(week|weekofyear|yearweek|isoyear|isodow|dayofweek|weekday|dayofyear|dayname)$/;
const TIMES = ['DATE', 'TIMESTAMP', 'TIMESTAMP WITH TIME ZONE'];

/** Writes bound expressions over the columns in which other such expressions are kept. */
export class Lift {
  constructor(
    private readonly scope: Scope,
    private readonly kept: Node[],
    private readonly nameOf: (position: number) => string,
    /** Is asked about whatever is not kept as it is. */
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

  /** A month is the same whether it is taken of a time, or of that time's day. */
  private fromBucket(node: Node): Node | undefined {
    const wanted = bucketOf(node) ?? partOf(node);
    const type = wanted && this.scope.typeOf(wanted.time);
    if (!wanted || !type || !TIMES.includes(type)) return undefined;
    const reach = UNITS.indexOf(wanted.unit === 'week' ? 'day' : wanted.unit);
    const position = this.kept.map(bucketOf).findIndex((bucket) => {
      if (!bucket || fingerprint(bucket.time) !== fingerprint(wanted.time)) return false;
      return UNITS.includes(bucket.unit) && UNITS.indexOf(bucket.unit) <= reach;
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
  const [name, [time, other]] = [node.class === 'FUNCTION' ? usualNameOf(node) : '', argumentsOf(node)];
  const unit = OF_DAYS.test(name) ? 'day' : name === 'monthname' ? 'month' : name;
  return time && !other && UNITS.includes(unit) ? { unit, time } : undefined;
}
