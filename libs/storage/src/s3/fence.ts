import { mapConcurrent } from '@laketender/common/concurrency';
import {
  AnnouncedFence,
  DELETE_CONCURRENCY,
  outwait,
  revokeFencedOut,
  type Expiry,
} from '../object-store/announced-fence.ts';
import type { ObjectFence, ObjectStore } from '../object-store/object-store.ts';
import type { Bucket } from './bucket.ts';
import { deleteBeforeExpiry } from './expiring-delete.ts';
import { statusOf, withPlainCause } from './failure.ts';
import { abortUpload, upload } from './upload.ts';

// On S3, a write is revoked by aborting its multipart upload, and a delete by waiting until its signature has
// expired.

export function s3Fence(store: ObjectStore, bucket: Bucket, root: string, marker: string): ObjectFence {
  const fence: AnnouncedFence = new AnnouncedFence(store, root, marker, (keys) =>
    fence.deleteBeforeExpiry(expiryOf(bucket), keys, (key, signedAt) =>
      deleteBeforeExpiry(bucket, key, signedAt),
    ),
  );
  return {
    // Only a multipart upload can be revoked, so even a small object is written as one.
    put: (key, source, options) =>
      withPlainCause(upload(bucket, key, source, { ...options, guard: fence.guardOf(key) })),
    putInOrder: (writes) =>
      withPlainCause(
        fence.putInOrder(
          writes.map(({ key, source, options }) => ({
            key,
            run: (guard) => upload(bucket, key, source, { ...options, guard }),
          })),
        ),
      ),
    delete: (keys) => withPlainCause(fence.delete(keys)),
  };
}

export function stopFencedOutChanges(store: ObjectStore, bucket: Bucket, root: string): Promise<void> {
  return revokeFencedOut(store, root, async ({ uploads }, announcedMs) => {
    if (!uploads) return outwait(expiryOf(bucket), announcedMs);
    await mapConcurrent(DELETE_CONCURRENCY, uploads, ({ key, id }) => abortUpload(bucket, key, id));
  });
}

function expiryOf(bucket: Bucket): Expiry {
  return {
    seconds: bucket.deleteSeconds,
    now: async () => (await bucket.connect()).clock.atLeast(),
    isRefusal: (error) => statusOf(error) === 403,
  };
}
