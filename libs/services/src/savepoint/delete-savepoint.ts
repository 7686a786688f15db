import { LaketenderError, RefusedError } from '@laketender/common/errors';
import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { startMeter } from '@laketender/engine/run/cost';
import { readSavepoint, savepointInstantsOf } from '@laketender/table-format/instants/savepoint-metadata';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { executionOn } from '../service/execution.ts';
import type { RunOptions } from '../service/run-options.ts';
import { openTableOf, type TableHandle } from '../service/table-handle.ts';
import { summaryOf } from './list-savepoints.ts';
import { doneWith } from './outcome.ts';
import type { SavepointOutcome, SavepointSummary } from './receipt.ts';

/** Removes a savepoint from the timeline. Its files stay until the next clean. */
export async function runSavepointDeletion(
  handle: TableHandle,
  options: RunOptions & SettingsOf<'savepoint-deletion'>,
): Promise<SavepointOutcome> {
  const cost = startMeter();
  const table = await openTableOf(handle);
  const { session } = await executionOn(table, handle, options);
  const summary = await describe(table, savepointAt(table, options.instant));
  if (options.dryRun) return { status: 'dry-run', plans: [summary], receipts: [] };

  await session.exclusively('the savepoint', async (hold) => {
    const instant = savepointAt(hold.table, options.instant);
    options.signal?.throwIfAborted();
    // The completed file is deleted last, so that a crash leaves a whole savepoint or none.
    for (const state of ['requested', 'inflight', 'completed'] as const) {
      await hold.verify();
      if (instant.files[state]) await hold.storage.delete(hold.table.timeline.pathOf(instant, state));
    }
    if ((await reloadTable(table)).timeline.instantAt(instant.time, 'savepoint')) {
      throw new LaketenderError(
        `${table.storage.location}: the savepoint ${instant.time} is still on the timeline. Delete it again.`,
      );
    }
  });
  return doneWith('deleted', summary, cost());
}

function savepointAt(table: HudiTable, time: string): Instant {
  const instant = table.timeline.instantAt(time, 'savepoint');
  if (instant) return instant;
  const times = savepointInstantsOf(table).map((each) => each.time);
  throw new RefusedError(
    `${table.storage.location} has no savepoint ${JSON.stringify(time)}. It has ${times.join(', ') || 'none'}.`,
  );
}

/** A savepoint that Hudi left unfinished keeps nothing, and can be deleted too. */
async function describe(table: HudiTable, instant: Instant): Promise<SavepointSummary> {
  if (instant.state === 'completed') return summaryOf(table, await readSavepoint(table, instant));
  const createdMs = (await table.storage.stat(table.timeline.pathOf(instant)))?.modifiedMs ?? 0;
  return summaryOf(table, { time: instant.time, createdBy: '', createdMs, comment: '', files: new Map() });
}
