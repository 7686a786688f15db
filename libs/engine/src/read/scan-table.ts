import {
  isMetaField,
  latestSlices,
  type Field,
  type FileSlice,
  type HudiTable,
} from '@laketender/table-format';
import { columnName } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice, type PreparedSlice } from '../merge/prepare-slice.ts';
import { shapeOf } from '../merge/table-shape.ts';
import { shownColumnsOf } from './partition-columns.ts';

export interface TableScan {
  /** The columns that Hudi shows. */
  fields: Field[];
  /** For each file slice, a query for its rows with those columns by position. It holds until the next is asked for. */
  slices(bench: Workbench): AsyncGenerator<{ rows: string; task: string }>;
}

/** Plans a snapshot or read-optimized query. Whatever we refuse is refused here, before a row is given out. */
export async function scanTable(table: HudiTable, readOptimized: boolean): Promise<TableScan> {
  const slices = await latestSlices(table);
  const shape = await shapeOf(table, slices);
  if (!shape) return { fields: [], slices: async function* () {} };
  shape.committed.assertNoGroupLost(slices);
  // Each slice is prepared twice, since keeping them all would take memory for every log block of the table.
  const prepare = (slice: FileSlice): Promise<PreparedSlice> =>
    prepareSlice(shape, slice, { baseOnly: readOptimized });
  for (const slice of slices) await prepare(slice);

  const columns = shownColumnsOf(shape).filter(
    ({ field }) => table.config.hasMetaFields || !isMetaField(field.name),
  );
  return {
    fields: columns.map(({ field }) => field),
    async *slices(bench) {
      for (const slice of slices) {
        const { rows } = await mergeSlice(bench, shape, await prepare(slice));
        const shown = columns.map((column, i) => `${column.valueIn(slice.partition)} AS ${columnName(i)}`);
        yield {
          rows: `SELECT ${shown.join(', ')} FROM (${rows})`,
          task: `read ${describeSlice(shape, slice)}`,
        };
        await bench.clear();
      }
    },
  };
}
