import { randomUUID } from 'node:crypto';
import { fenceRemovedError, replacedError } from '@laketender/storage/object-store/errors';
import { ObjectStorage } from '@laketender/storage/object-store/object-storage';
import type {
  GetOptions,
  ListedObject,
  ListOptions,
  ObjectFence,
  ObjectStore,
  PutOptions,
  Source,
} from '@laketender/storage/object-store/object-store';
import type { StorageProvider } from '@laketender/storage/provider';
import type { VersionedBytes } from '@laketender/storage/versioned-storage';

// A whole storage in one file, as docs/contributing/adding-a-storage.md describes it.

const stores = new Map<string, MemoryStore>();

/** `memory://BUCKET/PREFIX`, which lives as long as this process. */
export const memoryProvider: StorageProvider = {
  name: 'memory',
  schemes: ['memory'],
  isLocal: false,
  locks: ['storage'],
  fields: [],
  normalize: (url) => `memory://${partsOf(url).join('/')}`,
  open(location) {
    const [bucket, ...folders] = partsOf(location);
    const url = `memory://${bucket}`;
    const store = stores.get(url) ?? new MemoryStore(url);
    stores.set(url, store);
    return new ObjectStorage(store, folders.join('/'));
  },
  failureDomainOf: () => undefined,
  hadoop: {
    urlOf: (location) => location,
    spellingsOf: (location) => [location],
    locationsOf: () => [],
    settings: () => Promise.resolve({}),
    classes: {},
  },
};

class MemoryStore implements ObjectStore {
  readonly comparesVersions = true;
  private readonly objects = new Map<string, VersionedBytes>();

  constructor(readonly url: string) {}

  now(): number {
    return Date.now();
  }

  async list(prefix: string, { isDeep }: ListOptions = {}): Promise<ListedObject[]> {
    const listed = new Map<string, ListedObject>();
    for (const [key, { size, modifiedMs }] of this.objects) {
      if (!key.startsWith(prefix)) continue;
      const folder = isDeep ? '' : key.slice(0, key.indexOf('/', prefix.length) + 1);
      listed.set(folder || key, folder ? { key: folder, size: 0, modifiedMs: 0 } : { key, size, modifiedMs });
    }
    return [...listed.values()];
  }

  async head(key: string): Promise<ListedObject | null> {
    const found = this.objects.get(key);
    return found ? { key, size: found.size, modifiedMs: found.modifiedMs } : null;
  }

  async get(key: string, { range, version }: GetOptions = {}): Promise<VersionedBytes | null> {
    const found = this.objects.get(key);
    if (!found) return null;
    if (version !== undefined && version !== found.version) throw replacedError();
    let { bytes } = found;
    if (range && 'last' in range) bytes = bytes.subarray(-range.last);
    else if (range) bytes = bytes.subarray(range.offset, range.offset + range.length);
    return { ...found, bytes: Buffer.from(bytes) };
  }

  async put(key: string, source: Source, { expected }: PutOptions = {}, marker?: string): Promise<boolean> {
    const bytes = Buffer.from(await source.read(0, source.size));
    if (marker !== undefined && !this.objects.has(marker)) throw fenceRemovedError();
    if (expected !== undefined && expected !== (this.objects.get(key)?.version ?? null)) return false;
    this.objects.set(key, { bytes, size: bytes.length, version: randomUUID(), modifiedMs: this.now() });
    return true;
  }

  async delete(key: string, version?: string): Promise<void> {
    if (version === undefined || version === this.objects.get(key)?.version) this.objects.delete(key);
  }

  /** Nothing is awaited between the check of the marker and the change, so the two are one step. */
  fence(_root: string, marker: string): ObjectFence {
    return {
      put: (key, source, options) => this.put(key, source, options, marker),
      delete: async (keys) => {
        if (!this.objects.has(marker)) throw fenceRemovedError();
        for (const key of keys) this.objects.delete(key);
      },
    };
  }

  /** A change that has passed its check is complete, so there is none to stop. */
  async stopFencedOutChanges(): Promise<void> {}
}

function partsOf(url: string): string[] {
  return url.split('/').slice(1).filter(Boolean);
}
