import type { SortOrder } from '@laketender/engine/sort/sort-order';
import { readReplaceRequest } from '@laketender/table-format/instants/replace-request';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { LAYOUT_KEY } from './plan.ts';

/**
 * Adds to `order` the clusterings on the active timeline that Laketender planned with the same sort order, so
 * that files which Spark sorted are not sorted again.
 */
export async function withEarlierSorts(table: HudiTable, order: SortOrder): Promise<SortOrder> {
  const sortedAt = new Set<string>();
  const columns = order.columns.map(({ path }) => path.join('.')).join(',');
  for (const instant of columns === '' ? [] : table.timeline.completedWrites) {
    const plan = (await readReplaceRequest(table, instant))?.clustering;
    if (plan?.sortBy.join(',') === columns && plan.extraMetadata[LAYOUT_KEY] === order.layout)
      sortedAt.add(instant.time);
  }
  return { ...order, sortedAt };
}
