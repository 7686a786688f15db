import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { startMeter } from '@laketender/engine/run/cost';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { SparkJob } from './job.ts';
import { assertSettingsKept, settingsOf } from './table-settings.ts';

type HudiChange = Pick<SparkReceipt, 'instant' | 'plannedBy' | 'rolledBackAttempt' | 'before' | 'after'>;

/**
 * Runs a service that Hudi performs from start to end during one of our holds of the lock. The job must have
 * been started for locked work. `work` returns null if nothing was left to do.
 */
export async function duringHold(
  job: SparkJob,
  hold: LockedTable,
  work: () => Promise<HudiChange | null>,
): Promise<SparkReceipt | null> {
  const cost = startMeter();
  const settings = await settingsOf(hold.table);
  // Hudi picks instant times under this lock. Drawing one here makes the hold outlast the writers' clock
  // skew.
  hold.newInstantTime();
  const change = await work();
  if (!change) return null;
  await assertSettingsKept(hold.table, settings);
  return {
    service: job.service,
    engine: 'spark',
    ...change,
    verified: true,
    verification: { method: 'timeline', when: 'after-commit' },
    removedInstants: removedFrom(hold.table, await reloadTable(hold.table)).map(({ time }) => time),
    spark: await job.start(),
    ...cost(),
  };
}

export function removedFrom(before: HudiTable, { timeline }: HudiTable): Instant[] {
  return before.timeline.instants.filter(({ time, action }) => !timeline.instantAt(time, action));
}

/**
 * Returns the instant of this action that Hudi has completed since `before`. Throws if there is none, since
 * Hudi can report success without completing one.
 */
export function completedSince(before: HudiTable, after: HudiTable, action: string): Instant {
  const found = after.timeline.instants.findLast(
    (instant) =>
      instant.action === action &&
      instant.state === 'completed' &&
      before.timeline.instantAt(instant.time, action)?.state !== 'completed',
  );
  if (found) return found;
  throw new VerificationError(
    `${after.storage.location}: Hudi reported no error, but has completed no ${action}.`,
  );
}
