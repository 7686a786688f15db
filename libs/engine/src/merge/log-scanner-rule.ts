import { anyOf, decide, greater, isNewer, Outcome, type MergeRule, type Version } from './merge-rule.ts';
import { OVERWRITE_WITH_LATEST, PARTIAL_UPDATE, type Payload } from './payloads.ts';
import { isPlainClass, type RuleSettings } from './rule-settings.ts';

const { later, earlier, laterFilled, earlierFilled } = Outcome;

/**
 * The merge rule of Hudi 0.14 and 0.15. Log events are merged by the payload's `preCombine`, which goes by
 * the ordering value whatever the class. Their result is merged with the base row by
 * `combineAndGetUpdateValue`.
 */
export function logScannerRule(settings: RuleSettings): MergeRule {
  return payloadRule(settings, () => true);
}

/**
 * In Hudi 1.0, Flink still reads and compacts with the 0.x code, except that `OverwriteWithLatestAvroPayload`
 * no longer orders log rows.
 */
export function flinkLogScannerRule(settings: RuleSettings): MergeRule {
  return payloadRule(settings, (payload) => payload !== OVERWRITE_WITH_LATEST);
}

function payloadRule(settings: RuleSettings, ordersLogRows: (payload: Payload) => boolean): MergeRule {
  const payload = settings.payload('org.apache.hudi.common.model.OverwriteWithLatestAvroPayload');
  const ordering = settings.ordering().slice(0, 1);
  const [field] = ordering;
  const isPartial = payload === PARTIAL_UPDATE;

  function isNewerInLog(a: Version, b: Version): string {
    // The log scanner looks the field up by its whole name, so it does not find a nested one.
    if (!field || field.isNested) return 'false';
    if (field.type.kind !== 'decimal') return isNewer(a, b);
    // The log scanner compares a fixed decimal's bytes, which puts negative numbers above the others.
    if (field.type.size === null)
      settings.refuse('an ordering field that is a decimal on bytes, on table version 6,');
    return greater(`(${a.ordering} < 0, ${a.ordering})`, `(${b.ordering} < 0, ${b.ordering})`);
  }

  /** The base row's value is converted to a `LocalDate` or `BigDecimal`, and the payload's is not. */
  function baseBeatsPayload(base: Version, event: Version): string {
    if (field?.isNested) return field.type.kind === 'int' ? greater(base.ordering, '0') : 'false';
    return field?.type.kind === 'date' || field?.type.kind === 'decimal' ? 'false' : isNewer(base, event);
  }

  return {
    ordering,
    nullIsZero: false,
    fill: payload.fill,
    comparesWith: isPlainClass,
    isDelete: (row) => anyOf(settings.deleteFlags(row, payload)),
    removingOperations: ['D'],
    ordersRemovalAsDelete: false,
    betweenEvents: (old, next) =>
      decide(
        [
          [old.isTombstone, later],
          [`${next.isTombstone} AND (${next.isUnorderedDelete} OR NOT ${next.isComparable})`, later],
          [ordersLogRows(payload) ? 'false' : `NOT ${next.isTombstone}`, later],
          [
            isNewerInLog(old, next),
            isPartial ? decide([[next.isTombstone, earlier]], earlierFilled) : earlier,
          ],
          [next.isDelete, later],
        ],
        isPartial ? laterFilled : later,
      ),
    // A delete that won among the logs removes the base row, however new that is.
    overBase: (base, event) =>
      decide(
        [[event.isTombstone, later]],
        payload.combine(base, event, {
          byField: isNewer(base, event),
          byPayload: baseBeatsPayload(base, event),
        }),
      ),
  };
}
