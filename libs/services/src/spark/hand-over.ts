import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Instant } from '@laketender/table-format/timeline/instant';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { ServiceKind } from '@laketender/table-format/transaction/service-kind';
import { attemptPlan } from '../service/execution.ts';
import type { SparkJob } from './job.ts';
import { refuseOutsidePaths } from './plan-paths.ts';
import type { SparkReceipt } from './receipt.ts';
import { assertSettingsKept, settingsOf } from './table-settings.ts';

type Common =
  'service' | 'engine' | 'instant' | 'rolledBackAttempt' | 'verified' | 'spark' | 'wallMs' | 'cpuMs';
export type Findings = Omit<SparkReceipt, Common>;

export interface HudiAttempt {
  /** The table as it is once this process has claimed the plan. */
  table: HudiTable;
  instant: Instant;
  /**
   * Lets Hudi commit. The `prepare` argument is called under the lock first, and can throw to prevent that.
   */
  commit: (...how: Partial<Parameters<Attempt['completeThrough']>>) => Promise<void>;
}

/**
 * Has Hudi execute a pending plan inside a Laketender attempt. Returns null if another process has completed
 * or withdrawn the plan.
 */
export async function attemptOnSpark(
  job: SparkJob,
  kind: ServiceKind,
  time: string,
  work: (attempt: HudiAttempt) => Promise<Findings>,
): Promise<SparkReceipt | null> {
  const spark = await job.start();
  const result = await attemptPlan(job.execution, kind, time, async (attempt, table, instant) => {
    try {
      const settings = await settingsOf(table);
      await refuseOutsidePaths(table, instant);
      await attempt.handOver();
      const commit: HudiAttempt['commit'] = async (prepare, concurrentWrites) => {
        await attempt.completeThrough(async (hold) => {
          await assertSettingsKept(table, settings);
          await prepare?.(hold);
          await job.runToEnd('commit');
        }, concurrentWrites);
        await assertSettingsKept(table, settings);
        await assertInMetadataTable(table, time);
      };
      return await work({ table, instant, commit });
    } catch (error) {
      // No Spark task may still write while the attempt is rolled back.
      await job.kill();
      throw error;
    }
  });
  return result && { ...result, service: job.service, engine: 'spark', verified: true, spark };
}

async function assertInMetadataTable(table: HudiTable, time: string): Promise<void> {
  const metadata = await openMetadataTable(await reloadTable(table));
  if (!metadata || metadata.timeline.isCommitted(time)) return;
  throw new VerificationError(
    `${table.storage.location}: Hudi has completed ${time}, but has left it out of the metadata table.`,
  );
}
