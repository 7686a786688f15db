import { LRUCache } from 'lru-cache';
import type { VersionedBytes } from '../versioned-storage.ts';
import { folderKey, parentOf } from './keys.ts';
import type { GetOptions, ListedObject, ObjectStore } from './object-store.ts';

interface Entry extends VersionedBytes {
  /** Where `bytes` lie in the object. */
  offset: number;
  onDispose: () => void;
}

const MIB = 1024 * 1024;
/** Data files, plans and completed instants. Locks, heartbeats, properties and inflight instants change. */
const WRITTEN_ONCE = /\.(parquet|hfile|requested|clean|rollback|(delta|replace)?commit)$|\.log\.\d+_[\d-]+$/;

/** The entries of all caches, so that their memory is bounded in a process that serves many tables. */
const entries = new LRUCache<string, Entry>({
  maxSize: 32 * MIB,
  maxEntrySize: MIB,
  sizeCalculation: ({ bytes }) => Math.min(MIB, bytes.length + 512),
  ttl: 60_000,
  dispose: ({ onDispose }) => onDispose(),
});
const caches = new WeakMap<ObjectStore, ReadCache>();
let cacheCount = 0;

export function readCacheOf(store: ObjectStore): ReadCache {
  const cache = caches.get(store) ?? new ReadCache(store);
  caches.set(store, cache);
  return cache;
}

/**
 * Keeps the first answer for each file that Hudi writes only once: the whole of a small file, or the footer
 * of a large one. Such a file can still be deleted or replaced, so each listing of its folder drops the
 * answer unless it shows the same version. A read is thus never older than the listing that named the file.
 */
export class ReadCache {
  private readonly id = ++cacheCount;
  /** The keys that have an entry, by their folder. */
  private readonly folders = new Map<string, Set<string>>();
  /** Counts the changes that were made through this store. */
  private changes = 0;

  constructor(private readonly store: Pick<ObjectStore, 'get'>) {}

  async get(key: string, options: GetOptions = {}): Promise<VersionedBytes | null> {
    if (!WRITTEN_ONCE.test(key)) return this.store.get(key, options);
    const known = entries.get(this.nameOf(key));
    const answer = known && answerFrom(known, options);
    if (answer) return answer;
    const { changes } = this;
    const found = await this.store.get(key, options);
    const isFirst = options.version === undefined && changes === this.changes;
    // An empty plan may yet be filled.
    if (found && isFirst && found.bytes.length > 0 && found.bytes.length <= MIB)
      this.keep(key, found, boundsOf(found.size, options).start);
    return found;
  }

  /** `listed` is all that the folder with this prefix holds. */
  checkAgainst(prefix: string, listed: ListedObject[]): void {
    const keys = this.folders.get(prefix);
    if (!keys) return;
    const versions = new Map(listed.map(({ key, version }) => [key, version]));
    for (const key of [...keys]) {
      const name = this.nameOf(key);
      if (entries.peek(name, { allowStale: true })?.version !== versions.get(key)) entries.delete(name);
    }
  }

  /** Runs a change of these keys, and drops what is known of them, whether or not it succeeds. */
  async changing<T>(keys: string[], change: () => Promise<T>): Promise<T> {
    try {
      return await change();
    } finally {
      for (const key of keys.filter((each) => WRITTEN_ONCE.test(each))) {
        this.changes++;
        entries.delete(this.nameOf(key));
      }
    }
  }

  private keep(key: string, found: VersionedBytes, offset: number): void {
    const folder = folderKey(parentOf(key));
    const onDispose = (): void => {
      const keys = this.folders.get(folder);
      if (keys?.delete(key) && keys.size === 0) this.folders.delete(folder);
    };
    entries.set(this.nameOf(key), { ...found, bytes: Buffer.from(found.bytes), offset, onDispose });
    this.folders.set(folder, (this.folders.get(folder) ?? new Set<string>()).add(key));
  }

  private nameOf(key: string): string {
    return `${this.id} ${key}`;
  }
}

function answerFrom(entry: Entry, options: GetOptions): VersionedBytes | undefined {
  const { bytes, offset, size, version, modifiedMs } = entry;
  const { start, end } = boundsOf(size, options);
  if ((options.version ?? version) !== version || start < offset || end > offset + bytes.length)
    return undefined;
  return { bytes: Buffer.from(bytes.subarray(start - offset, end - offset)), size, version, modifiedMs };
}

function boundsOf(size: number, { range }: GetOptions): { start: number; end: number } {
  if (!range) return { start: 0, end: size };
  if ('last' in range) return { start: Math.max(0, size - range.last), end: size };
  return { start: range.offset, end: Math.min(size, range.offset + range.length) };
}
