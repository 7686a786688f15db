import { RefusedError } from '@laketender/common/errors';
import { assertInside, joinPath } from '@laketender/storage/storage';
import { archivedReplacements } from '@laketender/table-format/archive/archived-replacements';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { PartitionListing } from '@laketender/table-format/file-group/partitions';
import {
  filesOfSlice,
  takeInventory,
  type Inventory,
} from '@laketender/table-format/file-system-view/inventory';
import type { CleanPlan } from '@laketender/table-format/instants/clean-plan';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isPartitionMarker } from './dropped-partitions.ts';
import { isCompacting, savepointedSlices } from './obsolete-slices.ts';

/** The extra metadata key that marks a clean which deletes file groups whose `replacecommit` is archived. */
export const REVIVED_KEY = 'laketender.revived';

export interface FileToDelete {
  path: string;
  size: number;
}

/**
 * Returns the files of a clean plan that still exist. Refuses a plan that names a file which the table needs.
 */
export async function checkedFilesOf(
  table: HudiTable,
  time: string,
  plan: CleanPlan,
): Promise<FileToDelete[]> {
  const { storage, timeline } = table;
  const refuse = (path: string, what: string): never => {
    throw new RefusedError(
      `${storage.location}: the clean ${time} would delete ${JSON.stringify(path)}, which ${what}. If the plan ` +
        `is wrong, remove its files ${storage.describe(joinPath(timeline.layout.folder, time))}.clean.*`,
    );
  };
  const listings: PartitionListing[] = [];
  for (const partition of partitionsOfClean(plan)) {
    if (!(await isOwnFolder(table, partition))) refuse(partition, 'is no partition of this table');
    listings.push({ partition, files: (await storage.list(partition)).filter(({ isFolder }) => !isFolder) });
  }

  const inventory = await takeInventory(
    table,
    listings.map((listing) => asPlanned(listing, plan)),
  );
  const needs = needsOf(
    inventory,
    REVIVED_KEY in plan.extraMetadata ? await revivedIn(inventory) : new Set(),
  );
  const pending = new Set(timeline.pendingWrites.map((write) => write.time));
  return listings.flatMap(({ partition, files }) => {
    const sizes = new Map(files.map(({ name, size }) => [name, size]));
    const isPartition = files.some(({ name }) => isPartitionMarker(name));
    return [...new Set(plan.files.get(partition))].flatMap((name) => {
      const path = joinPath(partition, name);
      const file = name.includes('/') ? null : (parseBaseFileName(name) ?? parseLogFileName(name));
      if (!file) return refuse(path, 'is no data file');
      const size = sizes.get(name);
      if (size === undefined) return [];
      if (!isPartition) refuse(path, 'is in no partition of this table');
      if (pending.has(file.instant)) refuse(path, `belongs to the pending write ${file.instant}`);
      const need = needs.get(path);
      return need === undefined ? { path, size } : refuse(path, need);
    });
  });
}

export function partitionsOfClean({ files, droppedPartitions }: CleanPlan): string[] {
  return [...new Set([...files.keys(), ...droppedPartitions])];
}

/**
 * Adds back to a listing the base files that a crashed attempt has deleted. Otherwise their logs would seem
 * to belong to an older slice.
 */
function asPlanned({ partition, files }: PartitionListing, plan: CleanPlan): PartitionListing {
  const present = new Set(files.map(({ name }) => name));
  const gone = [...new Set(plan.files.get(partition))].filter(
    (name) => parseBaseFileName(name) && !present.has(name),
  );
  return {
    partition,
    files: [...files, ...gone.map((name) => ({ name, isFolder: false, size: 0, modifiedMs: 0 }))],
  };
}

/**
 * Whether `partition` is a data folder of this table: not in `.hoodie`, not in a nested table, and spelt in
 * the canonical way that its file group keys use.
 */
async function isOwnFolder({ storage }: HudiTable, partition: string): Promise<boolean> {
  assertInside(storage.location, partition);
  const parts = partition === '' ? [] : partition.split('/');
  if (parts.some((part) => ['', '.', '.hoodie'].includes(part))) return false;
  for (const depth of parts.keys()) {
    if (await storage.stat(joinPath(...parts.slice(0, depth + 1), '.hoodie/hoodie.properties'))) return false;
  }
  return true;
}

/**
 * Returns the keys of the file groups that an archived `replacecommit` replaced, and that nothing has written
 * to since.
 */
async function revivedIn({ table, groups }: Inventory): Promise<Set<string>> {
  const files = groups.flatMap(({ partition, fileId, slices }) =>
    slices.flatMap(filesOfSlice).map(({ instant }) => ({ partition, fileId, instant })),
  );
  const replaced = [...(await archivedReplacements(table, files))];
  return new Set(replaced.filter(([, { laterWrite }]) => laterWrite === null).map(([key]) => key));
}

/** Maps each path that must not be deleted to the reason. */
function needsOf(inventory: Inventory, revived: ReadonlySet<string>): Map<string, string> {
  const needs = new Map<string, string>();
  const keep = (slice: FileSlice | null, why: string): void => {
    if (slice) for (const { name } of filesOfSlice(slice)) needs.set(joinPath(slice.partition, name), why);
  };
  for (const slice of savepointedSlices(inventory)) keep(slice, 'a savepoint keeps');
  for (const group of inventory.groups) {
    for (const slice of group.slices)
      if (isCompacting(group, slice)) keep(slice, 'a pending compaction reads');
    if (!group.replacedBy && !revived.has(fileGroupKey(group.partition, group.fileId)))
      keep(latestSliceOf(group), 'holds current rows');
  }
  return needs;
}
