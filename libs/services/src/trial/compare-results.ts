import { sumOfRows, type RowSummary } from '@laketender/engine/base-file/checksum';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { totalOf, totalsOfSlice, type FileTotals } from '@laketender/engine/run/file-totals';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Execution } from '../service/execution.ts';
import { differencesOf, hashRows } from '../spark/verification/hashed-rows.ts';
import { partsOf } from '../spark/verification/verify-rewrite.ts';
import type { TrialComparison, TrialDifference } from './report.ts';

export interface Comparison extends Pick<TrialComparison, 'differingKeys' | 'examples'> {
  native: RowSummary & FileTotals;
  spark: RowSummary & FileTotals;
}

const EXAMPLES = 10;
const KINDS = { left: 'only-native', right: 'only-spark' } as const;

/** Compares the rows that two copies hold once each has run the plan. */
export async function compareResults(
  shape: TableShape,
  service: TrialComparison['service'],
  copies: { native: string; spark: string },
  resources: Pick<Execution, 'memoryBytes' | 'signal'>,
): Promise<Comparison> {
  const native = await resultIn(copies.native);
  const spark = await resultIn(copies.spark);
  const parts = partsOf({ service, inputs: native.slices }, spark.slices);
  const found = await onDuckDbPool(parts, resources, async (db, { partition, inputs, outputs }) => {
    const left = await hashRows(db, { ...shape, table: native.table }, inputs, { baseOnly: true });
    const right = await hashRows(db, { ...shape, table: spark.table }, outputs, { baseOnly: true });
    const { count, examples } = await differencesOf(db, left, right);
    const named = examples.map(({ key, side }): TrialDifference => ({
      partition,
      key,
      kind: side ? KINDS[side] : 'values',
    }));
    return { left, right, count, examples: named };
  });
  return {
    native: { ...sumOfRows(found.map(({ left }) => left)), ...totalOf(native.slices.map(totalsOfSlice)) },
    spark: { ...sumOfRows(found.map(({ right }) => right)), ...totalOf(spark.slices.map(totalsOfSlice)) },
    differingKeys: found.reduce((sum, { count }) => sum + count, 0),
    examples: found.flatMap(({ examples }) => examples).slice(0, EXAMPLES),
  };
}

async function resultIn(folder: string): Promise<{ table: HudiTable; slices: FileSlice[] }> {
  const table = await openTable(folder);
  return { table, slices: await latestSlices(table) };
}
