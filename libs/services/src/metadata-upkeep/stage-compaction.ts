import { totalOf, totalsOfSlice } from '@laketender/engine/run/file-totals';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { MetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { nextInstantTime } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { deltaCommitsSinceCompaction } from '../archiver/limits.ts';
import { planFor } from '../compaction/plan.ts';
import {
  compactMetadataSlices,
  metadataCompactionObstacle,
  metadataSlicesToFold,
} from './metadata-compaction.ts';
import { ownTimeOf } from './own-instant.ts';
import { completing, receiptOf, whyBusy } from './pending.ts';
import type { StagedUpkeep, UpkeepSteps } from './receipt.ts';

const STEP = 'metadata-compaction';
/**
 * Estimates of memory use. A base file is in memory three times: the old file, the new blocks, and the whole
 * new file. A log's records are held as objects.
 */
const MEMORY_PER_BASE_BYTE = 3;
const MEMORY_PER_LOG_BYTE = 20;

/** Stages the metadata table's pending compaction, or else a new one once there are `dueAt` delta commits. */
export async function stageCompaction(
  steps: UpkeepSteps,
  table: HudiTable,
  metadata: MetadataTable,
  dueAt: number,
): Promise<StagedUpkeep> {
  const { timeline } = metadata;
  const { session, memoryBytes, signal } = steps.execution;
  const [pending] = timeline.pendingCompactions;
  if (!pending && deltaCommitsSinceCompaction(timeline).length < dueAt) return {};
  const slices = await metadataSlicesToFold(metadata, pending);
  const plan = pending ? await timeline.compactionPlan(pending) : planFor(slices);
  const busy = await whyBusy(steps, metadata, COMPACTION, pending, plan.extraMetadata);
  if (busy !== undefined) return { reason: busy };
  const obstacle = (await metadataCompactionObstacle(metadata, pending)) ?? whyTooLarge(slices, memoryBytes);
  if (obstacle !== null) return { reason: `The metadata table is not compacted, since ${obstacle}.` };
  if (!pending && slices.length === 0) return {};

  const timeBy = (draw: () => string): string => pending?.time ?? ownTimeOf(metadata, 'compaction', draw);
  const foreseenTime = timeBy(() => nextInstantTime(session.clock, timeline, table.timeline.newestTime));
  const before = totalOf(slices.map(totalsOfSlice));
  return {
    work: {
      plan: { step: STEP, instant: pending?.time ?? null, ...before },
      foreseen: { table, metadata: completing(metadata, foreseenTime, 'commit') },
      async run(hold) {
        const time = timeBy(() => hold.newInstantTime());
        const baseFiles = await compactMetadataSlices(hold, metadata, { time, plan, slices }, signal);
        const after = totalOf(baseFiles.map(({ size }) => ({ files: 1, bytes: size })));
        return { ...receiptOf(time, pending, plan.extraMetadata), step: STEP, before, after, baseFiles };
      },
    },
  };
}

function whyTooLarge(slices: FileSlice[], memoryBytes: number): string | null {
  for (const slice of slices) {
    const needed =
      (slice.baseFile?.size ?? 0) * MEMORY_PER_BASE_BYTE + logBytesOf(slice) * MEMORY_PER_LOG_BYTE;
    if (needed > memoryBytes)
      return `its file group ${slice.fileId} needs a --memory of ${Math.ceil(needed / 2 ** 20)}MB`;
  }
  return null;
}
