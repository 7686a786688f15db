import * as format from '@laketender/table-format';
import type { Hold, HudiTable } from '@laketender/table-format';
import { VerificationError } from '../../base-file/write-base-file.ts';
import { startMeter } from '../../service/outcome.ts';
import type { SparkJob } from '../job.ts';
import type { SparkReceipt } from '../receipt.ts';
import { assertSettingsKept, settingsOf } from '../table-settings.ts';

type Findings = Pick<SparkReceipt, 'instant' | 'plannedBy' | 'rolledBackAttempt' | 'before' | 'after'>;

/** For a service that Hudi runs whole while we hold the lock. `work` gives null if nothing was left to do. */
export async function underLockOnSpark(
  job: SparkJob,
  work: (hold: Hold) => Promise<Findings | null>,
): Promise<SparkReceipt | null> {
  const spark = await job.start();
  // The first client takes long to load, and the writers need not wait for that.
  await job.open();
  return job.execution.session.exclusively(`the ${job.service}`, async (hold) => {
    const cost = startMeter();
    const settings = await settingsOf(hold.table);
    // Hudi draws times under our hold, so it must outlast the skew of the writers' clocks.
    hold.drawTime();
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

export function removedFrom(before: HudiTable, { timeline }: HudiTable): format.Instant[] {
  return before.timeline.instants.filter(({ time, action }) => !timeline.instantAt(time, action));
}

/** The instant of this action that Hudi has completed since `before`. Hudi reports success without one too. */
export function completedSince(before: HudiTable, after: HudiTable, action: string): format.Instant {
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
