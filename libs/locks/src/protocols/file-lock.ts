import type { WritableStorage } from '@laketender/storage/storage';
import { LockError, lockTaken, type HeldLock, type LockContext, type TableLock } from '../lock.ts';
import { readOwnedFile, type OwnedFile } from '../owned-file.ts';
import { describeOwner, encodeOwner, hasExited } from '../owner.ts';
import { keepBeating, SilenceMeter } from '../timing.ts';
import { LockWait } from './lock-wait.ts';

/**
 * We stop relying on our lock file after this fraction of its expiry time, since a writer's clock can be
 * ahead of ours.
 */
const TRUSTED_SHARE = 0.9;

/** The protocol of Hudi's `FileSystemBasedLockProvider`: whoever creates the file holds the lock. */
export class FileLock implements TableLock {
  private readonly storage: WritableStorage;
  private readonly path: string;
  private readonly context: LockContext;
  private readonly mayExpire: ((lockedMs: number) => Promise<boolean>) | undefined;

  /**
   * `mayExpire` decides whether a writer's expired lock file may be deleted. Without it, a writer's file is
   * never deleted.
   */
  constructor(
    storage: WritableStorage,
    path: string,
    context: LockContext,
    mayExpire?: (lockedMs: number) => Promise<boolean>,
  ) {
    this.mayExpire = mayExpire;
    this.storage = storage;
    this.path = path;
    this.context = context;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const ours = encodeOwner(token);
    const wait = new LockWait(this.name, this.context, signal);
    const silence = new SilenceMeter(this.storage);
    signal?.throwIfAborted();
    // Even a failed attempt reveals the storage's clock, by which the age of the holder's file is measured.
    if (await this.create(ours)) return this.held(ours);
    for (;;) {
      signal?.throwIfAborted();
      const found = await readOwnedFile(this.storage, this.path);
      // The file is already ours if we failed to delete it after an earlier hold.
      if (found ? found.owner?.token === token : await this.create(ours)) return this.held(ours);
      if (found && (await this.freeIfAbandoned(found, silence))) continue;
      if (found && (await this.freeIfExpired(found, silence))) continue;
      const holder = found?.owner ? describeOwner(found.owner) : 'another writer';
      await wait.pauseFor(holder, 'If no writer is running, that file was left by a crash: delete it.');
    }
  }

  async isAbandoned(): Promise<boolean> {
    const found = await readOwnedFile(this.storage, this.path);
    return found !== null && this.isAbandonedFile(found, new SilenceMeter(this.storage));
  }

  private get name(): string {
    return this.storage.describe(this.path);
  }

  private async create(ours: Buffer): Promise<boolean> {
    try {
      return await this.storage.create(this.path, ours);
    } catch (error) {
      // A write can fail after it has taken effect, and Hudi would wait for that file for ever.
      await this.storage.deleteIfUnchanged(this.path, ours);
      throw error;
    }
  }

  /**
   * Whether a Laketender process abandoned the lock file. Hudi never refreshes its lock file, so the age of a
   * file that is not ours proves nothing.
   */
  private isAbandonedFile({ owner, modifiedMs }: OwnedFile, silence: SilenceMeter): boolean {
    return (
      owner !== null && (hasExited(owner) || silence.since(modifiedMs) >= this.context.timing.ownExpiryMs)
    );
  }

  private async freeIfAbandoned(found: OwnedFile, silence: SilenceMeter): Promise<boolean> {
    const { owner, bytes } = found;
    if (!owner || !this.isAbandonedFile(found, silence)) return false;
    this.context.onProgress(`Freeing the lock ${this.name}, left by ${describeOwner(owner)}`);
    await this.context.fenceOut(owner.token);
    await this.storage.deleteIfUnchanged(this.path, bytes);
    return true;
  }

  private async freeIfExpired(
    { owner, bytes, modifiedMs }: OwnedFile,
    silence: SilenceMeter,
  ): Promise<boolean> {
    if (owner || silence.since(modifiedMs) <= this.context.timing.fileExpiryMs) return false;
    if (!(await this.mayExpire?.(modifiedMs))) return false;
    // Every writer's lock file is empty, so only its modification time shows that a restarted job has not
    // made a new one meanwhile.
    if ((await this.storage.stat(this.path))?.modifiedMs !== modifiedMs) return true;
    await this.storage.deleteIfUnchanged(this.path, bytes);
    this.context.onProgress(`Freed the lock ${this.name}, which a writer left and which has expired`);
    return true;
  }

  private held(ours: Buffer): HeldLock {
    const { storage, path, context } = this;
    const isOurs = async (): Promise<boolean> =>
      (await readOwnedFile(storage, path))?.bytes.equals(ours) ?? false;
    let refreshedAt = performance.now();
    // A writer that has seen the file expired deletes it a moment later, so a late refresh does not save it.
    const hasLapsed = (): boolean =>
      performance.now() - refreshedAt > context.timing.fileExpiryMs * TRUSTED_SHARE;
    const refresh = async (): Promise<void> => {
      if (!(await isOurs()) || hasLapsed()) return;
      const at = performance.now();
      await storage.touch(path);
      if (!hasLapsed()) refreshedAt = at;
    };
    const stopRefreshing = keepBeating(refresh, context.timing.beatMs, context.onProgress);
    return {
      verify: async () => {
        if (!(await isOurs())) throw lockTaken(this.name);
        if (hasLapsed())
          throw new LockError(
            `We did not refresh the lock ${this.name} in time, so a writer may take it for expired.`,
          );
      },
      release: async () => {
        await stopRefreshing();
        await storage.deleteIfUnchanged(path, ours);
      },
    };
  }
}
