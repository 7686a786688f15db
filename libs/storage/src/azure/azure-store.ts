import { buffer } from 'node:stream/consumers';
import type {
  BlobItem,
  ContainerClient,
  ContainerListBlobHierarchySegmentResponse,
} from '@azure/storage-blob';
import { AnnouncedFence, outwait, revokeFencedOut, type Expiry } from '../object-store/announced-fence.ts';
import { replacedError } from '../object-store/errors.ts';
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
import { connect, type Connection } from './connection.ts';
import { causeOf, orNull, statusOf, withPlainCause } from './failure.ts';
import { upload } from './upload.ts';
import type { AzureContainer } from './url.ts';

/** Both of Hadoop's drivers, and a Data Lake account itself, show a folder as an empty blob with this metadata. */
const FOLDER = 'hdi_isfolder';
const PAGE_SIZE = 5000;

/**
 * One container as an `ObjectStore`. The key `FOLDER/` is the blob `FOLDER` with a folder's metadata. A fenced change
 * has a signature that expires, and a takeover waits that out.
 */
export class AzureStore implements ObjectStore {
  readonly url: string;
  readonly comparesVersions = true;
  private opened: Connection | undefined;

  /** A fenced request must start within `changeSeconds`, and then end within as many again. */
  constructor(
    private readonly address: AzureContainer,
    private readonly settings: SettingsReader,
    private readonly changeSeconds = 10,
  ) {
    this.url = address.url;
  }

  now(): number {
    return this.opened?.clock.now() ?? Date.now();
  }

  async list(prefix: string, { isDeep = false, limit }: ListOptions = {}): Promise<ListedObject[]> {
    // A folder's own marker does not start with its prefix. Only a plain listing can do without it.
    const marker = prefix.endsWith('/') && (isDeep || limit !== undefined) ? await this.head(prefix) : null;
    const found = new Map(marker ? [[marker.key, marker]] : []);
    await this.using(async ({ container }) => {
      const options = { prefix, includeMetadata: true };
      const paging = { maxPageSize: limit ?? PAGE_SIZE };
      const pages = isDeep
        ? container.listBlobsFlat(options).byPage(paging)
        : container.listBlobsByHierarchy('/', options).byPage(paging);
      for await (const page of pages) {
        const segment: ContainerListBlobHierarchySegmentResponse['segment'] = this.seen(page).segment;
        for (const { name: key } of segment.blobPrefixes ?? [])
          found.set(key, { key, size: 0, modifiedMs: 0 });
        for (const object of segment.blobItems.map(objectOf)) found.set(object.key, object);
        if (found.size >= (limit ?? Infinity)) break;
      }
    });
    return [...found.values()];
  }

  head(key: string): Promise<ListedObject | null> {
    return this.using(async ({ container }) => {
      const found = await orNull(container.getBlobClient(nameOf(key)).getProperties());
      if (!found || isFolder(this.seen(found)) !== key.endsWith('/')) return null;
      return { key, size: found.contentLength ?? 0, modifiedMs: found.lastModified?.getTime() ?? 0 };
    });
  }

  async get(key: string, { range, version }: GetOptions = {}): Promise<VersionedBytes | null> {
    // Azure has no range that counts from the end.
    const size = range && 'last' in range ? ((await this.head(key))?.size ?? 0) : 0;
    const part =
      range && 'last' in range ? { offset: Math.max(0, size - range.last), length: undefined } : range;
    return this.using(async ({ container }) => {
      const download = (offset?: number, length?: number) =>
        container
          .getBlobClient(key)
          .download(offset, length, { conditions: { ifMatch: version }, maxRetryRequests: 5 });
      const found = await orNull(
        download(part?.offset, part?.length).catch((error: unknown) => {
          // An empty blob fails any range request, so it is fetched whole.
          if (statusOf(error) === 416 && version === undefined) return download();
          throw statusOf(error) === 412 ? replacedError() : error;
        }),
      );
      if (!found) return null;
      const bytes = await buffer(this.seen(found).readableStreamBody!);
      const whole = Number(found.contentRange?.split('/')[1] ?? bytes.length);
      return isFolder(found)
        ? null
        : { bytes, size: whole, version: found.etag ?? '', modifiedMs: found.lastModified?.getTime() ?? 0 };
    });
  }

