import { TableBusyError } from '@laketender/common/errors';
import { boundaryOfLastClean } from '@laketender/table-format/file-system-view/cleaned-slices';
import { BOUNDARY_KEY } from '@laketender/table-format/instants/clean-metadata';
import type { CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import { checkedFilesOf, REVIVED_KEY, type FileToDelete } from '../cleaning/check-plan.ts';
import { runCleanPlan } from '../cleaning/driver.ts';
import { NATIVE_CLEANING } from '../cleaning/native.ts';
import { openNativeExecutor } from '../service/native-executor.ts';
import type { Outcome } from '../service/outcome.ts';
import type { RunOptions } from '../service/run-options.ts';
import type { TableHandle } from '../service/table-handle.ts';
import { refuseUnverified } from '../service/unverified.ts';

/**
 * Deletes file groups whose `replacecommit` is archived. It uses a clean, so the metadata table is updated
 * too.
 */
export async function deleteReplaced(
  handle: TableHandle,
  groups: { partition: string; names: string[] }[],
  options: RunOptions,
): Promise<Outcome> {
  const executor = await openNativeExecutor(handle, 'cleaning', options);
  const execution = await executor.execution();
  const files = new Map<string, string[]>();
  for (const { partition, names } of groups)
    files.set(partition, [...(files.get(partition) ?? []), ...names]);
  const checkedPlanOn = async (table: HudiTable): Promise<{ plan: CleanPlan; toDelete: FileToDelete[] }> => {
    await refuseUnverified(table.storage);
    const [write] = table.timeline.pendingWrites;
    if (write) {
      throw new TableBusyError(
        `${table.storage.location}: the ${write.action} ${write.time} is pending, and may write to those groups. Pause the writers first.`,
      );
    }
    const plan = planOf(files, await boundaryOfLastClean(table));
    return { plan, toDelete: await checkedFilesOf(table, 'of replaced groups', plan) };
  };

  const { toDelete } = await checkedPlanOn(execution.table);
  const totals = { files: toDelete.length, bytes: toDelete.reduce((sum, { size }) => sum + size, 0) };
  if (options.dryRun) return { status: 'dry-run', plans: [{ instant: null, ...totals }], receipts: [] };
  const time = await execution.session.schedule(CLEAN, async (fresh) => (await checkedPlanOn(fresh)).plan);
  const receipts =
    time === null ? [] : await runCleanPlan(executor, NATIVE_CLEANING, time, { oldestReadable: null });
  if (receipts.length === 0) return { status: 'nothing-to-do', plans: [], receipts: [] };
  return { status: 'done', plans: [{ instant: time, ...totals }], receipts };
}

/** The plan repeats the last clean's boundary, since Hudi reads the boundary from the newest clean alone. */
function planOf(files: CleanPlan['files'], boundary: string): CleanPlan {
  return {
    policy: 'KEEP_LATEST_COMMITS',
    earliestToRetain: boundary === '' ? null : { time: boundary, action: 'commit' },
    lastCompletedWrite: '',
    files,
    droppedPartitions: [],
    extraMetadata: {
      [PLANNER_KEY]: 'laketender',
      [BOUNDARY_KEY]: boundary,
      [REVIVED_KEY]: 'true',
    },
  };
}
