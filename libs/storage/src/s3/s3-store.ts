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
import type { VersionedBytes } from '../versioned-storage.ts';
import { Bucket, orNull, type BucketOptions } from './bucket.ts';
import { statusOf, withPlainCause } from './failure.ts';
import { S3Fence, stopFencedOutChanges } from './fence.ts';
import { PART_BYTES, upload } from './upload.ts';

/** One S3 bucket as an `ObjectStore`. It chooses the requests, and turns the SDK's errors into plain causes. */
export class S3Store implements ObjectStore {
  readonly url: string;
  readonly bucket: Bucket;

  constructor(bucket: string, options: BucketOptions = {}) {
    this.url = `s3://${bucket}`;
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
    return withPlainCause(
      source.size > PART_BYTES
        ? upload(this.bucket, key, source, options)
        : this.bucket.put(key, await source.read(0, source.size), options.expected),
    );
  }

  delete(key: string, version?: string): Promise<void> {
    return withPlainCause(this.bucket.delete(key, version));
  }

  fence(root: string, marker: string): ObjectFence {
    const fence = new S3Fence(this.bucket, root, marker);
    return {
      // Only a multipart upload can be revoked, so even a small object is written as one.
      put: (key, source, options) =>
        withPlainCause(upload(this.bucket, key, source, { ...options, guard: fence.guardFor(key) })),
      delete: (keys) => withPlainCause(fence.delete(keys)),
    };
  }

  stopFencedOutChanges(root: string): Promise<void> {
    return withPlainCause(stopFencedOutChanges(this.bucket, root));
  }
}

function rangeHeaderOf(range: NonNullable<GetOptions['range']>): string {
  return 'last' in range
    ? `bytes=-${range.last}`
    : `bytes=${range.offset}-${range.offset + range.length - 1}`;
}
