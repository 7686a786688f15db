import { RefusedError } from '@laketender/common/errors';
import { openMaintainedIndexes, type MaintainedIndexes } from '../metadata-table/maintained-indexes.ts';
import { resolveClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';

/** Refuses a table that a service could not keep consistent. It writes nothing, so a dry run can call it. */
export async function checkServiceable(table: HudiTable): Promise<void> {
  await resolveClock(table);
  await serviceableIndexes(table);
}

export async function serviceableIndexes(table: HudiTable): Promise<MaintainedIndexes | null> {
  const restore = table.timeline.instants.find((i) => i.action === 'restore' && i.state !== 'completed');
  if (restore && !table.isRestoring) {
    throw new RefusedError(
      `${table.storage.location}: the restore ${restore.time} is pending. Finish it first, by running it again.`,
    );
  }
  return openMaintainedIndexes(table);
}
