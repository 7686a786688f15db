import { errorCodeOf } from '@laketender/common/errors';
import type { Storage } from '@laketender/storage/storage';
import { decodeOwner, type Owner } from './owner.ts';

/** A lock file or a heartbeat, as it is now. */
export interface OwnedFile {
  bytes: Buffer;
  modifiedMs: number;
  /** The Laketender process that wrote the file, or null if Hudi or anything else wrote it. */
  owner: Owner | null;
}

export async function readOwnedFile(storage: Storage, path: string): Promise<OwnedFile | null> {
  try {
    // Read the bytes before the age: if the file changes owner in between, the owner looks younger, never
    // older.
    const bytes = await storage.read(path);
    const entry = await storage.stat(path);
    return entry && { bytes, modifiedMs: entry.modifiedMs, owner: decodeOwner(bytes) };
  } catch (error) {
    if (errorCodeOf(error) === 'ENOENT') return null;
    throw error;
  }
}
