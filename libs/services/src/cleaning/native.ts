import { totalsOfFiles } from '@laketender/engine/run/file-totals';
import { fileNameOf } from '@laketender/storage/storage';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import {
  encodeCleanMetadata,
  metadataOfClean,
  type CleanMetadata,
} from '@laketender/table-format/instants/clean-metadata';
import { readCleanPlan, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import type { AttemptResult, ClaimedPlan } from '../service/execution.ts';
import { plannerOf } from '../service/planning.ts';
import { refuseUnverified } from '../service/unverified.ts';
import { checkedFilesOf, partitionsOfClean, type FileToDelete } from './check-plan.ts';
import { changesForClean } from './clean-records.ts';
import { dropEmptyPartitions } from './dropped-partitions.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';
import type { CleaningResult, CleaningSteps } from './steps.ts';
import { assertGone, assertUnlisted } from './verify-clean.ts';

const DELETE_CONCURRENCY = 32;

export const NATIVE_CLEANING: CleaningSteps = {
  narrow: (work) => work,
  checkPendingPlans: () => Promise.resolve(),
  execute,
};

async function execute(
  { attempt, table, instant, onProgress }: ClaimedPlan,
  { oldestReadable }: Pick<CleaningSummary, 'oldestReadable'>,
): Promise<CleaningResult> {
  await refuseUnverified(table.storage);
  const plan = await readCleanPlan(table, instant);
  const files = await checkedFilesOf(table, instant.time, plan);
  onProgress(`Deleting ${files.length} ${files.length === 1 ? 'file' : 'files'} as ${instant.time}`);
  const startedAt = performance.now();
  await deleteFiles(attempt, files);
  await assertGone(table, plan);
  const metadata = await complete(attempt, plan, performance.now() - startedAt);
  await assertUnlisted(table, metadata);
  const receipt: AttemptResult<CleaningReceipt> = {
    service: 'cleaning',
    engine: 'native',
    plannedBy: plannerOf(plan.extraMetadata),
    verified: true,
    policy: plan.policy,
    before: totalsOfFiles(files),
    after: totalsOfFiles([]),
    partitions: metadata.partitions.filter((each) => each.files.length > 0).length,
    droppedPartitions: metadata.partitions
      .filter(({ isDropped }) => isDropped)
      .map(({ partition }) => partition),
    oldestReadable,
  };
  return { receipt, others: [] };
}

/** Deletes logs first, since a log whose base file is gone would seem to belong to the previous slice. */
async function deleteFiles(attempt: Attempt, files: FileToDelete[]): Promise<void> {
  const isLog = ({ path }: FileToDelete): boolean => parseLogFileName(fileNameOf(path)) !== null;
  for (const phase of [files.filter(isLog), files.filter((file) => !isLog(file))]) {
    for (let start = 0; start < phase.length; start += DELETE_CONCURRENCY) {
      await attempt.changing(async (storage) => {
        const deletes = phase
          .slice(start, start + DELETE_CONCURRENCY)
          .map(({ path }) => storage.delete(path));
        // Wait for every delete, so that none is still running when a failure ends the attempt.
        await Promise.allSettled(deletes);
        await Promise.all(deletes);
      });
    }
  }
}

async function complete(attempt: Attempt, plan: CleanPlan, durationMs: number): Promise<CleanMetadata> {
  let metadata = metadataOfClean(attempt.instantTime, plan, durationMs);
  await attempt.complete({
    async prepare(hold) {
      const dropped = await dropEmptyPartitions(hold, partitionsOfClean(plan));
      metadata = metadataOfClean(attempt.instantTime, plan, durationMs, dropped);
    },
    metadataChanges: (indexes) => changesForClean(indexes, metadata),
    content: () => encodeCleanMetadata(metadata),
  });
  return metadata;
}
