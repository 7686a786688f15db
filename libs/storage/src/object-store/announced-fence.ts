import { randomUUID } from 'node:crypto';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { parsing } from '@laketender/common/errors';
import { retry } from '@laketender/common/retry';
import { assertInside, OWN_FOLDER } from '../storage.ts';
import { fenceRemovedError } from './errors.ts';
import { inDeletionOrder } from './keys.ts';
import { sourceOf, type ListedObject, type ObjectStore } from './object-store.ts';
import { UploadBatcher, type Upload } from './upload-batch.ts';
import type { UploadGuard } from './upload-guard.ts';

// An object store cannot make a change of one key depend on another key. So a fenced change is prepared as a
// request that can be revoked. It writes an announcement, and then checks the fence. Whoever removes a fence
// then revokes every change that was announced under it. Either the check sees that the fence is gone, or the
// remover sees the announcement.

/**
 * What a takeover must revoke. With no field, it waits until the change's signature has expired. Keys are
 * relative to the table, since the table may be copied.
 */
export interface Revocable {
  uploads?: { key: string; id: string }[] | undefined;
  /** Deletes, each on the condition that its object still has this revision. */
  deletes?: { key: string; revision: string }[] | undefined;
}

/** A lone upload is stored as `upload`, which is the only form that earlier releases know. */
type Announcement = Revocable & { fence: string; upload?: { key: string; id: string } };

/** How long the signature of a request is valid, and how the store refuses one that is not. */
export interface Expiry {
  seconds: number;
  /** The store's time. It can be behind, but must never be ahead. */
  now(): Promise<number>;
  isRefusal(error: unknown): boolean;
}

const ANNOUNCEMENTS = `${OWN_FOLDER}/changes/`;
export const DELETE_CONCURRENCY = 16;
const DELETES_PER_BATCH = 4 * DELETE_CONCURRENCY;
const MAX_ATTEMPTS = 5;
/** A batch checks its fence again after this long, so a process that was frozen does not go on with the rest. */
const CHECK_VALID_MS = 1000;
/** Times in listings and signatures can be whole seconds. */
const ROUNDING_MS = 1000;

/** A fence is a folder's marker, which Hadoop leaves out when Hudi lists the files among its markers. */
export class AnnouncedFence {
  private readonly gathered: string[][] = [];
  private nextDeletion: Promise<void> | undefined;
  private readonly batcher = new UploadBatcher({
    guardOf: (key) => this.guardOf(key),
    announce: (uploads, sendParts, complete) =>
      this.announcing(
        { uploads: uploads.map(({ key, id }) => ({ key: this.relative(key), id })) },
        complete,
        sendParts,
      ),
  });

  /** `root` is the table's prefix, with its slash. `deleteBatch` must announce its deletes. */
  constructor(
    private readonly store: ObjectStore,
    private readonly root: string,
    private readonly marker: string,
    private readonly deleteBatch: (keys: string[]) => Promise<void>,
  ) {}

  /** Returns a key as an announcement holds it. */
  relative(key: string): string {
    return key.slice(this.root.length);
  }

  guardOf(key: string): UploadGuard {
    return (id, sendParts, complete) =>
      this.announcing({ uploads: [{ key: this.relative(key), id }] }, complete, sendParts);
  }

  /** See `UploadBatcher.putInOrder`. */
  putInOrder(uploads: Upload[]): Promise<number> {
    return this.batcher.putInOrder(uploads);
  }

  /** Deletes keys under the fence. Calls made together share one announcement and one check of the fence. */
  delete(keys: string[]): Promise<void> {
    this.gathered.push(keys);
    return (this.nextDeletion ??= setImmediate().then(() => {
      this.nextDeletion = undefined;
      return this.deleteAll(this.gathered.splice(0).flat());
    }));
  }

