import type { CheckRule } from '@laketender/contracts/checks';
import { sqlName, sqlText } from '@laketender/contracts/sql';
import { topColumnOf, type TableConfig } from '@laketender/table-format/properties/table-config';
import { UnprocessableEntityException } from '@nestjs/common';

/** The name by which a rule's query refers to the checked table. */
export const CHECKED = 'checked table';
export const MAX_WRONG_ROWS = 100;

export interface RuleInputs {
  /** Used by a freshness rule that names no column. */
  minutesSinceWrite: number | null;
  /** The row count at an earlier write. */
  baseline: number | null;
}

export interface Verdict {
  passed: boolean;
  value: number | null;
  summary: string;
}

/**
 * Returns a query for the one number that the rule measures or, for a user's own SQL, for the offending rows.
 * Returns null if the rule needs no rows.
 */
export function sqlOfRule(rule: CheckRule, config: TableConfig): string | null {
  const table = sqlName(CHECKED);
  const countOf = (condition: string): string => `SELECT count(*) FROM ${table} WHERE ${condition}`;
  switch (rule.kind) {
    case 'notNull':
      return countOf(`${sqlName(rule.column)} IS NULL`);
    case 'unique': {
      const paths = rule.columns?.map((column) => [column]) ?? keyOf(config);
      const key = paths.map((path) => path.map(sqlName).join('.')).join(', ');
      return `SELECT coalesce(sum(n - 1), 0) FROM (SELECT count(*) AS n FROM ${table} GROUP BY ${key})`;
    }
    case 'range': {
      const beyond = (sign: string, limit: typeof rule.min): string =>
        limit === undefined ? 'false' : `${sqlName(rule.column)} ${sign} ${sqlText(limit)}`;
      return countOf(`${beyond('<', rule.min)} OR ${beyond('>', rule.max)}`);
    }
    case 'acceptedValues':
      return countOf(`${sqlName(rule.column)} NOT IN (${rule.values.map(sqlText).join(', ')})`);
    case 'rowCountDrift':
      return countOf('true');
    case 'freshness':
      return rule.column === undefined
        ? null
        : `SELECT (epoch(now()) - epoch(max(CAST(${sqlName(rule.column)} AS TIMESTAMPTZ)))) / 60 FROM ${table}`;
    case 'sql':
      return rule.sql;
  }
}

/**
 * Returns the columns whose values the rule checks, including those that a meta column repeats. Returns none
 * for a user's own SQL, whose columns are unknown.
 */
export function columnsOfRule(rule: CheckRule, config: TableConfig): string[] {
  const named =
    rule.kind === 'unique'
      ? (rule.columns ?? keyOf(config).flatMap((path) => path.slice(0, 1)))
      : 'column' in rule && rule.column !== undefined
        ? [rule.column]
        : [];
  const repeats = new Map([
    ['_hoodie_record_key', config.recordKeyFields],
    ['_hoodie_partition_path', config.partitionFields],
  ]);
  return named.flatMap((column) => [column, ...(repeats.get(column.toLowerCase()) ?? []).map(topColumnOf)]);
}

function keyOf({ hasMetaFields, partitionFields, recordKeyFields }: TableConfig): string[][] {
  if (hasMetaFields) return [['_hoodie_partition_path'], ['_hoodie_record_key']];
  if (recordKeyFields.length === 0)
    throw new UnprocessableEntityException('The table has no record key, so the check needs `columns`.');
  return [...partitionFields, ...recordKeyFields].map((path) => path.split('.'));
}

/** Decides whether a rule passed. The verdict never quotes a value from a row. */
export function verdictOn(
  rule: CheckRule,
  answer: { rows: unknown[][]; truncated: boolean },
  known: RuleInputs,
): Verdict {
  const first = answer.rows[0]?.[0] ?? null;
  if (rule.kind === 'freshness') {
    const minutes =
      rule.column === undefined ? known.minutesSinceWrite : first === null ? null : Number(first);
    if (minutes === null)
      return { passed: false, value: null, summary: 'The table has nothing with a time.' };
    const value = Math.round(minutes * 10) / 10;
    const subject = rule.column === undefined ? 'The last write' : `The newest ${rule.column}`;
    return {
      passed: minutes <= rule.maxMinutes,
      value,
      summary: `${subject} is ${value} minutes old, and may be ${rule.maxMinutes}.`,
    };
  }
  const value = rule.kind === 'sql' ? answer.rows.length : Number(first);
  if (rule.kind === 'rowCountDrift') return driftOf(value, known.baseline, rule.maxPercent);
  const count = `${answer.truncated ? 'More than ' : ''}${value === 0 && !answer.truncated ? 'No' : value}`;
  return {
    passed: value === 0 && !answer.truncated,
    value,
    summary: `${count} ${value === 1 ? 'row' : 'rows'} ${faultOf(rule)}.`,
  };
}

function driftOf(value: number, baseline: number | null, maxPercent: number): Verdict {
  if (baseline === null)
    return { passed: true, value, summary: `${value} rows, and no earlier count to compare with.` };
  const passed = Math.abs(value - baseline) * 100 <= maxPercent * baseline;
  return {
    passed,
    value,
    summary: `${value} rows after ${baseline}, which is ${passed ? 'within' : 'beyond'} ${maxPercent}%.`,
  };
}

function faultOf(rule: Exclude<CheckRule, { kind: 'freshness' | 'rowCountDrift' }>): string {
  switch (rule.kind) {
    case 'notNull':
      return `with a null in ${rule.column}`;
    case 'unique':
      return `with the ${rule.columns?.join(', ') ?? 'key'} of another`;
    case 'range':
      return `with ${rule.column} out of range`;
    case 'acceptedValues':
      return `with a value of ${rule.column} that is not accepted`;
    case 'sql':
      return 'found by the query';
  }
}
