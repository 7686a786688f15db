import { readReplaceRequest, type HudiTable } from '@laketender/table-format';
import { LAYOUT_KEY } from './plan.ts';
import type { SortOrder } from './sort-order.ts';

/** Adds our plans in this order that are on the active timeline, so that what Spark sorted is not sorted again. */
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
