import {
  anyOf,
  decide,
  greater,
  isNewer,
  Outcome,
  type Fill,
  type MergeRule,
  type Version,
} from './merge-rule.ts';
import { isPlainClass, type MergeMode, type RuleSettings } from './rule-settings.ts';

const { later, earlier, laterFilled, earlierFilled } = Outcome;

/** A partial-column block leaves the columns that it lacks as they were. */
export const ABSENT_COLUMNS: Fill = {
  keepsLaterMeta: false,
  isGap: ({ name }, winner) => winner.has(name) && `NOT ${winner.has(name)}`,
};

/**
 * The merge rule of Hudi 1.0. A merge mode replaces the payload, except in the mode `CUSTOM`, where the
 * payload merges any two rows.
 */
export function recordMergerRule(
  settings: RuleSettings,
  mode: MergeMode,
  hasPartialBlocks: boolean,
): MergeRule {
  const payload = mode === 'CUSTOM' ? settings.payload() : undefined;
  if (payload && hasPartialBlocks) settings.refuse('a payload class together with partial-column log blocks');
  const ordering = mode === 'COMMIT_TIME_ORDERING' ? [] : settings.ordering().slice(0, 1);
  const kind = ordering[0]?.type.kind;

  /**
   * An unordered delete keeps the int 0 as its ordering value, and so beats a negative int that follows it.
   */
  const beats = (old: Version, next: Version): string =>
    kind === 'int'
      ? greater(`CASE WHEN ${old.isUnorderedDelete} THEN 0 ELSE ${old.ordering} END`, next.ordering)
      : `NOT ${old.isUnorderedDelete} AND ${isNewer(old, next)}`;

  function merge(old: Version, next: Version): string {
    const byOrdering = decide(
      [
        [next.isUnorderedDelete, later],
        [beats(old, next), earlier],
      ],
      later,
    );
    const eitherIsDelete = `${old.isDelete} OR ${next.isDelete}`;
    if (hasPartialBlocks) {
      return decide(
        [
          [eitherIsDelete, byOrdering],
          [isNewer(old, next), earlierFilled],
        ],
        laterFilled,
      );
    }
    if (!payload) return byOrdering;
    // The payload gets Spark's value, whose class differs from Avro's for these types.
    const byPayload =
      kind === 'string' || kind === 'date' || kind === 'decimal' ? 'false' : isNewer(old, next);
    return decide(
      [[eitherIsDelete, byOrdering]],
      payload.combine(old, next, { byField: isNewer(old, next), byPayload }),
    );
  }

  return {
    ordering,
    nullIsZero: true,
    fill: hasPartialBlocks ? ABSENT_COLUMNS : payload?.fill,
    comparesWith: isPlainClass,
    isDelete: (row) => anyOf(settings.deleteFlags(row, payload)),
    // Spark's default reader takes no notice of `_hoodie_operation`. Flink, which writes such rows, does.
    removingOperations: ['D'],
    ordersRemovalAsDelete: false,
    betweenEvents: (old, next) => decide([[next.isTombstone, tombstoneOver(old, next)]], merge(old, next)),
    // Once a slice has partial-column blocks, any delete removes the base row.
    overBase: (base, event) => decide(hasPartialBlocks ? [[event.isDelete, later]] : [], merge(base, event)),
  };
}

/** SQL for the `Outcome` of merging a delete block's entry with an earlier log event, from Hudi 1.0 on. */
export function tombstoneOver(old: Version, tombstone: Version): string {
  const isStale = `NOT ${tombstone.isUnorderedDelete} AND ${tombstone.isComparable} AND ${isNewer(old, tombstone)}`;
  return decide([[`${old.isUnorderedDelete} OR (${isStale})`, earlier]], later);
}
