import { LRUCache } from 'lru-cache';

// A shared disk dates files by its server's clock. Each of our writes shows how far that is from this machine's.

/** A file's time is coarser than the clock that it is taken from. */
const SAME_TIME_MS = 50;

/** By the root of a table, since a service opens its storage more than once. */
const offsets = new LRUCache<string, number>({ max: 1000 });

export function diskTimeAt(root: string): number {
  return Date.now() + (offsets.get(root) ?? 0);
}

/** Takes the modification time of what we have just made below the root, which we began at `startedAt`. */
export function learnDiskTime(root: string, startedAt: number, modifiedMs: number): void {
  const now = Date.now();
  const isSame = modifiedMs >= startedAt - SAME_TIME_MS && modifiedMs <= now + SAME_TIME_MS;
  // If we were slow to look, the disk seems further behind. That errs towards younger files and earlier instants.
  offsets.set(root, isSame ? 0 : Math.floor(modifiedMs) - now);
}
