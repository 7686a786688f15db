import * as format from '@laketender/table-format';
import type { FileSlice, HudiTable } from '@laketender/table-format';
import { columnName } from '../duckdb/sql.ts';
import { onWorkbenches } from '../duckdb/workshop.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';

/** From Hudi 1.0 on, Flink's changelog reader needs the change data files that Hudi's compactor writes. */
export async function refuseFlinkChangelog(table: HudiTable): Promise<void> {
  const { config, storage } = table;
  if (config.version < 8 || config.properties.get('hoodie.table.cdc.enabled') !== 'true') return;
  if ((await format.writerProfileOf(table)).engine !== 'flink') return;
  throw new format.RefusedError(
    `${storage.location}: Flink writes this table with change data capture (hoodie.table.cdc.enabled), and reads ` +
      'the changes from files that our compaction does not write. Compact this table with Flink.',
  );
}

/**
 * On table version 8, Flink takes a row whose `_hoodie_operation` is `D` for a delete, and Spark for a row.
 * No base file can be right for both.
 */
export async function refuseDisputedDeletes(
  shape: TableShape,
  slices: FileSlice[],
  request: { memoryBytes: number; signal?: AbortSignal | undefined },
): Promise<void> {
  const position = shape.schema.fields.findIndex(({ name }) => name === format.OPERATION_FIELD);
  if (shape.table.config.version !== 8 || position < 0) return;
  await onWorkbenches(slices, request, async (bench, slice) => {
    const file = describeSlice(shape, slice);
    const { rows } = await mergeSlice(bench, shape, await prepareSlice(shape, slice));
    const found = await bench.run(
      `read ${file}`,
      `SELECT 1 FROM (${rows}) WHERE ${columnName(position)} = 'D' LIMIT 1`,
    );
    if (found.length === 0) return;
    throw new format.RefusedError(
      `${file}: rows of this file slice have the _hoodie_operation D. On table version 8, Flink deletes such rows ` +
        'and Spark keeps them, so compact this table with the engine that writes it.',
    );
  });
}
