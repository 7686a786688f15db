import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import { joinPath } from '@laketender/storage/storage';
import {
  boundaryOfLastClean,
  missingSlicesOf,
  oldestReadable,
} from '@laketender/table-format/file-system-view/cleaned-slices';
import { takeInventory, type Inventory } from '@laketender/table-format/file-system-view/inventory';
import { boundaryOfPlan } from '@laketender/table-format/instants/clean-metadata';
import { cleansOf, readCleanPlan, type CleanPlan } from '@laketender/table-format/instants/clean-plan';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { refuseUnverified } from '../service/unverified.ts';
import { batchesOf, boundaryOfBatch, planOf, type Batch, type BatchCriteria } from './batches.ts';
import { checkedFilesOf, partitionsOfClean, type FileToDelete } from './check-plan.ts';
import { emptiedPartitions } from './dropped-partitions.ts';
import { obsoleteSlices } from './obsolete-slices.ts';
import type { CleaningSummary } from './receipt.ts';
import { boundaryOf, type Retention } from './retention.ts';
import { whyAllIsKept } from './why-kept.ts';

/**
 * A pending plan has its instant `time`. A new one has `plan`, which builds it from the table under the lock.
 */
type StagedClean = { summary: CleaningSummary } & (
  { time: string } | { plan: (fresh: HudiTable) => CleanPlan }
);

export interface StagedWork {
  table: HudiTable;
  /** The pending plans, then the new ones. */
  cleans: StagedClean[];
  /** What holds cleaning back, if anything does. */
  reason: string | undefined;
  /** Why there is nothing to delete, if there is nothing. */
  whyIdle?: string | undefined;
}

export interface WorkRequest {
  /** If null, the pending plans are run and no new plan is made. */
  retention: Retention | null;
  batchFiles: number;
  index: string | undefined;
}

/** Works out all that a run would delete, and throws if the table must not be cleaned. It writes nothing. */
export async function stageWork(
  table: HudiTable,
  { retention, batchFiles, index }: WorkRequest,
): Promise<StagedWork> {
  await refuseUnverified(table.storage);
  const inventory = await takeInventory(table);
  const live = inventory.groups.filter(({ replacedBy }) => !replacedBy);
  if (index !== undefined) await checkDeclaredIndex(table, index, live);
  // Fail early if the metadata table's listing is unreadable: the commit needs it, after the files are gone.
  const metadata = table.forHudi ? null : await openMetadataTable(table);
  if (metadata) await readFileListing(metadata);
  const deletedPaths = new Set<string>();
  const pending = await stagePending(inventory, deletedPaths);
  if (!retention) return { table, cleans: pending, reason: undefined };
  const criteria = { inventory, retention, lastBoundary: await boundaryOfLastClean(table) };
  const planned = await stageBatches(criteria, deletedPaths, batchFiles);
  const cleans = [...pending, ...planned];
  const whyIdle = cleans.length === 0 ? whyAllIsKept(inventory, retention) : undefined;
  return { table, cleans, reason: reasonFor(table, retention), whyIdle };
}

/**
 * Stages the pending plans. Like `stageBatches`, it adds the files and folders to delete to `deletedPaths`.
 */
async function stagePending(inventory: Inventory, deletedPaths: Set<string>): Promise<StagedClean[]> {
  const { table } = inventory;
  const cleans: StagedClean[] = [];
  for (const instant of cleansOf(table).filter(({ state }) => state !== 'completed')) {
    const plan = await readCleanPlan(table, instant);
    const files = (await checkedFilesOf(table, instant.time, plan)).filter(
      ({ path }) => !deletedPaths.has(path),
    );
    for (const { path } of files) deletedPaths.add(path);
    const named = new Set(partitionsOfClean(plan));
    const droppedPartitions = (await emptiedPartitions(inventory, deletedPaths)).filter((each) =>
      named.has(each),
    );
    for (const partition of droppedPartitions) deletedPaths.add(partition);
    const limits = [boundaryOfPlan(plan), await lostUntil(inventory, deletedPaths)];
    const oldest = oldestReadable(table.timeline, limits);
    const summary = { instant: instant.time, policy: plan.policy, oldestReadable: oldest, droppedPartitions };
    cleans.push({ summary: { ...summary, ...listOf(files) }, time: instant.time });
  }
  return cleans;
}

async function stageBatches(
  criteria: BatchCriteria,
  deletedPaths: Set<string>,
  batchFiles: number,
): Promise<StagedClean[]> {
  const { inventory, retention } = criteria;
  const { timeline } = inventory.table;
  if (boundaryOf(timeline, retention).before === 'none') return [];
  const lost = await lostUntil(inventory, deletedPaths);
  const slices = obsoleteSlices(inventory, retention).flatMap((slice) => {
    const files = slice.files.filter(({ name }) => !deletedPaths.has(joinPath(slice.partition, name)));
    return files.length > 0 ? { ...slice, files } : [];
  });
  for (const { path } of filesIn(slices)) deletedPaths.add(path);
  return batchesOf(slices, await emptiedPartitions(inventory, deletedPaths), batchFiles).map((batch) => {
    const limits = [lost, batch.slices.at(-1)?.supersededAt ?? '', boundaryOfBatch(criteria, batch)];
    const summary = {
      instant: null,
      policy: retention.policy,
      oldestReadable: oldestReadable(timeline, limits),
      droppedPartitions: batch.droppedPartitions,
    };
    return {
      summary: { ...summary, ...listOf(filesIn(batch.slices)) },
      plan: (fresh) => planOf(criteria, batch, fresh),
    };
  });
}

async function lostUntil(inventory: Inventory, deletedPaths: ReadonlySet<string>): Promise<string> {
  const losses = await missingSlicesOf(inventory, deletedPaths);
  return losses.reduce((latest, { until }) => (until > latest ? until : latest), '');
}

function filesIn(slices: Batch['slices']): FileToDelete[] {
  return slices.flatMap(({ partition, files }) =>
    files.map(({ name, size }) => ({ path: joinPath(partition, name), size })),
  );
}

function listOf(files: FileToDelete[]): Pick<CleaningSummary, 'files' | 'bytes' | 'paths'> {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  return { files: files.length, bytes, paths: files.map(({ path }) => path).sort() };
}

function reasonFor({ timeline }: HudiTable, retention: Retention): string | undefined {
  const { before, heldBy } = boundaryOf(timeline, retention);
  if (heldBy === 'reader') return `What a reader needs from ${retention.from} on is kept too.`;
  if (heldBy) {
    return `The pending ${heldBy.action} ${heldBy.time} holds cleaning back, until it completes or is rolled back.`;
  }
  if (before !== 'none') return undefined;
  return retention.policy === 'KEEP_LATEST_BY_HOURS' && retention.commits === undefined
    ? `No write is from the last ${retention.hours} h, so, as in Hudi, there is no boundary to clean up to. ` +
        'Keep a number of commits to clean this table.'
    : `The active timeline has ${timeline.completedWrites.length} completed writes, and all are to be kept.`;
}