  put(key: string, source: Source, options: PutOptions = {}): Promise<boolean> {
    return this.using(({ container }) =>
      key.endsWith('/') ? makeFolder(container, key) : upload(container, key, source, options),
    );
  }

  delete(key: string, version?: string): Promise<void> {
    return this.using(({ container }) => remove(container, key, version));
  }

  fence(root: string, marker: string): ObjectFence {
    const clientAt = async (signedAt: number): Promise<ContainerClient> =>
      (await this.connect()).expiring(signedAt + this.changeSeconds * 1000, this.changeSeconds);
    const expiry = this.expiryAfter(this.changeSeconds);
    const fence: AnnouncedFence = new AnnouncedFence(this, root, marker, (keys) =>
      fence.deleteBeforeExpiry(expiry, keys, async (key, signedAt) => remove(await clientAt(signedAt), key)),
    );
    return {
      put: (key, source, options = {}) =>
        this.using(({ container }) =>
          upload(container, key, source, options, (publish) =>
            fence.beforeExpiry(expiry, async (signedAt) => void (await publish(await clientAt(signedAt)))),
          ),
        ),
      delete: (keys) => withPlainCause(fence.delete(keys)),
    };
  }

  stopFencedOutChanges(root: string): Promise<void> {
    return revokeFencedOut(this, root, (_, announcedMs) =>
      outwait(this.expiryAfter(2 * this.changeSeconds), announcedMs),
    );
  }

  private expiryAfter(seconds: number): Expiry {
    const now = async (): Promise<number> => (await this.connect()).clock.atLeast();
    return { seconds, now, isRefusal: (error) => statusOf(error) === 403 };
  }

  private seen<Response extends { date?: Date }>(response: Response): Response {
    this.opened?.clock.record(response.date?.toUTCString());
    return response;
  }

  private async connect(): Promise<Connection> {
    return (this.opened = await connect(this.address, await this.settings()));
  }

  private using<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    return withPlainCause(this.connect().then(work));
  }
}

function nameOf(key: string): string {
  return key.replace(/\/$/, '');
}

function isFolder({ metadata }: { metadata?: Record<string, string> }): boolean {
  return Object.entries(metadata ?? {}).some(
    ([name, value]) => name.toLowerCase() === FOLDER && value === 'true',
  );
}

function objectOf(blob: BlobItem): ListedObject {
  const { contentLength: size = 0, lastModified, etag } = blob.properties;
  // A listing leaves out the quotes that a download puts around an ETag.
  const version = etag && `"${etag.replaceAll('"', '')}"`;
  return {
    key: isFolder(blob) ? `${blob.name}/` : blob.name,
    size,
    modifiedMs: lastModified.getTime(),
    version,
  };
}

async function makeFolder(container: ContainerClient, key: string): Promise<boolean> {
  const options = { metadata: { [FOLDER]: 'true' }, conditions: { ifNoneMatch: '*' } };
  await container
    .getBlockBlobClient(nameOf(key))
    .upload('', 0, options)
    .catch((error: unknown) => {
      if (![409, 412].includes(statusOf(error) ?? 0)) throw error;
    });
  return true;
}

async function remove(container: ContainerClient, key: string, version?: string): Promise<void> {
  const request = container.getBlobClient(nameOf(key)).delete({ conditions: { ifMatch: version } });
  await orNull(request).catch((error: unknown) => {
    // In a Data Lake account, a folder stays if a file has come into it since it was listed.
    if (causeOf(error) !== 'ConditionNotMet' && causeOf(error) !== 'DirectoryIsNotEmpty') throw error;
  });
}
