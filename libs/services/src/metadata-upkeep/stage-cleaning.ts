import { totalOf } from '@laketender/engine/run/file-totals';
import { cleansOf, readCleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { nextInstantTime } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import {
  cleanMetadataFiles,
  metadataCleanPlanOf,
  obsoleteMetadataSlices,
  sizesToClean,
} from './metadata-clean.ts';
import { ownTimeOf } from './own-instant.ts';
import { completing, receiptOf, whyBusy } from './pending.ts';
import type { StagedUpkeep, UpkeepSteps } from './receipt.ts';

const STEP = 'metadata-cleaning';

/** Stages the metadata table's pending clean, or else a new one. */
export async function stageCleaning(
  steps: UpkeepSteps,
  table: HudiTable,
  metadata: MetadataTable,
): Promise<StagedUpkeep> {
  const { timeline } = metadata;
  const pending = cleansOf(metadata).find(({ state }) => state !== 'completed');
  const timeBy = (draw: () => string): string => pending?.time ?? ownTimeOf(metadata, 'clean', draw);
  const foreseenTime = timeBy(() => nextInstantTime(steps.execution.session.clock, timeline));
  // On table version 6, a clean's time is derived from the last delta commit's, so only one can follow each.
  if (!pending && timeline.instantAt(foreseenTime, 'clean')) return {};
  const plan = pending
    ? await readCleanPlan(metadata, pending)
    : metadataCleanPlanOf(metadata, await obsoleteMetadataSlices(metadata), {
        [PLANNER_KEY]: 'native',
      });
  if (!pending && plan.files.size === 0) return {};
  const reason = await whyBusy(steps, metadata, CLEAN, pending, plan.extraMetadata);
  if (reason !== undefined) return { reason };

  const sizes = await sizesToClean(metadata, pending?.time ?? null, plan);
  const before = totalOf(sizes.map((bytes) => ({ files: 1, bytes })));
  return {
    work: {
      plan: { step: STEP, instant: pending?.time ?? null, ...before },
      foreseen: { table, metadata: completing(metadata, foreseenTime, 'clean') },
      async run(hold) {
        const time = timeBy(() => hold.newInstantTime());
        await cleanMetadataFiles(hold, metadata, time, plan);
        return {
          ...receiptOf(time, pending, plan.extraMetadata),
          step: STEP,
          before,
          after: totalOf([]),
          baseFiles: [],
        };
      },
    },
  };
}
