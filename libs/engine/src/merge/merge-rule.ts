import type { DataType, Field } from '@laketender/table-format/avro/table-schema';
import type { Wrapper } from '../decode/delete-decoder.ts';

/**
 * How two versions of a key are merged into one. Hudi folds a key's log events in their order, and then
 * merges the result with the base row; since the two steps differ and neither is associative, we do the same.
 * The functions that return strings return SQL.
 */
export interface MergeRule {
  /** The fields whose values order a key's versions; none if the later write wins. */
  ordering: Column[];
  /** Whether a row that carries data stands for a delete. */
  isDelete(row: Row): string;
  /** The values of `_hoodie_operation` with which a changelog row removes its key. */
  removingOperations: string[];
  /**
   * Whether a row with a removing operation is ordered as a delete. If not, it is merged like any other row,
   * and removes its key if it wins.
   */
  ordersRemovalAsDelete: boolean;
  /** SQL for the `Outcome` of merging two log events. */
  betweenEvents(earlier: Version, later: Version): string;
  /** SQL for the `Outcome` of merging a key's folded log event with its base row. */
  overBase(base: Version, event: Version): string;
  /**
   * Whether a delete's ordering value of this Java class can lose to a log row's. If not, the delete wins.
   */
  comparesWith(wrapper: Wrapper, field: DataType): boolean;
  /** Whether a null in an int ordering field counts as Hudi's default ordering value, the int 0. */
  nullIsZero: boolean;
  /** Set if the winner takes some of its values from the loser. */
  fill?: Fill;
}

export interface Fill {
  /** Whether the winner's value of a column is replaced by the loser's; undefined if it never is. */
  isGap(field: Field, winner: Row): string | undefined;
  /** Whether the later version's meta columns are kept even when it loses. */
  keepsLaterMeta: boolean;
}

export const Outcome = { later: 1, earlier: 2, laterFilled: 3, earlierFilled: 4 } as const;

/** A field of the table, or of a record in it. */
export interface Column {
  type: DataType;
  isNested: boolean;
  of(row: Row): string;
}

export interface Row {
  /** A top-level column's value, or NULL if the table has no such column. */
  column(name: string): string;
  /** Whether the row carries the column at all; undefined if every row does. */
  has(name: string): string | undefined;
}

/** A base row, a log row or a delete. */
export interface Version extends Row {
  ordering: string;
  /** Whether the version comes from a delete block, and so has no columns. */
  isTombstone: string;
  /** A tombstone, or a row that stands for a delete. */
  isDelete: string;
  /** A log row with one of the rule's `removingOperations`. */
  isRemoval: string;
  /** A delete with the default ordering value, which wins by its place in the log. */
  isUnorderedDelete: string;
  /** For a tombstone: whether `comparesWith` holds for its ordering value. */
  isComparable: string;
}

/** Whether the winning log event leaves no row. */
export function leavesNoRow(event: Version): string {
  return `(${event.isDelete} OR ${event.isRemoval})`;
}

/** SQL for whether `a` is strictly greater than `b`. A null is less than any value. */
export function greater(a: string, b: string): string {
  return `coalesce(${a} > ${b}, ${a} IS NOT NULL)`;
}

export function isNewer(a: Version, b: Version): string {
  return greater(a.ordering, b.ordering);
}

/** The outcome of the first condition that holds. */
export function decide(
  cases: [condition: string, outcome: number | string][],
  otherwise: number | string,
): string {
  if (cases.length === 0) return String(otherwise);
  return `CASE ${cases.map(([condition, outcome]) => `WHEN ${condition} THEN ${outcome}`).join(' ')} ELSE ${otherwise} END`;
}

export function anyOf(conditions: string[]): string {
  return conditions.length === 0 ? 'false' : `coalesce(${conditions.join(' OR ')}, false)`;
}
