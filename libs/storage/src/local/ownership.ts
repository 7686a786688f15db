import type { Stats } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errorCodeOf, RefusedError } from '@laketender/common/errors';

// A table's writers must be able to change the files that we add, and its readers to read them, whichever
// user we run as.

/**
 * The owner, group and mode of a table's `.hoodie` folder. The mode for files comes from `hoodie.properties`.
 */
export interface Ownership {
  table: string;
  uid: number;
  gid: number;
  folderMode: number;
  fileMode: number;
}

const OWNER_READS_AND_WRITES = 0o600;
const GROUP_WRITES = 0o020;
const ALL_WRITE = 0o002;
const STICKY = 0o1000;
/** The error codes by which a file system says that this user cannot make a change, or that nobody can. */
const DENIED = ['EPERM', 'EACCES', 'EINVAL', 'ENOTSUP', 'ENOSYS'];

/** Returns null for a folder that is not a table yet. This process's own user and umask then apply. */
export async function ownershipOf(table: string): Promise<Ownership | null> {
  const [folder, properties] = await Promise.all([
    statIfPresent(join(table, '.hoodie')),
    statIfPresent(join(table, '.hoodie/hoodie.properties')),
  ]);
  if (!folder) return null;
  const fileMode = ((properties ?? folder).mode & 0o666) | OWNER_READS_AND_WRITES;
  return { table, uid: folder.uid, gid: folder.gid, folderMode: folder.mode & 0o7777, fileMode };
}

/**
 * Creates a folder and its missing parents, and applies the ownership to each. Returns whether any was
 * missing.
 */
export async function makeOwnedFolder(folder: string, ownership: Ownership | null): Promise<boolean> {
  const topmost = await fs.mkdir(folder, { recursive: true });
  if (topmost === undefined) return false;
  const made = [folder];
  while (made[0]!.length > topmost.length) made.unshift(dirname(made[0]!));
  try {
    for (const each of made) await applyOwnership(each, ownership);
  } catch (error) {
    if (error instanceof RefusedError) for (const each of made.toReversed()) await fs.rmdir(each);
    // A process that fences us out removes the folder. The next write into the folder then reports that.
    if (errorCodeOf(error) !== 'ENOENT') throw error;
  }
  return true;
}

/**
 * Sets the table's owner, group and mode on a new file or folder. Only root can change the owner, so any
 * other user who is not the table's owner needs a table that is writable for its group or for all.
 */
export async function applyOwnership(path: string, ownership: Ownership | null): Promise<void> {
  if (!ownership) return;
  const { uid, gid } = ownership;
  const found = await fs.lstat(path);
  const mode = found.isDirectory() ? ownership.folderMode : ownership.fileMode;
  // The mode comes first, since only the owner can change it.
  if ((found.mode & 0o7777) !== mode) await isPermitted(fs.chmod(path, mode));
  if (found.uid === uid && found.gid === gid) return;
  if ((await isPermitted(fs.lchown(path, uid, gid))) || found.uid === uid) return;
  const hasGroup = found.gid === gid || (await isPermitted(fs.lchown(path, -1, gid)));
  if (!isShared(ownership, hasGroup)) throw foreignTable(ownership, found.uid);
}

/**
 * Refuses a table in which a program run by this user, such as Spark, would leave files that the table's
 * owner cannot change.
 */
export async function refuseForeignTable(table: string): Promise<void> {
  const ownership = await ownershipOf(table);
  const user = process.geteuid?.();
  if (!ownership || user === undefined || user === ownership.uid) return;
  if (!isShared(ownership, process.getgroups?.().includes(ownership.gid) ?? false))
    throw foreignTable(ownership, user);
}

function isShared({ folderMode }: Ownership, hasGroup: boolean): boolean {
  return (folderMode & STICKY) === 0 && (folderMode & (ALL_WRITE | (hasGroup ? GROUP_WRITES : 0))) !== 0;
}

function foreignTable({ table, uid, gid }: Ownership, user: number): RefusedError {
  return new RefusedError(
    `${table} belongs to the user ${uid}, who could not change the files that the user ${user} would add. ` +
      `Run Laketender as the owner, or as a member of the group ${gid} with the table's folders writable for it.`,
  );
}

async function isPermitted(change: Promise<void>): Promise<boolean> {
  try {
    await change;
    return true;
  } catch (error) {
    if (DENIED.includes(errorCodeOf(error) ?? '')) return false;
    throw error;
  }
}

async function statIfPresent(path: string): Promise<Stats | null> {
  try {
    return await fs.stat(path);
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes(errorCodeOf(error) ?? '')) return null;
    throw error;
  }
}
