import type { Field } from '@laketender/table-format/avro/table-schema';
import { defaultLiteral } from './conform.ts';
import {
  anyOf,
  decide,
  isNewer,
  Outcome,
  type Fill,
  type MergeRule,
  type Row,
  type Version,
} from './merge-rule.ts';
import { markerFill } from './payloads.ts';
import { ABSENT_COLUMNS, tombstoneOver } from './record-merger-rule.ts';
import { isPlainClass, type MergeMode, type RuleSettings } from './rule-settings.ts';

const { later, earlier, laterFilled, earlierFilled } = Outcome;

/**
 * The merge rule of Hudi 1.1 and later, where a merge mode and a few properties replace the payloads that
 * ship with Hudi.
 */
export function bufferedMergerRule(
  settings: RuleSettings,
  mode: MergeMode,
  hasPartialBlocks: boolean,
): MergeRule {
  const declared = partialUpdateMode(settings);
  if (declared && hasPartialBlocks)
    settings.refuse('a partial update mode together with partial-column log blocks');
  const fill = hasPartialBlocks ? ABSENT_COLUMNS : declared;

  function merge(old: Version, next: Version): string {
    const byOrdering = decide(
      [
        [`${old.isUnorderedDelete} OR ${next.isUnorderedDelete}`, later],
        [isNewer(old, next), earlier],
      ],
      later,
    );
    if (!fill) return byOrdering;
    return decide(
      [
        [`${old.isDelete} OR ${next.isDelete}`, byOrdering],
        [isNewer(old, next), earlierFilled],
      ],
      laterFilled,
    );
  }

  return {
    ordering: mode === 'COMMIT_TIME_ORDERING' ? [] : settings.ordering(),
    nullIsZero: true,
    fill,
    comparesWith: (wrapper, type) =>
      isPlainClass(wrapper, type) || CONVERTED.includes(`${wrapper} ${type.kind}`),
    isDelete: (row) => anyOf(settings.deleteFlags(row)),
    removingOperations: ['D', '-U'],
    ordersRemovalAsDelete: true,
    betweenEvents: (old, next) => decide([[next.isTombstone, tombstoneOver(old, next)]], merge(old, next)),
    overBase: merge,
  };
}

/**
 * Pairs of wrapper and field type that compare because Hudi first converts a delete's value to Spark's class.
 */
const CONVERTED = ['String string', 'Decimal decimal', 'Date date', 'TimestampMicros timestamp'];

function partialUpdateMode(settings: RuleSettings): Fill | undefined {
  const mode = settings.property('hoodie.table.partial.update.mode')?.toUpperCase();
  if (mode === undefined || mode === 'NONE') return undefined;
  if (mode === 'IGNORE_DEFAULTS') return { isGap: isDefaultObject, keepsLaterMeta: false };
  if (mode !== 'FILL_UNAVAILABLE') settings.refuse(`the partial update mode ${mode}`);
  const marker = settings.mergeProperty('hoodie.write.partial.update.unavailable.value');
  // On Spark, Hudi never recognises the marker in a column of bytes.
  return marker === undefined ? undefined : markerFill(marker, ['string']);
}

/** Hudi compares by identity, which holds for null and for the boxed values that Java caches. */
function isDefaultObject(field: Field, winner: Row): string | undefined {
  const { name, type, default: value = null } = field;
  if (value === null) return `${winner.column(name)} IS NULL`;
  const isSmall =
    (type.kind === 'int' || type.kind === 'long') && Number(value) >= -128 && Number(value) <= 127;
  return isSmall || type.kind === 'boolean' ? `${winner.column(name)} = ${defaultLiteral(field)}` : undefined;
}