  /**
   * Announces a change, and makes it if the fence still stands. `prepare` runs between the two. A change of
   * several steps calls `checkFenceIfDue` before each.
   */
  async announcing(
    { uploads, ...others }: Revocable,
    change: (checkFenceIfDue: () => Promise<void>) => Promise<void>,
    prepare?: () => Promise<void>,
  ): Promise<void> {
    const announcement: Announcement = {
      fence: this.relative(this.marker),
      ...(uploads?.length === 1 ? { upload: uploads[0]! } : { uploads }),
      ...others,
    };
    const key = this.root + ANNOUNCEMENTS + randomUUID();
    await this.store.put(key, sourceOf(Buffer.from(JSON.stringify(announcement))));
    await prepare?.();
    let checkedAt = Date.now();
    const checkFenceIfDue = async (): Promise<void> => {
      if (Math.abs(Date.now() - checkedAt) < CHECK_VALID_MS) return;
      const startedAt = Date.now();
      if (!(await this.store.head(this.marker))) throw fenceRemovedError();
      checkedAt = startedAt;
    };
    const isFencePresent = await this.store.head(this.marker);
    // After a failure the announcement stays until the fence is removed, since a request may still be in
    // transit.
    if (isFencePresent) await change(checkFenceIfDue);
    await this.store.delete(key);
    if (!isFencePresent) throw fenceRemovedError();
  }

  /** Makes a change whose requests are signed at the given time, and starts again if they expired on the way. */
  async beforeExpiry(expiry: Expiry, change: (signedAt: number) => Promise<void>): Promise<void> {
    let mayHaveExpired = false;
    const attempt = async (): Promise<void> => {
      const signedAt = await expiry.now();
      await this.announcing({}, () => change(signedAt)).catch(async (error: unknown) => {
        mayHaveExpired = (await expiry.now()) - signedAt > expiry.seconds * 1000 - 2 * ROUNDING_MS;
        throw error;
      });
    };
    const shouldRetry = (error: unknown): boolean => mayHaveExpired && expiry.isRefusal(error);
    await retry(attempt, { shouldRetry, maxAttempts: MAX_ATTEMPTS });
  }

  /** Deletes keys by requests that expire. */
  deleteBeforeExpiry(
    expiry: Expiry,
    keys: string[],
    remove: (key: string, signedAt: number) => Promise<void>,
  ): Promise<void> {
    const left = new Set(keys);
    return this.beforeExpiry(expiry, async (signedAt) => {
      for (const wave of inDeletionOrder([...left])) {
        await mapConcurrent(DELETE_CONCURRENCY, wave, async (key) => {
          await remove(key, signedAt);
          left.delete(key);
        });
      }
    });
  }

  private async deleteAll(unordered: string[]): Promise<void> {
    const keys = inDeletionOrder(unordered).flat();
    if (keys.length === 0 && !(await this.store.head(this.marker))) throw fenceRemovedError();
    for (let at = 0; at < keys.length; at += DELETES_PER_BATCH)
      await this.deleteBatch(keys.slice(at, at + DELETES_PER_BATCH));
  }
}

/** Revokes each change that was announced under a fence which is now gone. `revoke` gets whole keys. */
export async function revokeFencedOut(
  store: ObjectStore,
  root: string,
  revoke: (revocable: Revocable, announcedMs: number) => Promise<void>,
): Promise<void> {
  const revokeIfFencedOut = async ({ key, modifiedMs }: ListedObject): Promise<void> => {
    const found = await store.get(key);
    if (!found) return;
    const { fence, uploads, deletes } = parseAnnouncement(
      found.bytes,
      `${store.url}/${key}`,
      `${store.url}/${root}`,
    );
    if (await store.head(root + fence)) return;
    const inTable = <Change extends { key: string }>(change: Change): Change => ({
      ...change,
      key: root + change.key,
    });
    await revoke({ uploads: uploads?.map(inTable), deletes: deletes?.map(inTable) }, modifiedMs);
    await store.delete(key);
  };
  const listed = await store.list(root + ANNOUNCEMENTS, { isDeep: true });
  const announcements = listed.filter(({ key }) => !key.endsWith('/'));
  await mapConcurrent(DELETE_CONCURRENCY, announcements, revokeIfFencedOut);
}

/** Waits until every request that was signed before this announcement has expired. */
export async function outwait(expiry: Expiry, announcedMs: number): Promise<void> {
  const end = announcedMs + expiry.seconds * 1000 + 2 * ROUNDING_MS;
  await sleep(Math.max(0, end - (await expiry.now())));
}

function parseAnnouncement(bytes: Buffer, name: string, table: string): Revocable & { fence: string } {
  return parsing(name, 'the announcement of a change', () => {
    const {
      fence,
      upload,
      uploads = upload && [upload],
      deletes,
    } = JSON.parse(bytes.toString()) as Announcement;
    const changes = [...(uploads ?? []), ...(deletes ?? [])];
    for (const path of [fence, ...changes.map(({ key }) => key)]) assertInside(table, path);
    return { fence, uploads, deletes };
  });
}
