import { rangeHeaderOf } from '../object-store/byte-ranges.ts';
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
import type { ExpectedVersion, VersionedBytes } from '../versioned-storage.ts';
import { Bucket, orNull, type BucketOptions } from './bucket.ts';
import { statusOf, withPlainCause } from './failure.ts';
import { s3Fence, stopFencedOutChanges } from './fence.ts';
import { PART_BYTES, upload } from './upload.ts';
import { keepsOldVersions } from './versioning.ts';

/** One S3 bucket as an `ObjectStore`. It chooses the requests, and turns the SDK's errors into plain causes. */
export class S3Store implements ObjectStore {
  readonly url: string;
  readonly comparesVersions: boolean;
  readonly bucket: Bucket;

  constructor(bucket: string, options: BucketOptions = {}) {
    const { dialect = 's3' } = options;
    this.url = `${dialect}://${bucket}`;
    this.comparesVersions = dialect === 's3';
    this.bucket = new Bucket(bucket, options);
  }

  now(): number {
    return this.bucket.now();
  }

  list(prefix: string, options?: ListOptions): Promise<ListedObject[]> {
    return withPlainCause(this.bucket.list(prefix, options));
  }

  head(key: string): Promise<ListedObject | null> {
    return withPlainCause(this.bucket.head(key));
  }

  get(key: string, { range, version }: GetOptions = {}): Promise<VersionedBytes | null> {
    const request = this.bucket
      .get(key, { Range: range && rangeHeaderOf(range), IfMatch: version })
      .catch((error: unknown) => {
        // An empty object fails any range request, so it is fetched whole.
        if (statusOf(error) === 416 && version === undefined) return this.bucket.get(key);
        throw statusOf(error) === 412 ? replacedError(error) : error;
      });
    return withPlainCause(orNull(request));
  }

  async put(key: string, source: Source, options: PutOptions = {}): Promise<boolean> {
    if (source.size > PART_BYTES) return withPlainCause(upload(this.bucket, key, source, options));
    return (await this.swap(key, await source.read(0, source.size), options.expected)) !== null;
  }

  swap(
    key: string,
    bytes: Uint8Array,
    expected: ExpectedVersion,
  ): Promise<{ version: string | undefined } | null> {
    return withPlainCause(this.bucket.put(key, bytes, expected));
  }

  delete(key: string, version?: string): Promise<void> {
    return withPlainCause(this.bucket.delete(key, version));
  }

  fence(root: string, marker: string): ObjectFence {
    return s3Fence(this, this.bucket, root, marker);
  }

  stopFencedOutChanges(root: string): Promise<void> {
    return withPlainCause(stopFencedOutChanges(this, this.bucket, root));
  }

  keepsOldVersions(prefix: string): Promise<boolean> {
    return withPlainCause(keepsOldVersions(this.bucket, prefix));
  }
}
