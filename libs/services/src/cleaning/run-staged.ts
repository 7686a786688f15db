import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import type { Execution } from '../service/execution.ts';
import type { ReadHandle } from '../service/table-handle.ts';
import { refuseUnverified } from '../service/unverified.ts';
import { withLateWrites } from './late-writes.ts';
import type { CleaningSummary } from './receipt.ts';
import { retentionOf } from './settings.ts';
import { stageWork, type StagedWork } from './stage-work.ts';

/** Returns a function that reloads the table and stages the run on it. */
export function stagerOf(
  execution: Execution,
  { writer: { index } }: ReadHandle,
  options: SettingsOf<'cleaning'>,
): () => Promise<StagedWork> {
  const retention = options.pendingOnly ? null : retentionOf(options, execution.session.clock);
  const { batchFiles = SERVICE_DEFAULTS.batchFiles } = options;
  return async () => {
    const table = await reloadTable(execution.table);
    return stageWork(table, {
      retention: retention && (await withLateWrites(table, retention)),
      batchFiles,
      index,
    });
  };
}

/**
 * Schedules each plan that is not yet pending, and has `run` execute every plan. Returns false if the table
 * has changed so that the remaining plans must be staged again.
 */
export async function runStaged(
  { table, cleans }: StagedWork,
  execution: Execution,
  run: (time: string, summary: CleaningSummary) => Promise<void>,
): Promise<boolean> {
  const ours = new Set<string>();
  for (const clean of cleans) {
    // The table was listed without the lock, and is not listed again under it.
    const time =
      'time' in clean
        ? clean.time
        : await execution.session.schedule(CLEAN, async (fresh) => {
            await refuseUnverified(fresh.storage);
            return stillHolds(table, fresh, ours) ? clean.plan(fresh) : null;
          });
    if (time === null) return false;
    ours.add(time);
    await run(time, clean.summary);
  }
  return true;
}

/**
 * Whether the staged work is still valid. New writes only add files, but a savepoint, a rolled-back commit or
 * another process's clean changes which files can be deleted.
 */
function stillHolds(staged: HudiTable, fresh: HudiTable, ours: ReadonlySet<string>): boolean {
  const isKnown = ({ time, action, state }: Instant): boolean =>
    action === 'clean'
      ? state === 'completed' && (ours.has(time) || staged.timeline.instantAt(time, action) !== undefined)
      : !['savepoint', 'restore'].includes(action) ||
        staged.timeline.instantAt(time, action)?.state === state;
  return (
    fresh.timeline.instants.every(isKnown) &&
    staged.timeline.completedWrites.every(({ time }) => fresh.timeline.isCommitted(time))
  );
}
