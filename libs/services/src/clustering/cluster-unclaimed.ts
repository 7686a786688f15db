import { errorCodeOf } from '@laketender/common/errors';
import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { assertNoConflict, ConflictError } from '@laketender/engine/run/other-writes';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import {
  placeholderFor,
  replacePlaceholder,
} from '@laketender/table-format/transaction/clustering-placeholder';
import type { Execution } from '../service/execution.ts';
import { assertSameSchemaOnRead } from '../service/planning.ts';
import { attemptReplacement, besideWriters, type Replaced } from '../service/replacement.ts';
import { orderOfPlan, reachesAny } from './pending-plan.ts';
import type { Planner } from './plan.ts';
import type { ClusteringReceipt } from './receipt.ts';
import { rewriteGroups } from './rewrite-groups.ts';

/**
 * Clusters these partitions under a placeholder, an instant whose plan names no file group. Writers are not
 * held up, and the clustering is dropped if a write touches its inputs.
 */
export async function clusterUnclaimed(
  execution: Execution,
  planner: Planner,
  partitions: string[],
  writers: WriterProfile,
): Promise<Replaced<ClusteringReceipt>> {
  const placeholder = placeholderFor(planner.planFor([]), partitions);
  return attemptReplacement(execution, CLUSTERING, placeholder, async (claimed) => {
    const { attempt, table } = claimed;
    const time = attempt.instantTime;
    // Choose again, now that the placeholder keeps later writes from being archived before they are checked.
    const { groups } = await planner.choose(table, await listFileGroups(table, partitions));
    if (groups.length === 0) {
      throw new ConflictError(`${table.storage.location}: writes have reached the file groups of ${time}.`);
    }
    const plan = planner.planFor(groups);
    const reaches = reachesAny(groups.flatMap(({ slices }) => slices));
    const assertUntouched = async (now: HudiTable): Promise<void> => {
      await assertNoConflict(now, table, time, reaches);
      await assertSameSchemaOnRead(now, table, time);
    };

    const { result, receipt } = await rewriteGroups(claimed, groups, orderOfPlan(plan, {})).catch(
      async (error: unknown) => {
        // An input that a write has superseded can be cleaned while we read it.
        if (errorCodeOf(error) === 'ENOENT') await assertUntouched(await reloadTable(table));
        throw error;
      },
    );
    await attempt.commit(
      {
        ...result,
        prepare: (hold) => assertUntouched(hold.table),
        afterCommit: (hold) => replacePlaceholder(hold, time, plan),
      },
      besideWriters(
        time,
        { read: table, reaches, partitions: groups.map((each) => each.partition) },
        writers,
      ),
    );
    return { ...receipt, plannedBy: 'laketender' };
  });
}
