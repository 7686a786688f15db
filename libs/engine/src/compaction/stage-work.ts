import * as format from '@laketender/table-format';
import type { FileSlice, HudiTable } from '@laketender/table-format';
import { columnName } from '../duckdb/sql.ts';
import { onWorkbenches } from '../duckdb/workshop.ts';
import { describeSlice, mergeSlice } from '../merge/merge-slice.ts';
import { prepareSlice, type PreparedSlice } from '../merge/prepare-slice.ts';
import { shapeOf, type TableShape } from '../merge/table-shape.ts';
import { checkDeclaredIndex } from './declared-index.ts';
import { backlogOf, checkGapBetweenWrites, slicesOfPlan, type PendingPlan } from './plan.ts';

export interface WorkRequest {
  index?: string | undefined;
  /** Run the plans that are pending, and make none. */
  pendingOnly?: boolean | undefined;
  memoryBytes: number;
  signal?: AbortSignal | undefined;
}

export interface StagedWork {
  pending: PendingPlan[];
  backlog: FileSlice[];
  /** Why the backlog cannot be planned now, though the pending plans can run. */
  deferred: string | undefined;
}

/** What a compaction would do now. Whatever we can refuse in advance is refused here, and nothing is written. */
export async function stageWork(table: HudiTable, request: WorkRequest): Promise<StagedWork> {
  const groups = await format.listFileGroups(table);
  if (request.index !== undefined) await checkDeclaredIndex(table, request.index, groups);
  const work: StagedWork = { pending: [], backlog: [], deferred: undefined };
  if (table.config.type !== 'MERGE_ON_READ') return work;
  const latest = groups.map(format.latestSliceOf).filter((slice) => slice !== null);
  const shape = await shapeOf(table, latest);
  if (!shape) return work;
  shape.committed.assertNoGroupLost(latest);

  for (const instant of table.timeline.pendingCompactions)
    work.pending.push(await slicesOfPlan(table, instant));
  if (!request.pendingOnly) work.backlog = await backlogOf(table, groups, true);
  if (work.backlog.length > 0) {
    try {
      await checkGapBetweenWrites(table);
    } catch (error) {
      if (!(error instanceof format.RefusedError) || work.pending.length === 0) throw error;
      Object.assign(work, { backlog: [], deferred: error.message });
    }
  }

  // A slice without logs is looked at too: its logs may have been lost.
  const prepared: PreparedSlice[] = [];
  for (const slice of latest) {
    if (slice.logFiles.length > 0) prepared.push(await prepareSlice(shape, slice));
    else await shape.committed.blocksOf(slice);
  }
  await refuseDisputedDeletes(shape, prepared, request);
  return work;
}

/**
 * On table version 8, Flink takes a row whose `_hoodie_operation` is `D` for a delete, and Spark for a row.
 * No base file can be right for both.
 */
async function refuseDisputedDeletes(
  shape: TableShape,
  slices: PreparedSlice[],
  request: WorkRequest,
): Promise<void> {
  const position = shape.schema.fields.findIndex(({ name }) => name === format.OPERATION_FIELD);
  if (shape.table.config.version !== 8 || position < 0) return;
  await onWorkbenches(slices, request, async (bench, prepared) => {
    const file = describeSlice(shape, prepared.slice);
    const { rows } = await mergeSlice(bench, shape, prepared);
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
