import * as format from '@laketender/table-format';
import type { Check, Circumstances, Examination, Finding } from '@laketender/table-format';
import { DEFAULT_MEMORY_BYTES } from '../duckdb/memory.ts';
import { mixedKeys } from './mixed-keys.ts';
import type { RowReading } from './row-reading.ts';
import { rowsChanged } from './rows-changed.ts';
import { unsafeMerge } from './unsafe-merge.ts';

export interface DiagnosisOptions extends Circumstances {
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
  /** How many bytes of file slices a rule may merge to count rows or compare keys. */
  maxMergeBytes?: number | undefined;
  /** From an earlier diagnosis. */
  counted?: string[] | undefined;
  /** For a caller that runs the cheap checks itself. */
  withoutCheap?: boolean | undefined;
}

export interface Diagnosis {
  /** The worst first. */
  findings: Finding[];
  unchecked: Examination['unchecked'];
  /** The rewrites whose rows were found right. */
  counted: string[];
}

const DEFAULT_MERGE_BYTES = 2 ** 30;

/** Runs every rule of the doctor. It only reads. */
export async function diagnoseTable(location: string, options: DiagnosisOptions = {}): Promise<Diagnosis> {
  const reading = readingOf(options);
  const checks = checksOf(reading).filter(({ isCheap }) => !(isCheap && options.withoutCheap));
  const { symptoms, unchecked } = await format.examine(
    format.openStorage(location),
    checks,
    options,
    options.signal,
  );
  return { findings: format.findingsOf(symptoms), unchecked, counted: [...reading.counted].sort() };
}

export function readingOf({ memoryBytes, signal, maxMergeBytes, counted }: DiagnosisOptions): RowReading {
  return {
    memoryBytes: memoryBytes ?? DEFAULT_MEMORY_BYTES,
    signal,
    maxBytes: maxMergeBytes ?? DEFAULT_MERGE_BYTES,
    counted: new Set(counted),
  };
}

export function checksOf(reading: RowReading): Check[] {
  return [...format.FORMAT_CHECKS, rowsChanged(reading), unsafeMerge, mixedKeys(reading)];
}
