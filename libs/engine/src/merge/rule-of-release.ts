import type { MergeRelease } from '@laketender/table-format/writers/writer-release';
import { text } from '../duckdb/sql.ts';
import { bufferedMergerRule } from './buffered-merger-rule.ts';
import { flinkLogScannerRule, logScannerRule } from './log-scanner-rule.ts';
import type { MergeRule, Version } from './merge-rule.ts';
import { recordMergerRule } from './record-merger-rule.ts';
import type { RuleSettings } from './rule-settings.ts';

const DECLARE = "Declare the writers' release, as writer.release or --writer-release.";

/** Returns the merge rule of the Hudi release that writes the table, whichever table version it writes. */
export function ruleOfRelease(
  settings: RuleSettings,
  { release, isFlink }: { release: MergeRelease; isFlink: boolean },
  hasPartialBlocks: boolean,
): MergeRule {
  switch (release) {
    case '0.x':
      return logScannerRule(settings);
    case '1.0':
      return isFlink && !hasPartialBlocks
        ? flinkLogScannerRule(settings)
        : hudi10Rule(settings, hasPartialBlocks);
    case '1.1':
      return hudi11Rule(settings, hasPartialBlocks);
    case '1.x':
      return agreedRule(settings, hasPartialBlocks);
    case 'unclear':
      return settings.refuseRelease(
        `Hudi's releases merge differently, and its latest commits do not show one of them, or not the declared one. ${DECLARE}`,
      );
  }
}

function hudi10Rule(settings: RuleSettings, hasPartialBlocks: boolean): MergeRule {
  return recordMergerRule(settings, settings.mergeMode('1.0'), hasPartialBlocks);
}

function hudi11Rule(settings: RuleSettings, hasPartialBlocks: boolean): MergeRule {
  const mode = settings.mergeMode('1.1');
  if (mode === 'CUSTOM')
    settings.refuse('a payload class that Hudi 1.1 or later runs on a table version before 9');
  return bufferedMergerRule(settings, mode, hasPartialBlocks);
}

/**
 * Storage does not show whether Hudi 1.0 or a later release writes the table. So each key is merged by both
 * rules, and the merge fails where they differ.
 */
function agreedRule(settings: RuleSettings, hasPartialBlocks: boolean): MergeRule {
  const unknown = `Hudi 1.x writes this table of version 6, and 1.0 merges it differently than later releases. ${DECLARE}`;
  if (settings.mergeMode('1.0') === 'CUSTOM') settings.refuseRelease(unknown);
  const older = hudi10Rule(settings, hasPartialBlocks);
  const newer = hudi11Rule(settings, hasPartialBlocks);
  const agreed = (a: string, b: string): string =>
    `CASE WHEN (${a}) IS NOT DISTINCT FROM (${b}) THEN ${a} ELSE error(${text(unknown)}) END`;
  // Hudi 1.0 may be unable to compare a delete's value of these types.
  const isConverted = ['string', 'decimal', 'date', 'timestamp'].includes(newer.ordering[0]?.type.kind ?? '');
  const inOlder = (event: Version): Version => (isConverted ? { ...event, isComparable: 'false' } : event);
  return {
    ...newer,
    betweenEvents: (old, next) =>
      agreed(older.betweenEvents(old, inOlder(next)), newer.betweenEvents(old, next)),
    overBase: (base, event) => agreed(older.overBase(base, event), newer.overBase(base, event)),
  };
}
