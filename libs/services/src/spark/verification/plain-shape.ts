import { shapeOf, type TableShape } from '@laketender/engine/merge/table-shape';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';

/**
 * Returns a table's shape as if the last write to a key always won. For a table that only the writers' own
 * code can merge, this is enough to read the columns, and to tell which rows no log touches.
 */
export function plainShapeOf(table: HudiTable, slices: FileSlice[]): Promise<TableShape | null> {
  const properties = new Map(
    [...table.config.properties].filter(([key]) => !/payload|merge|partial/.test(key)),
  );
  properties.set('hoodie.record.merge.mode', 'COMMIT_TIME_ORDERING');
  if (!table.config.features.merge.replacesBuiltInPayloads)
    properties.set(
      'hoodie.compaction.payload.class',
      'org.apache.hudi.common.model.OverwriteWithLatestAvroPayload',
    );
  return shapeOf({ ...table, config: { ...table.config, properties, orderingFields: [] } }, slices);
}
