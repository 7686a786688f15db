import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import type { ReadHandle } from '../service/table-handle.ts';
import type { DiagnosticInput } from './diagnostic-context.ts';
import { FORMAT_CHECKS } from './format-checks.ts';
import type { RowBudget } from './row-budget.ts';
import { duplicateKeys } from './rules/duplicate-keys.ts';
import { mixedKeys } from './rules/mixed-keys.ts';
import { rowsChanged } from './rules/rows-changed.ts';
import { unsafeMerge } from './rules/unsafe-merge.ts';
import { findingsOf, runChecks, type CheckResults, type Finding } from './run-checks.ts';
import type { Check } from './violation.ts';

export interface DiagnosisOptions extends Omit<DiagnosticInput, 'writer' | 'timezone'> {
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** How many bytes of file slices a rule may merge to count rows or compare keys. */
  maxMergeBytes?: number | undefined;
  /** `counted` and `unique` come from an earlier diagnosis, whose work is then not repeated. */
  counted?: string[] | undefined;
  unique?: string[] | undefined;
  /** Skips the quick checks, for a caller that runs them itself. */
  skipsQuickChecks?: boolean | undefined;
}

export interface Diagnosis {
  /** The most severe first. */
  findings: Finding[];
  unchecked: CheckResults['unchecked'];
  /** The instant times of the rewrites whose row counts were found correct. */
  counted: string[];
  /** Fingerprints of the file slices among which no key was found twice. */
  unique: string[];
}

const DEFAULT_MERGE_BYTES = 2 ** 30;

/** Runs every rule of the doctor. It only reads. */
export async function runDiagnosis(
  { storage, writer }: ReadHandle,
  options: DiagnosisOptions = {},
): Promise<Diagnosis> {
  const budget = rowBudgetOf(options);
  const checks = checksOf(budget).filter(({ isQuick }) => !(isQuick && options.skipsQuickChecks));
  const input = { ...options, writer, timezone: writer.timezone };
  const { violations, unchecked } = await runChecks(storage, checks, input, options.signal);
  if (budget.partitionsLeft > 0 && violations.every(({ check }) => check.rule !== 'duplicate-keys')) {
    const reason = `The keys of ${budget.partitionsLeft} more partitions did not fit into this run's budget. A later full check goes on with them, and --max-merge raises the budget.`;
    unchecked.push({ rule: 'duplicate-keys', reason });
  }
  return {
    findings: findingsOf(violations),
    unchecked,
    counted: [...budget.counted].sort(),
    unique: [...budget.unique].sort(),
  };
}

export function rowBudgetOf({
  memoryBytes,
  signal,
  maxMergeBytes,
  counted,
  unique,
}: DiagnosisOptions): RowBudget {
  return {
    memoryBytes: memoryBytes ?? DEFAULT_MEMORY_BYTES,
    signal,
    maxBytes: maxMergeBytes ?? DEFAULT_MERGE_BYTES,
    counted: new Set(counted),
    unique: new Set(unique),
    partitionsLeft: 0,
  };
}

export function checksOf(budget: RowBudget): Check[] {
  return [...FORMAT_CHECKS, rowsChanged(budget), unsafeMerge, mixedKeys(budget), duplicateKeys(budget)];
}
