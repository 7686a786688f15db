import { availableParallelism } from 'node:os';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { onDuckDbPool } from '../duckdb/pool.ts';
import { totalsOfSlice } from '../run/file-totals.ts';
import { compactSlices, type CompactionUnit } from './compact-slices.ts';
import type { CompactedSlice } from './compacted-slice.ts';
import { deserializeFile, serializeFile, type SerialFile } from './serial-file.ts';
import type { RewriteSite } from './site.ts';

/** A smaller slice has too few row groups to keep a second thread busy. */
const WORTH_SHARING_BYTES = 128 * 1024 * 1024;
const SMALL_BYTES = 1024 * 1024;
const MAX_SLICES_PER_UNIT = 32;

/** What some of a plan's units have made. */
export interface CompactionResult {
  slices: CompactedSlice<SerialFile>[];
}

/**
 * Splits a plan's slices into units. The largest come first, so that no DuckDB session is left with a long unit
 * at the end. The files are named here, since their names must differ across all units.
 */
export function compactionUnitsOf(
  slices: FileSlice[],
  attempt: Pick<Attempt, 'newBaseFileName'>,
  settings: Pick<CompactionUnit, 'usualCodec' | 'writesChangeData'>,
  processes = 1,
): CompactionUnit[] {
  const largestFirst = slices.toSorted((a, b) => totalsOfSlice(b).bytes - totalsOfSlice(a).bytes);
  const small = largestFirst.filter((slice) => totalsOfSlice(slice).bytes <= SMALL_BYTES);
  const size = Math.min(MAX_SLICES_PER_UNIT, Math.ceil(small.length / (processes * availableParallelism())));
  const portions = largestFirst.slice(0, slices.length - small.length).map((slice) => [slice]);
  while (small.length > 0) portions.push(small.splice(0, size));
  return portions.map((portion) => ({
    ...settings,
    slices: portion,
    fileNames: portion.map(({ fileId }) => attempt.newBaseFileName(fileId)),
  }));
}

/** Writes, verifies and publishes the units' files, on one pool of DuckDB sessions. It commits nothing. */
export async function runCompactionUnits(
  site: RewriteSite,
  units: CompactionUnit[],
  onVerified: (slice: CompactedSlice) => void = () => {},
): Promise<CompactionResult> {
  const sharesItems = units.some(({ slices }) =>
    slices.some((slice) => totalsOfSlice(slice).bytes >= WORTH_SHARING_BYTES),
  );
  const compacted = await onDuckDbPool(units, { ...site, sharesItems }, (db, unit) =>
    compactSlices(db, site, unit, onVerified),
  );
  return { slices: compacted.flat().map((slice) => withFiles(slice, serializeFile)) };
}

/** Joins the results of a plan's units, for its commit. */
export function compactedSlicesOf(results: CompactionResult[]): CompactedSlice[] {
  return results.flatMap(({ slices }) => slices.map((slice) => withFiles(slice, deserializeFile)));
}

function withFiles<From, To>(
  { file, changeFile, ...rest }: CompactedSlice<From>,
  convert: (file: From) => To,
): CompactedSlice<To> {
  return { ...rest, file: convert(file), ...(changeFile && { changeFile: convert(changeFile) }) };
}
