import { availableParallelism } from 'node:os';
import { sumOfRows } from '@laketender/engine/base-file/checksum';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { codecOfNewest } from '@laketender/engine/merge/base-footers';
import { shapeOfPlan } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { attemptPlan, type Execution } from '../service/execution.ts';
import { needsChangeData } from './change-data.ts';
import { commitCompaction } from './commit-compaction.ts';
import { compactSlices, type CompactedSlice } from './compact-slices.ts';
import { slicesOfPlan } from './plan.ts';
import type { CompactionReceipt } from './receipt.ts';

/** A smaller slice has too few row groups to keep a second thread busy. */
const WORTH_SHARING_BYTES = 128 * 1024 * 1024;
const SMALL_BYTES = 1024 * 1024;
const MAX_SLICES_PER_PORTION = 32;

/** Runs and commits a pending plan. Returns null if another process has completed or withdrawn the plan. */
export function executePlan(time: string, execution: Execution): Promise<CompactionReceipt | null> {
  return attemptPlan(execution, COMPACTION, time, async (attempt, table, instant) => {
    const { plannedBy, compacted } = await compactAndCommit(attempt, instant, { ...execution, table });
    const fileGroups = compacted.map(({ receipt }) => receipt);
    return {
      service: 'compaction' as const,
      plannedBy,
      verified: true,
      ...sumOfRows(fileGroups),
      before: totalOf(fileGroups.map(({ before }) => before)),
      after: totalOf(fileGroups.map(({ after }) => after)),
      fileGroups,
    };
  });
}

async function compactAndCommit(
  attempt: Attempt,
  instant: Instant,
  execution: Execution,
): Promise<{ plannedBy: CompactionReceipt['plannedBy']; compacted: CompactedSlice[] }> {
  const { instantTime } = attempt;
  const { table } = execution;
  const { plannedBy, slices } = await slicesOfPlan(table, instant);
  const shape = await shapeOfPlan(table, slices);
  const usualCodec = await codecOfNewest(table.storage, slices);
  const writesChangeData = await needsChangeData(table, execution.writerProfile);

  execution.onProgress(
    `Compacting ${slices.length} file ${slices.length === 1 ? 'group' : 'groups'} as ${instantTime}`,
  );
  let done = 0;
  const onVerified = ({ stat, receipt }: CompactedSlice): void =>
    execution.onProgress(`Verified ${++done} of ${slices.length}: ${stat.path}, ${receipt.rows} rows`);
  const sharesItems = slices.some((slice) => totalsOfSlice(slice).bytes >= WORTH_SHARING_BYTES);
  const portions = await onDuckDbPool(portionsOf(slices), { ...execution, sharesItems }, (db, portion) =>
    compactSlices(db, portion, { shape, attempt, usualCodec, writesChangeData, onVerified }),
  );
  const compacted = portions.flat();

  await commitCompaction(execution, attempt, shape, compacted);
  return { plannedBy, compacted };
}

/**
 * Splits the slices into portions that a DuckDB session takes one at a time: one slice, or several small
 * ones. The largest come first, so that no session is left with a long portion at the end.
 */
function portionsOf(slices: FileSlice[]): FileSlice[][] {
  const largestFirst = slices.toSorted((a, b) => totalsOfSlice(b).bytes - totalsOfSlice(a).bytes);
  const small = largestFirst.filter((slice) => totalsOfSlice(slice).bytes <= SMALL_BYTES);
  const size = Math.min(MAX_SLICES_PER_PORTION, Math.ceil(small.length / availableParallelism()));
  const portions = largestFirst.slice(0, slices.length - small.length).map((slice) => [slice]);
  while (small.length > 0) portions.push(small.splice(0, size));
  return portions;
}
