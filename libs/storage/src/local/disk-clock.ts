import { LRUCache } from 'lru-cache';

// A shared disk dates files by its server's clock. Each of our writes measures that clock's offset from this
// machine's.

/** A file's time is coarser than the clock that it is taken from. */
const SAME_TIME_MS = 50;

/** Each disk's clock offset, kept by table root, since a service opens its storage more than once. */
const offsets = new LRUCache<string, number>({ max: 1000 });

export function diskTimeAt(root: string): number {
  return Date.now() + (offsets.get(root) ?? 0);
}

/**
 * Records the disk's clock offset, from the modification time of a file or folder that we have just created
 * below the root. `startedAt` is when we began to create it.
 */
export function recordDiskTime(root: string, startedAt: number, modifiedMs: number): void {
  const now = Date.now();
  const isSame = modifiedMs >= startedAt - SAME_TIME_MS && modifiedMs <= now + SAME_TIME_MS;
  // If we were slow to read the time, the disk's clock seems further behind than it is. That errs towards
  // younger files and earlier instants.
  offsets.set(root, isSame ? 0 : Math.floor(modifiedMs) - now);
}
