import { LaketenderError } from '@laketender/common/errors';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import {
  encodeCleanMetadata,
  metadataOfClean,
  type CleanMetadata,
} from '@laketender/table-format/instants/clean-metadata';
import { readCleanPlan, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Attempt } from '@laketender/table-format/transaction/attempt';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { attemptPlan, type Execution } from '../service/execution.ts';
import { plannerOf } from '../service/planning.ts';
import { refuseUnverified } from '../service/unverified.ts';
import { checkedFilesOf, partitionsOfClean, type FileToDelete } from './check-plan.ts';
import { changesForClean, stillListed } from './clean-records.ts';
import { dropEmptyPartitions } from './dropped-partitions.ts';
import type { CleaningReceipt, CleaningSummary } from './receipt.ts';

const DELETE_CONCURRENCY = 32;

/** Runs and commits a pending plan. Returns null if another process has completed or withdrawn the plan. */
export function executePlan(
  time: string,
  { oldestReadable }: Pick<CleaningSummary, 'oldestReadable'>,
  execution: Execution,
): Promise<CleaningReceipt | null> {
  return attemptPlan(execution, CLEAN, time, async (attempt, table, instant) => {
    await refuseUnverified(table.storage);
    const plan = await readCleanPlan(table, instant);
    const files = await checkedFilesOf(table, time, plan);
    execution.onProgress(`Deleting ${files.length} ${files.length === 1 ? 'file' : 'files'} as ${time}`);
    const startedAt = performance.now();
    await deleteFiles(attempt, files);
    await assertGone(table, plan);
    const metadata = await complete(attempt, plan, performance.now() - startedAt);
    await assertUnlisted(table, metadata);
    return {
      service: 'cleaning' as const,
      plannedBy: plannerOf(plan.extraMetadata),
      verified: true,
      policy: plan.policy,
      before: { files: files.length, bytes: files.reduce((sum, { size }) => sum + size, 0) },
      after: { files: 0, bytes: 0 },
      partitions: metadata.partitions.filter((each) => each.files.length > 0).length,
      droppedPartitions: metadata.partitions
        .filter(({ isDropped }) => isDropped)
        .map(({ partition }) => partition),
      oldestReadable,
    };
  });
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

export async function assertGone({ storage }: HudiTable, plan: CleanPlan): Promise<void> {
  for (const [partition, names] of plan.files) {
    const present = new Set(await storage.listNames(partition));
    const left = names.find((name) => present.has(name));
    if (left === undefined) continue;
    throw new LaketenderError(
      `${storage.describe(joinPath(partition, left))} is still there, though we deleted it.`,
    );
  }
}

export async function assertUnlisted(table: HudiTable, clean: CleanMetadata): Promise<void> {
  const metadata = await openMetadataTable(await reloadTable(table));
  const path = metadata && (await stillListed(metadata, clean));
  if (!path) return;
  throw new LaketenderError(
    `${table.storage.location}: the clean ${clean.time} is complete, but the metadata table still lists ${path}.`,
  );
}
