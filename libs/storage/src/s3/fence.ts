import { randomUUID } from 'node:crypto';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { parsing } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { fenceRemovedError } from '../object-store/errors.ts';
import type { ListedObject } from '../object-store/object-store.ts';
import { assertInside, OWN_FOLDER } from '../storage.ts';
import { orNull, type Bucket } from './bucket.ts';
import { deleteBeforeExpiry } from './expiring-delete.ts';
import { statusOf } from './failure.ts';
import { abortUpload, type UploadGuard } from './upload.ts';

// S3 cannot make a change of one key depend on another key. So a fenced change first writes an announcement,
// and then checks the fence. Whoever removes a fence then stops every change announced under it: an upload by
// aborting it, and a delete by waiting until its signature has expired. Either the check sees that the fence
// is gone, or the remover sees the announcement.

/**
 * Announces a fenced upload, or a batch of deletes if `upload` is absent. Keys are relative to the table,
 * since the table may be copied.
 */
interface Announcement {
  fence: string;
  upload?: { key: string; id: string };
}

const ANNOUNCEMENTS = `${OWN_FOLDER}/changes/`;
const DELETE_CONCURRENCY = 16;
const DELETES_PER_BATCH = 4 * DELETE_CONCURRENCY;
const MAX_ATTEMPTS = 5;
/** Times in listings and signatures can be whole seconds. */
const ROUNDING_MS = 1000;

/** A fence on S3 is a folder's marker, which s3a leaves out when Hudi lists the files among its markers. */
export class S3Fence {
  private readonly bucket: Bucket;
  private readonly root: string;
  private readonly key: string;
  private readonly gathered: string[][] = [];
  private nextDeletion: Promise<void> | undefined;

  /** `root` is the table's prefix, with its slash. */
  constructor(bucket: Bucket, root: string, key: string) {
    this.bucket = bucket;
    this.root = root;
    this.key = key;
  }

  guardFor(key: string): UploadGuard {
    return (id, sendParts, complete) =>
      this.announcing({ key: key.slice(this.root.length), id }, complete, sendParts);
  }

  /** Deletes keys under the fence. Calls made together share one announcement and one check of the fence. */
  delete(keys: string[]): Promise<void> {
    this.gathered.push(keys);
    return (this.nextDeletion ??= setImmediate().then(() => {
      this.nextDeletion = undefined;
      return this.deleteAll(this.gathered.splice(0).flat());
    }));
  }

  private async deleteAll(keys: string[]): Promise<void> {
    if (keys.length === 0 && !(await this.bucket.head(this.key))) throw fenceRemovedError();
    for (let at = 0; at < keys.length; at += DELETES_PER_BATCH) {
      await this.deleteInTime(keys.slice(at, at + DELETES_PER_BATCH));
    }
  }

  private async deleteInTime(keys: string[]): Promise<void> {
    const connection = await this.bucket.connect();
    const left = new Set(keys);
    let signedAt = 0;
    const deleteRest = (): Promise<void> => {
      signedAt = connection.now();
      return this.announcing(undefined, async () => {
        await mapConcurrent(DELETE_CONCURRENCY, [...left], async (key) => {
          await deleteBeforeExpiry(this.bucket, key, signedAt);
          left.delete(key);
        });
      });
    };
    const mayHaveExpired = (error: unknown): boolean =>
      statusOf(error) === 403 &&
      connection.now() - signedAt > this.bucket.deleteSeconds * 1000 - 2 * ROUNDING_MS;
    await retry(deleteRest, { shouldRetry: mayHaveExpired, maxAttempts: MAX_ATTEMPTS });
  }

  private async announcing(
    upload: Announcement['upload'],
    change: () => Promise<void>,
    prepare?: () => Promise<void>,
  ): Promise<void> {
    const announcement: Announcement = { fence: this.key.slice(this.root.length), upload };
    const key = this.root + ANNOUNCEMENTS + randomUUID();
    await this.bucket.put(key, Buffer.from(JSON.stringify(announcement)));
    await prepare?.();
    const isFencePresent = await this.bucket.head(this.key);
    // After a failure the announcement stays until the fence is removed, since a request may still be in
    // transit.
    if (isFencePresent) await change();
    await this.bucket.delete(key);
    if (!isFencePresent) throw fenceRemovedError();
  }
}

/** When this returns, no change that was announced under a removed fence can take effect any more. */
export async function stopFencedOutChanges(bucket: Bucket, root: string): Promise<void> {
  const listed = await bucket.list(root + ANNOUNCEMENTS, { isDeep: true });
  const announcements = listed.filter(({ key }) => !key.endsWith('/'));
  await mapConcurrent(DELETE_CONCURRENCY, announcements, (object) => stopIfFencedOut(bucket, root, object));
}

async function stopIfFencedOut(
  bucket: Bucket,
  root: string,
  { key, modifiedMs }: ListedObject,
): Promise<void> {
  const found = await orNull(bucket.get(key));
  if (!found) return;
  const name = `s3://${bucket.name}/${key}`;
  const { fence, upload } = parsing(name, 'the announcement of a change', () => {
    const parsed = JSON.parse(found.bytes.toString()) as Announcement;
    for (const path of [parsed.fence, parsed.upload?.key ?? ''])
      assertInside(`s3://${bucket.name}/${root}`, path);
    return parsed;
  });
  if (await bucket.head(root + fence)) return;
  if (upload) {
    await abortUpload(bucket, root + upload.key, upload.id);
  } else {
    // The deletes were signed with a time before that of their announcement.
    const expiry = modifiedMs + bucket.deleteSeconds * 1000 + 2 * ROUNDING_MS;
    await sleep(Math.max(0, expiry - (await bucket.connect()).now()));
  }
  await bucket.delete(key);
}
