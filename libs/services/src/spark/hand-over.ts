import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import type { SparkReceipt } from '../service/spark-receipt.ts';
import type { SparkJob } from './job.ts';
import { refuseOutsidePaths } from './plan-paths.ts';
import { assertSettingsKept, settingsOf } from './table-settings.ts';

/** What one service finds out about Hudi's work on a plan. */
export type HudiResult = Omit<AttemptResult<SparkReceipt>, 'service' | 'engine' | 'verified' | 'spark'>;

/** Lets Hudi commit. The `prepare` argument is called under the lock first, and can throw to prevent that. */
export type HudiCommit = (...how: Partial<Parameters<Attempt['completeThrough']>>) => Promise<void>;

/** Has Hudi execute a plan that this process has claimed. `work` must call `commit`. */
export async function handOver(
  job: SparkJob,
  { attempt, table, instant }: ClaimedPlan,
  work: (commit: HudiCommit) => Promise<HudiResult>,
): Promise<AttemptResult<SparkReceipt>> {
  try {
    const spark = await job.start();
    const settings = await settingsOf(table);
    await refuseOutsidePaths(table, instant);
    await attempt.handOver();
    const result = await work(async (prepare, concurrentWrites) => {
      await attempt.completeThrough(async (hold) => {
        await assertSettingsKept(table, settings);
        await prepare?.(hold);
        await job.runToEnd('commit');
      }, concurrentWrites);
      await assertSettingsKept(table, settings);
      await assertInMetadataTable(table, instant.time);
    });
    return { ...result, service: job.service, engine: 'spark', verified: true, spark };
  } catch (error) {
    // No Spark task may still write while the attempt is rolled back.
    await job.kill();
    throw error;
  }
}

async function assertInMetadataTable(table: HudiTable, time: string): Promise<void> {
  const metadata = await openMetadataTable(await reloadTable(table));
  if (!metadata || metadata.timeline.isCommitted(time)) return;
  throw new VerificationError(
    `${table.storage.location}: Hudi has completed ${time}, but has left it out of the metadata table.`,
  );
}
