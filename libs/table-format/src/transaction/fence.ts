import { LaketenderError } from '@laketender/common/errors';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { markerFolderOf, MARKERS_ROOT } from '../file-group/markers.ts';

/** Another process, ours or Hudi's, has taken our work over. We changed nothing after that. */
export class TakenOverError extends LaketenderError {}

/**
 * A folder through which every change of one holder passes. Removing the folder stops that holder for good,
 * even one that is frozen just after its last check.
 *
 * An attempt's fence is in its marker folder, so Hudi's rollback removes the fence too. Hudi treats every
 * file there as a marker, but does not see the fence: on a local disk Hadoop hides it, since it is named like
 * a checksum file, and on S3 the folder stays empty.
 */
export interface Fence {
  folder: string;
  /** The table's storage, whose changes succeed only while the fence folder exists. */
  storage: WritableStorage;
}

export function fenceNameOf(token: string): string {
  return `.laketender-${token}.crc`;
}

export function isFenceName(name: string): boolean {
  return /^\.laketender-[\w-]+\.crc$/.test(name);
}

export async function createFence(table: WritableStorage, parent: string, token: string): Promise<Fence> {
  const folder = joinPath(parent, fenceNameOf(token));
  await table.makeFolder(folder);
  return { folder, storage: table.fencedBy(folder) };
}

/**
 * Stops a holder by renaming its fence. The renamed folder remains as a sign that the attempt was
 * Laketender's and not Hudi's.
 */
export async function fenceOut(table: WritableStorage, token: string): Promise<void> {
  const instants = (await table.listNames(MARKERS_ROOT)).filter((name) => /^\d+$/.test(name));
  for (const parent of [MARKERS_ROOT, ...instants.map(markerFolderOf)]) {
    await table.renameFence(joinPath(parent, fenceNameOf(token)), fenceNameOf(`revoked-${token}`));
  }
}

export async function fenceExists(fence: Fence): Promise<boolean> {
  return (await fence.storage.stat(fence.folder)) !== null;
}

/**
 * Runs fenced work, and throws `TakenOverError` if the work fails and the fence is gone. `what` names the
 * work, for the message.
 */
export async function withFence<T>(fence: Fence, what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof TakenOverError || (await fenceExists(fence))) throw error;
    throw new TakenOverError(
      `${fence.storage.location}: another process took over ${what}, so we gave it up.`,
      {
        cause: error,
      },
    );
  }
}
