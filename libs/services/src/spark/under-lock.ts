import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { startMeter } from '@laketender/engine/run/cost';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';
import type { SparkJob } from './job.ts';
import type { SparkReceipt } from './receipt.ts';
import { assertSettingsKept, settingsOf } from './table-settings.ts';

type Findings = Pick<SparkReceipt, 'instant' | 'plannedBy' | 'rolledBackAttempt' | 'before' | 'after'>;

/**
 * Runs a service that Hudi performs from start to end while Laketender holds the lock. `work` returns null if
 * nothing was left to do.
 */
export async function underLockOnSpark(
  job: SparkJob,
  work: (hold: LockedTable) => Promise<Findings | null>,
): Promise<SparkReceipt | null> {
  const spark = await job.start();
  // Hudi's first client is slow to load, so it is opened before the lock is taken and the writers must wait.
  await job.open();
  return job.execution.session.exclusively(`the ${job.service}`, async (hold) => {
    const cost = startMeter();
    const settings = await settingsOf(hold.table);
    // Hudi picks instant times under this lock. Drawing one here makes the hold outlast the writers' clock
    // skew.
    hold.newInstantTime();
    const found = await work(hold);
    if (!found) return null;
    await assertSettingsKept(hold.table, settings);
    const removedInstants = removedFrom(hold.table, await job.table()).map(({ time }) => time);
    const verification = { method: 'timeline', when: 'after-commit' } as const;
    return {
      service: job.service,
      engine: 'spark',
      ...found,
      verified: true,
      verification,
      removedInstants,
      spark,
      ...cost(),
    };
  });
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
