import { DamagedFileError, parsing } from '@laketender/common/errors';
import type { VersionedBytes, VersionedStorage } from '@laketender/storage/versioned-storage';
import { LockError, lockTaken, type HeldLock, type LockContext, type TableLock } from '../lock.ts';
import { decodeOwner, describeOwner, hasExited, ownerOf, type Owner } from '../owner.ts';
import { keepBeating, SilenceMeter } from '../timing.ts';
import { LockWait } from './lock-wait.ts';

interface Lease extends VersionedBytes {
  expired: boolean;
  validUntil: number;
  owner: string;
  /** The Laketender process that wrote the lease, or null if Hudi wrote it. */
  process: Owner | null;
}

/** How long after its end Hudi still honours a lease, since clocks differ. */
const DRIFT_MS = 500;
const NO_SUCH_VERSION = `"${'0'.repeat(32)}"`;

/**
 * The protocol of Hudi's `StorageBasedLockProvider`: a lease file that is changed only by conditional writes.
 */
export class LeaseLock implements TableLock {
  private readonly storage: VersionedStorage;
  private readonly path: string;
  private readonly context: LockContext;
  private isStoreChecked = false;
  /** The lease that we last wrote and have not released. It can be rewritten without being read. */
  private written: { token: string; version: string | undefined } | undefined;

  constructor(storage: VersionedStorage, path: string, context: LockContext) {
    this.storage = storage;
    this.path = path;
    this.context = context;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const wait = new LockWait(this.name, this.context, signal);
    const silence = new SilenceMeter(this.storage);
    for (;;) {
      signal?.throwIfAborted();
      const lease = await this.read();
      // The lease is already ours if we failed to release it after an earlier hold.
      const isFree =
        !lease || lease.expired || lease.owner === token || (await this.fenceOutIfExpired(lease, silence));
      if (isFree && (await this.take(token, lease))) return this.held(token);
      await wait.pauseFor(!isFree && lease.process ? describeOwner(lease.process) : 'another writer');
    }
  }

  async isAbandoned(): Promise<boolean> {
    const lease = await this.read();
    return !!lease?.process && !lease.expired && this.isExpired(lease, new SilenceMeter(this.storage));
  }

  private get name(): string {
    return this.storage.describe(this.path);
  }

  private isExpired({ process, validUntil, modifiedMs }: Lease, silence: SilenceMeter): boolean {
    const { ownExpiryMs, hudiExpiryMs } = this.context.timing;
    const hasRunOut = this.storage.now() > validUntil + DRIFT_MS;
    // Hudi 1.0.2 treats its lease's seconds as milliseconds, and goes on using and renewing a lease that has
    // run out.
    if (!process) return hasRunOut && silence.since(modifiedMs) >= hudiExpiryMs;
    // A Laketender process renews far more often than Hudi, so missed renewals show sooner that it is gone.
    return hasRunOut || silence.since(modifiedMs) >= ownExpiryMs || hasExited(process);
  }

  private async fenceOutIfExpired(lease: Lease, silence: SilenceMeter): Promise<boolean> {
    const { process } = lease;
    if (!this.isExpired(lease, silence)) return false;
    if (!process) return true;
    this.context.onProgress(`Freeing the lock ${this.name}, left by ${describeOwner(process)}`);
    await this.context.fenceOut(process.token);
    return true;
  }

  private async take(token: string, found: Lease | null): Promise<boolean> {
    const ours = this.encode(token, false);
    try {
      const taken = await this.storage.swap(this.path, ours, found?.version ?? null);
      if (!taken) return false;
      this.isStoreChecked ||= await this.honoursConditions(ours);
      if (this.isStoreChecked) {
        this.written = { token, version: taken.version };
        return true;
      }
      throw new LockError(`${this.name} cannot be a lock, since its store ignores the conditions of writes.`);
    } catch (error) {
      // A write can fail after it has taken effect, so release the lease. If that fails too, the lease runs
      // out.
      await Promise.allSettled([this.rewrite(token, true)]);
      throw error;
    }
  }

  /**
   * Tests that the store rejects a write whose condition is false, which some S3-compatible stores accept. We
   * hold the lease, so these test writes can do no harm.
   */
  private async honoursConditions(ours: Buffer): Promise<boolean> {
    const { storage, path } = this;
    return !(await storage.create(path, ours)) && !(await storage.replace(path, ours, NO_SUCH_VERSION));
  }

  private held(token: string): HeldLock {
    // Rewrites run one at a time, or a renewal's conditional write would conflict with another of ours.
    let last: Promise<unknown> = Promise.resolve();
    const rewrite = (expired: boolean): Promise<boolean> => {
      const next = last.then(() => this.rewrite(token, expired));
      last = Promise.allSettled([next]);
      return next;
    };
    const renew = async (): Promise<void> => {
      if (!(await rewrite(false))) throw lockTaken(this.name);
    };
    const stopRenewing = keepBeating(renew, this.context.timing.beatMs, this.context.onProgress);
    return {
      verify: renew,
      release: async () => {
        await stopRenewing();
        await rewrite(true);
      },
    };
  }

  /**
   * Renews or releases the lease. Returns false if it is no longer ours. Hudi never deletes the file, and
   * releases the lease by marking it expired.
   */
  private async rewrite(token: string, expired: boolean): Promise<boolean> {
    const known = this.written?.token === token ? this.written.version : undefined;
    const swap = async (version: string): Promise<boolean> => {
      const swapped = await this.storage.swap(this.path, this.encode(token, expired), version);
      if (swapped) this.written = expired ? undefined : { token, version: swapped.version };
      return swapped !== null;
    };
    if (known !== undefined && (await swap(known))) return true;
    // The version is also unknown after a write that failed, and yet took effect.
    const lease = await this.read();
    return lease?.owner === token && !lease.expired && swap(lease.version);
  }

  private encode(token: string, expired: boolean): Buffer {
    const validUntil = this.storage.now() + this.context.timing.leaseMs;
    return Buffer.from(JSON.stringify({ expired, validUntil, owner: token, laketender: ownerOf(token) }));
  }

  private async read(): Promise<Lease | null> {
    const found = await this.storage.readVersioned(this.path);
    if (!found) return null;
    const { expired, validUntil, owner } = parsing(this.name, 'the lease', () => ({
      ...(JSON.parse(found.bytes.toString()) as Record<string, unknown> | null),
    }));
    if (typeof expired !== 'boolean' || typeof validUntil !== 'number' || typeof owner !== 'string') {
      throw new DamagedFileError(this.name, 'a lease needs the fields expired, validUntil and owner');
    }
    return { ...found, expired, validUntil, owner, process: decodeOwner(found.bytes) };
  }
}
