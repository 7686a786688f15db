import { constants, copyFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { joinPath, type Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { filesOfSlice } from '@laketender/table-format/file-system-view/inventory';
import { openTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import type { TrialPlan } from './trial-plan.ts';

const PROPERTIES = '.hoodie/hoodie.properties';
const INDEX_PROPERTY = /^hoodie\.table\.(metadata\.partitions|index\.defs\.path).*$/gm;

/**
 * Makes a table in `folder` that has only the plan's inputs, with the plan pending at `time`, and no metadata
 * table.
 */
export async function copyInputs(
  table: HudiTable,
  plan: TrialPlan,
  { folder, time, signal }: { folder: string; time: string; signal: AbortSignal | undefined },
): Promise<void> {
  for (const path of [...(await historyOf(table)), ...(await dataOf(table.storage, plan))]) {
    signal?.throwIfAborted();
    await copy(table.storage, path, join(folder, path), signal);
  }
  const storage = openWritableStorage(folder);
  const properties = (await table.storage.read(PROPERTIES)).toString('latin1').replace(INDEX_PROPERTY, '');
  await storage.write(PROPERTIES, Buffer.from(properties, 'latin1'));
  const { layout } = table.timeline;
  const content = plan.encodeFor(await openTable(folder));
  await storage.write(layout.pendingPath(time, plan.kind.actionIn(layout), 'requested'), content);
}

/**
 * Returns the timeline and schema files that decide which blocks count, in which order and under which
 * schema.
 */
async function historyOf({ storage, timeline }: HudiTable): Promise<string[]> {
  // A pending write that is older than every completed one is copied too, or it would seem to be archived.
  const early = timeline.pendingWrites.filter(({ time }) => time < (timeline.completedWrites[0]?.time ?? ''));
  const { folder, historyFolder } = timeline.layout;
  const paths = [
    ...timeline.completedWrites,
    ...early.filter(({ action }) => action !== 'compaction'),
  ].flatMap(({ files }) => Object.values(files).map((name) => joinPath(folder, name)));
  for (const each of [historyFolder ?? [], '.hoodie/.schema'].flat()) {
    const files = (await storage.list(each)).filter(
      ({ name, isFolder }) => !isFolder && !name.startsWith('.'),
    );
    paths.push(...files.map(({ name }) => joinPath(each, name)));
  }
  return paths;
}

async function dataOf(storage: Storage, { slices }: TrialPlan): Promise<string[]> {
  const paths = slices.flatMap((slice) =>
    filesOfSlice(slice).map(({ name }) => joinPath(slice.partition, name)),
  );
  for (const partition of new Set(slices.map((slice) => slice.partition))) {
    const markers = (await storage.listNames(partition)).filter((name) =>
      name.startsWith('.hoodie_partition_metadata'),
    );
    paths.push(...markers.map((name) => joinPath(partition, name)));
  }
  return paths;
}

async function copy(
  storage: Storage,
  path: string,
  target: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  const fail = (error: unknown): never => {
    throw new StorageError(`copy ${storage.describe(path)} to`, target, error);
  };
  await mkdir(dirname(target), { recursive: true }).catch(fail);
  const source = await storage.localPath(path, target, signal);
  if (source !== target) await copyFile(source, target, constants.COPYFILE_FICLONE).catch(fail);
}
