import { writeBaseFiles } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName } from '../duckdb/sql.ts';
import { Change } from '../merge/change.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import type { SortOrder } from '../sort/sort-order.ts';
import { sorted } from '../sort/sort-rows.ts';
import type { ClusteredRows } from './clustered-rows.ts';
import { cut, gatherRows } from './gather-rows.ts';

/** Clusters by having DuckDB decode and sort whole rows, which works for any input. */
export async function clusterValues(
  db: DuckDbSession,
  shape: TableShape,
  { slices, order, task }: { slices: PreparedSlice[]; order: SortOrder; task: string },
): Promise<ClusteredRows> {
  const { rows, count, touchedRows } = await gatherRows(db, shape, slices);
  return {
    count,
    touchedRows,
    query: rows,
    async *write(targets, codec) {
      const kept = [...shape.schema.fields.map((_, i) => columnName(i)), 'row_hash'];
      const parts = await cut(db, task, await sorted(db, rows, kept, order), targets.length);
      const form = {
        schema: shape.fileSchema,
        hasKeys: shape.table.config.hasMetaFields,
        isHashed: true,
        sortedRows: order.columns.length > 0 ? count / parts.length : undefined,
      };
      for (const [i, part] of parts.entries()) {
        const output = {
          ...targets[i]!,
          codec,
          rows: `SELECT *, ${Change.inserted} AS change FROM (${part})`,
        };
        yield* await writeBaseFiles(db, [output], form, task);
      }
    },
  };
}
