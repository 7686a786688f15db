import { errorCodeOf } from '../errors.ts';
import type { Storage } from '../storage/storage.ts';
import { decodeOwner, type Owner } from './owner.ts';

/** A lock file or a heartbeat, as it is now. */
export interface OwnedFile {
  bytes: Buffer;
  modifiedMs: number;
  /** Null if it is Hudi's, or anyone else's. */
  owner: Owner | null;
}

export async function readOwnedFile(storage: Storage, path: string): Promise<OwnedFile | null> {
  try {
    // Bytes before age: if the file changes hands between the two, its owner looks younger and never older.
    const bytes = await storage.read(path);
    const entry = await storage.stat(path);
    return entry && { bytes, modifiedMs: entry.modifiedMs, owner: decodeOwner(bytes) };
  } catch (error) {
    if (errorCodeOf(error) === 'ENOENT') return null;
    throw error;
  }
}
