import { mapConcurrent } from '@laketender/common/concurrency';
import { RefusedError } from '@laketender/common/errors';
import { changeSchemaOf } from '@laketender/engine/change-data/change-schema';
import { prepareSlice, SLICE_CONCURRENCY } from '@laketender/engine/merge/prepare-slice';
import { shapeOf } from '@laketender/engine/merge/table-shape';
import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import type { CompactionSettings } from '@laketender/engine/run/options';
import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { DeclaredWriters, writerProfileOf } from '@laketender/table-format/writers/writer-signs';
import { checkPartitionsExist } from '../service/selection.ts';
import { needsChangeData } from './change-data.ts';
import { backlogOf, checkSafeToPlan, slicesOfPlan, type PendingPlan } from './plan.ts';
import { chooseSlices } from './strategy.ts';

export interface WorkRequest extends CompactionSettings, DeclaredWriters {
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

/**
 * Works out what a compaction would do now, and makes every refusal that is possible in advance. It writes
 * nothing.
 */
export async function stageWork(table: HudiTable, request: WorkRequest): Promise<StagedWork> {
  const groups = await listFileGroups(table);
  if (request.index !== undefined) await checkDeclaredIndex(table, request.index, groups);
  checkPartitionsExist(table, groups, request.partitions);
  if (table.config.type !== 'MERGE_ON_READ') return noWork();
  const latest = groups.map(latestSliceOf).filter((slice) => slice !== null);
  const shape = await shapeOf(table, latest);
  if (!shape) return noWork();
  shape.committed.assertNoGroupLost(latest);

  const work = await chooseWork(table, groups, request);

  // A slice without logs is checked too: its logs may have been lost.
  await mapConcurrent(SLICE_CONCURRENCY, latest, (slice): Promise<unknown> =>
    slice.logFiles.length > 0 ? prepareSlice(shape, slice) : shape.committed.blocksOf(slice),
  );
  // An unknown logging mode for change data is refused here, before anything is written.
  if (await needsChangeData(table, () => writerProfileOf(table, request))) changeSchemaOf(shape);
  return work;
}

/** Chooses the pending plans and the backlog to compact. Both engines use it. */
export async function chooseWork(
  table: HudiTable,
  groups: FileGroup[],
  request: Omit<WorkRequest, 'memoryBytes'>,
  isFit: (slice: FileSlice) => boolean = () => true,
): Promise<StagedWork> {
  const work = noWork();
  for (const instant of table.timeline.pendingCompactions)
    work.pending.push(await slicesOfPlan(table, instant));
  if (!request.pendingOnly)
    work.backlog = chooseSlices((await backlogOf(table, groups, true)).filter(isFit), request);
  if (work.backlog.length > 0) {
    try {
      await checkSafeToPlan(table, () => writerProfileOf(table, request));
    } catch (error) {
      if (!(error instanceof RefusedError) || work.pending.length === 0) throw error;
      Object.assign(work, { backlog: [], deferred: error.message });
    }
  }

  return work;
}

function noWork(): StagedWork {
  return { pending: [], backlog: [], deferred: undefined };
}
