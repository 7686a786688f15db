import * as format from '@laketender/table-format';
import type { HudiTable, MetadataTable } from '@laketender/table-format';
import { totalOf } from '../service/outcome.ts';
import { PLANNER_KEY } from '../service/planning.ts';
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
  const pending = format.cleansOf(metadata).find(({ state }) => state !== 'completed');
  const timeBy = (draw: () => string): string => pending?.time ?? format.ownTimeOf(metadata, 'clean', draw);
  const foreseenTime = timeBy(() => format.nextInstantTime(steps.execution.session.clock, timeline));
  // On table version 6, a clean's time is derived from the last delta commit's, so only one can follow each.
  if (!pending && timeline.instantAt(foreseenTime, 'clean')) return {};
  const plan = pending
    ? await format.readCleanPlan(metadata, pending)
    : format.metadataCleanPlanOf(metadata, await format.obsoleteMetadataSlices(metadata), {
        [PLANNER_KEY]: 'native',
      });
  if (!pending && plan.files.size === 0) return {};
  const reason = await whyBusy(steps, metadata, format.CLEAN, pending, plan.extraMetadata);
  if (reason !== undefined) return { reason };

  const sizes = await format.sizesToClean(metadata, pending?.time ?? null, plan);
  const before = totalOf(sizes.map((bytes) => ({ files: 1, bytes })));
  return {
    work: {
      plan: { step: STEP, instant: pending?.time ?? null, ...before },
      foreseen: { table, metadata: completing(metadata, foreseenTime, 'clean') },
      async run(hold) {
        const time = timeBy(() => hold.drawTime());
        await format.cleanMetadataFiles(hold, metadata, time, plan);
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
