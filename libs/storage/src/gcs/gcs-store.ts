import { replacedError } from '../object-store/errors.ts';
import { rangeHeaderOf } from '../object-store/byte-ranges.ts';
import type {
  GetOptions,
  ListedObject,
  ListOptions,
  ObjectFence,
  ObjectStore,
  PutOptions,
  Source,
} from '../object-store/object-store.ts';
import type { SettingsReader } from '../settings.ts';
import type { VersionedBytes } from '../versioned-storage.ts';
import { Bucket, type GcsObject } from './bucket.ts';
import { gcsFence, stopFencedOutChanges } from './fence.ts';
import { generationOf, upload } from './upload.ts';

interface Page {
  items?: GcsObject[];
  prefixes?: string[];
  nextPageToken?: string;
}

/** One bucket of Google Cloud Storage as an `ObjectStore`. An object's version is its generation. */
export class GcsStore implements ObjectStore {
  readonly url: string;
  readonly comparesVersions = true;
  private readonly bucket: Bucket;

  constructor(bucket: string, settings: SettingsReader) {
    this.url = `gs://${bucket}`;
    this.bucket = new Bucket(bucket, settings);
  }

  now(): number {
    return this.bucket.clock.now();
  }

  async list(
    prefix: string,
    { isDeep = false, limit = Infinity }: ListOptions = {},
  ): Promise<ListedObject[]> {
    const query = { prefix, delimiter: isDeep ? undefined : '/', maxResults: String(Math.min(limit, 1000)) };
    const found = new Map<string, ListedObject>();
    let pageToken: string | undefined;
    do {
      const { body } = await this.bucket.send({ method: 'GET', query: { ...query, pageToken } });
      const { items = [], prefixes = [], nextPageToken } = JSON.parse(body.toString()) as Page;
      for (const key of prefixes) found.set(key, { key, size: 0, modifiedMs: 0 });
      for (const item of items) found.set(item.name, objectOf(item));
      pageToken = nextPageToken;
    } while (pageToken && found.size < limit);
    return [...found.values()];
  }

  async head(key: string): Promise<ListedObject | null> {
    const found = await this.bucket.metadataOf(key);
    return found && objectOf(found);
  }

  async get(key: string, { range, version }: GetOptions = {}): Promise<VersionedBytes | null> {
    const {
      status,
      headers,
      body: bytes,
    } = await this.bucket.send({
      method: 'GET',
      api: 'download',
      key,
      query: { alt: 'media' },
      headers: range && { range: rangeHeaderOf(range) },
      accepts: [404, 416],
    });
    if (status === 404) return null;
    // An empty object fails any range request, so it is fetched whole.
    if (status === 416 && version === undefined) return this.get(key);
    const generation = String(headers['x-goog-generation']);
    if (version !== undefined && generation !== version) throw replacedError();
    const size = Number(headers['content-range']?.split('/')[1] ?? bytes.length);
    return { bytes, size, version: generation, modifiedMs: Date.parse(headers['last-modified'] ?? '') };
  }

  put(key: string, source: Source, options: PutOptions = {}): Promise<boolean> {
    return upload(this.bucket, key, source, options);
  }

  async delete(key: string, version?: string): Promise<void> {
    await this.bucket.send({
      method: 'DELETE',
      key,
      query: { ifGenerationMatch: generationOf(version) },
      accepts: [404, 412],
    });
  }

  fence(root: string, marker: string): ObjectFence {
    return gcsFence(this, this.bucket, root, marker);
  }

  stopFencedOutChanges(root: string): Promise<void> {
    return stopFencedOutChanges(this, this.bucket, root);
  }
}

function objectOf({ name, size = '0', updated, generation }: GcsObject): ListedObject {
  return { key: name, size: Number(size), modifiedMs: Date.parse(updated), version: generation };
}
