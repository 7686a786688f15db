import { RefusedError } from '@laketender/common/errors';
import {
  boundaryOfLastClean,
  missingSlicesOf,
  oldestReadable,
  pathsInPendingCleans,
} from '@laketender/table-format/file-system-view/cleaned-slices';
import {
  filesOfSlice,
  takeInventory,
  type Inventory,
} from '@laketender/table-format/file-system-view/inventory';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { slicesAsOf } from './slices-as-of.ts';

/** Returns the time of the write to savepoint: the given one, or else the latest completed write. */
export function writeToKeep({ storage, timeline }: HudiTable, time: string | undefined): string {
  const write = time === undefined ? timeline.completedWrites.at(-1) : timeline.writeAt(time);
  if (write?.state === 'completed') return write.time;
  const cause = write
    ? `the ${write.action} ${write.time} has not completed`
    : `its active timeline has no ${time === undefined ? 'completed write' : `write ${JSON.stringify(time)}`}`;
  throw new RefusedError(`${storage.location} gets no savepoint, since ${cause}.`);
}

/** The names of the files that a savepoint of this write keeps, by partition. Refuses if any was cleaned. */
export async function filesToKeep(table: HudiTable, time: string): Promise<Map<string, string[]>> {
  const inventory = await takeInventory(table);
  await refuseCleaned(inventory, time);
  const files = new Map<string, string[]>();
  for (const group of inventory.groups) {
    const names = files.get(group.partition) ?? [];
    files.set(group.partition, names);
    for (const { name } of slicesAsOf(table.timeline, group, time).flatMap(filesOfSlice)) names.push(name);
  }
  return files;
}

async function refuseCleaned(inventory: Inventory, time: string): Promise<void> {
  const { table } = inventory;
  const boundary = await boundaryOfLastClean(table);
  const losses = await missingSlicesOf(inventory, await pathsInPendingCleans(table));
  const loss = losses.find(({ from, until }) => from <= time && time < until);
  if (!loss && time >= boundary) return;
  const oldest = oldestReadable(table.timeline, [boundary, ...losses.map(({ until }) => until)]);
  const cause = loss
    ? `its slice of the file group ${loss.group} is cleaned, or is in a pending clean`
    : `the last clean kept only the writes from ${boundary} on`;
  throw new RefusedError(
    `${table.storage.location}: ${time} gets no savepoint, since ${cause}.` +
      (oldest ? ` Writes from ${oldest} on can have one.` : ''),
  );
}
