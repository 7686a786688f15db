import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { openStorage } from '@laketender/storage/open-storage';
import type { Circumstances } from './diagnostic-context.ts';
import { duplicateKeys } from './duplicate-keys/check.ts';
import { examine, findingsOf, type Examination, type Finding } from './examine.ts';
import { FORMAT_CHECKS } from './format-checks.ts';
import { mixedKeys } from './mixed-keys.ts';
import type { RowReading } from './row-reading.ts';
import { rowsChanged } from './rows-changed.ts';
import { unsafeMerge } from './unsafe-merge.ts';
import type { Check } from './violation.ts';

export interface DiagnosisOptions extends Circumstances {
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** How many bytes of file slices a rule may merge to count rows or compare keys. */
  maxMergeBytes?: number | undefined;
  /** `counted` and `unique` come from an earlier diagnosis, whose work is then not repeated. */
  counted?: string[] | undefined;
  unique?: string[] | undefined;
  /** Skips the quick checks, for a caller that runs them itself. */
  withoutCheap?: boolean | undefined;
}

export interface Diagnosis {
  /** The most severe first. */
  findings: Finding[];
  unchecked: Examination['unchecked'];
  /** The instant times of the rewrites whose row counts were found correct. */
  counted: string[];
  /** Fingerprints of the file slices among which no key was found twice. */
  unique: string[];
}

const DEFAULT_MERGE_BYTES = 2 ** 30;

/** Runs every rule of the doctor. It only reads. */
export async function diagnoseTable(location: string, options: DiagnosisOptions = {}): Promise<Diagnosis> {
  const reading = readingOf(options);
  const checks = checksOf(reading).filter(({ isCheap }) => !(isCheap && options.withoutCheap));
  const { violations, unchecked } = await examine(openStorage(location), checks, options, options.signal);
  if (reading.partitionsLeft > 0 && violations.every(({ check }) => check.rule !== 'duplicate-keys')) {
    const reason = `The keys of ${reading.partitionsLeft} more partitions did not fit into this run's budget. A later full check goes on with them, and --max-merge raises the budget.`;
    unchecked.push({ rule: 'duplicate-keys', reason });
  }
  return {
    findings: findingsOf(violations),
    unchecked,
    counted: [...reading.counted].sort(),
    unique: [...reading.unique].sort(),
  };
}

export function readingOf({
  memoryBytes,
  signal,
  maxMergeBytes,
  counted,
  unique,
}: DiagnosisOptions): RowReading {
  return {
    memoryBytes: memoryBytes ?? DEFAULT_MEMORY_BYTES,
    signal,
    maxBytes: maxMergeBytes ?? DEFAULT_MERGE_BYTES,
    counted: new Set(counted),
    unique: new Set(unique),
    partitionsLeft: 0,
  };
}

export function checksOf(reading: RowReading): Check[] {
  return [...FORMAT_CHECKS, rowsChanged(reading), unsafeMerge, mixedKeys(reading), duplicateKeys(reading)];
}
