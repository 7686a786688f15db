import * as format from '@laketender/table-format';
import type { CleanPlan, HudiTable } from '@laketender/table-format';
import { executePlan } from '../cleaning/execute-plan.ts';
import { refuseUnverified } from '../cleaning/unverified.ts';
import { executionOn } from '../service/execution.ts';
import type { RunOptions } from '../service/options.ts';
import type { Outcome } from '../service/outcome.ts';
import { PLANNER_KEY } from '../service/planning.ts';

/**
 * Deletes file groups whose `replacecommit` is archived. It uses a clean, so the metadata table is updated
 * too.
 */
export async function deleteReplaced(
  location: string,
  groups: { partition: string; names: string[] }[],
  options: RunOptions,
): Promise<Outcome> {
  const execution = await executionOn(await format.openTable(location, options), options);
  const files = new Map<string, string[]>();
  for (const { partition, names } of groups)
    files.set(partition, [...(files.get(partition) ?? []), ...names]);
  const checkedPlanOn = async (
    table: HudiTable,
  ): Promise<{ plan: CleanPlan; toDelete: format.FileToDelete[] }> => {
    await refuseUnverified(table.storage);
    const [write] = table.timeline.pendingWrites;
    if (write) {
      throw new format.TableBusyError(
        `${table.storage.location}: the ${write.action} ${write.time} is pending, and may write to those groups. Pause the writers first.`,
      );
    }
    const plan = planOf(files, await format.boundaryOfLastClean(table));
    return { plan, toDelete: await format.checkedFilesOf(table, 'of replaced groups', plan) };
  };

  const { toDelete } = await checkedPlanOn(execution.table);
  const footprint = { files: toDelete.length, bytes: toDelete.reduce((sum, { size }) => sum + size, 0) };
  if (options.dryRun) return { status: 'dry-run', plans: [{ instant: null, ...footprint }], receipts: [] };
  const time = await execution.session.schedule(
    format.CLEAN,
    async (fresh) => (await checkedPlanOn(fresh)).plan,
  );
  const receipt = time !== null && (await executePlan(time, { oldestReadable: null }, execution));
  if (!receipt) return { status: 'nothing-to-do', plans: [], receipts: [] };
  return { status: 'done', plans: [{ instant: time, ...footprint }], receipts: [receipt] };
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
      [format.BOUNDARY_KEY]: boundary,
      [format.REVIVED_KEY]: 'true',
    },
  };
}
