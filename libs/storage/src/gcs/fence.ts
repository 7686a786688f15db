import { randomUUID } from 'node:crypto';
import { mapConcurrent } from '@laketender/common/concurrency';
import { AnnouncedFence, DELETE_CONCURRENCY, revokeFencedOut } from '../object-store/announced-fence.ts';
import { codedError } from '../object-store/errors.ts';
import { inDeletionOrder } from '../object-store/keys.ts';
import { sourceOf, type ObjectFence, type ObjectStore } from '../object-store/object-store.ts';
import type { Bucket } from './bucket.ts';
import { cancelUpload, upload } from './upload.ts';

// On GCS, a write is revoked by cancelling its resumable upload. A delete depends on its object's metageneration, and
// is revoked by changing the object's metadata. Neither needs a clock.

const MAX_ROUNDS = 3;

export function gcsFence(store: ObjectStore, bucket: Bucket, root: string, marker: string): ObjectFence {
  const fence: AnnouncedFence = new AnnouncedFence(store, root, marker, async (keys) => {
    // A delete whose object has changed is tried again, and then finds whether a takeover was the cause.
    for (let round = 0; keys.length > 0; round++) {
      if (round === MAX_ROUNDS)
        throw codedError('ESTALE', 'it changed each time that we were about to delete it');
      keys = await deleteRevocably(fence, bucket, keys);
    }
  });
  return {
    put: (key, source, options = {}) => upload(bucket, key, source, options, fence.guardOf(key)),
    delete: (keys) => fence.delete(keys),
  };
}

export function stopFencedOutChanges(store: ObjectStore, bucket: Bucket, root: string): Promise<void> {
  return revokeFencedOut(store, root, async ({ uploads = [], deletes = [] }) => {
    for (const { id } of uploads) await cancelUpload(bucket, id);
    const body = sourceOf(Buffer.from(JSON.stringify({ metadata: { 'laketender-kept': randomUUID() } })));
    const headers = { 'content-type': 'application/json' };
    await mapConcurrent(DELETE_CONCURRENCY, deletes, ({ key, revision }) =>
      bucket.send({
        method: 'PATCH',
        key,
        query: conditionsOf(revision),
        headers,
        body,
        accepts: [404, 412],
      }),
    );
  });
}

/** Returns the keys whose objects had changed since they were announced. */
async function deleteRevocably(fence: AnnouncedFence, bucket: Bucket, keys: string[]): Promise<string[]> {
  const objects = await mapConcurrent(DELETE_CONCURRENCY, keys, (key) => bucket.metadataOf(key));
  const revisions = new Map(
    objects.flatMap((each) => (each ? [[each.name, `${each.generation}.${each.metageneration}`]] : [])),
  );
  const deletes = [...revisions].map(([key, revision]) => ({ key: fence.relative(key), revision }));
  const changed: string[] = [];
  await fence.announcing({ deletes }, async () => {
    for (const wave of inDeletionOrder([...revisions.keys()])) {
      await mapConcurrent(DELETE_CONCURRENCY, wave, async (key) => {
        const query = conditionsOf(revisions.get(key)!);
        if ((await bucket.send({ method: 'DELETE', key, query, accepts: [404, 412] })).status === 412)
          changed.push(key);
      });
    }
  });
  return changed;
}

function conditionsOf(revision: string): Record<string, string | undefined> {
  const [ifGenerationMatch, ifMetagenerationMatch] = revision.split('.');
  return { ifGenerationMatch, ifMetagenerationMatch };
}
