import * as format from '@laketender/table-format';
import type { HudiTable, Instant } from '@laketender/table-format';
import { executionOn } from '../service/execution.ts';
import type { RunOptions } from '../service/options.ts';
import { startMeter } from '../service/outcome.ts';
import { summaryOf } from './list-savepoints.ts';
import { doneWith } from './outcome.ts';
import type { SavepointOutcome, SavepointSummary } from './receipt.ts';

/** Removes a savepoint from the timeline. Its files stay until the next clean. */
export async function deleteSavepoint(
  location: string,
  options: RunOptions & { instant: string },
): Promise<SavepointOutcome> {
  const cost = startMeter();
  const table = await format.openTable(location, options);
  const { session } = await executionOn(table, options);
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
    if ((await format.reloadTable(table)).timeline.instantAt(instant.time, 'savepoint')) {
      throw new format.LaketenderError(
        `${table.storage.location}: the savepoint ${instant.time} is still on the timeline. Delete it again.`,
      );
    }
  });
  return doneWith('deleted', summary, cost());
}

function savepointAt(table: HudiTable, time: string): Instant {
  const instant = table.timeline.instantAt(time, 'savepoint');
  if (instant) return instant;
  const times = format.savepointInstantsOf(table).map((each) => each.time);
  throw new format.RefusedError(
    `${table.storage.location} has no savepoint ${JSON.stringify(time)}. It has ${times.join(', ') || 'none'}.`,
  );
}

/** A savepoint that Hudi left unfinished keeps nothing, and can be deleted too. */
async function describe(table: HudiTable, instant: Instant): Promise<SavepointSummary> {
  if (instant.state === 'completed') return summaryOf(table, await format.readSavepoint(table, instant));
  const createdMs = (await table.storage.stat(table.timeline.pathOf(instant)))?.modifiedMs ?? 0;
  return summaryOf(table, { time: instant.time, createdBy: '', createdMs, comment: '', files: new Map() });
}
