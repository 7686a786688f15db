import type { WritableStorage } from '@laketender/storage/storage';
import { lockTaken, type HeldLock, type LockContext, type TableLock } from '../../lock.ts';
import { decodeOwner, describeOwner, encodeOwner, hasExited } from '../../owner.ts';
import { basePathHashesOf } from '../../protocols/base-path-hashes.ts';
import { HolderTrackingLock } from '../../protocols/holder-tracking-lock.ts';
import { LockWait } from '../../protocols/lock-wait.ts';
import { keepBeating } from '../../timing.ts';
import { LockTable } from './lock-table.ts';
import type { DynamoDbLockSpec } from './spec.ts';

export function openLock(spec: DynamoDbLockSpec, table: WritableStorage, context: LockContext): TableLock {
  return new HolderTrackingLock(new DynamoDbLock(spec, table.location, context), table, context);
}

/**
 * The protocol of Amazon's lock client, which Hudi's DynamoDB providers use. It compares no clocks: a contender takes
 * the item once it has itself seen it unchanged for the length of its lease.
 */
class DynamoDbLock implements TableLock {
  private readonly items: LockTable;

  constructor(
    private readonly spec: DynamoDbLockSpec,
    private readonly location: string,
    private readonly context: LockContext,
  ) {
    this.items = new LockTable(spec, location);
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const { timing, onProgress } = this.context;
    const ours = encodeOwner(token).toString();
    const wait = new LockWait(this.name, this.context, signal);
    const held: string[] = [];
    const verify = async (): Promise<void> => {
      for (const key of held) if (!(await this.items.renew(key, ours))) throw lockTaken(this.name);
    };
    const stopRenewing = keepBeating(verify, timing.beatMs, onProgress);
    const release = async (keys: string[]): Promise<void> => {
      await stopRenewing();
      await Promise.all(keys.map((key) => this.items.release(key, ours)));
    };
    const keys = await this.keys();
    try {
      for (const key of keys) {
        await this.take(key, ours, wait, signal);
        held.push(key);
      }
    } catch (error) {
      // A write can fail after it has taken effect. If the release fails too, the lease runs out.
      await Promise.allSettled([release(keys)]);
      throw error;
    }
    return { verify, release: () => release(keys) };
  }

  async isAbandoned(): Promise<boolean> {
    const items = await Promise.all((await this.keys()).map((key) => this.items.read(key)));
    return items.some((item) => {
      const owner = item && decodeOwner(Buffer.from(item.ownerName));
      return owner && hasExited(owner);
    });
  }

  private get name(): string {
    const { table, key } = this.spec;
    return `dynamodb://${table}${key === undefined ? '' : `/${key}`}`;
  }

  private async keys(): Promise<string[]> {
    return this.spec.key === undefined ? basePathHashesOf(this.location) : [this.spec.key];
  }

  private async take(
    key: string,
    ours: string,
    wait: LockWait,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    let seen: { version: string; at: number } | undefined;
    for (;;) {
      signal?.throwIfAborted();
      const item = await this.items.read(key);
      if (item && item.version !== seen?.version) seen = { version: item.version, at: performance.now() };
      const owner = item && decodeOwner(Buffer.from(item.ownerName));
      // The item is already ours if the answer to our write was lost.
      const isFree =
        !item ||
        item.isReleased ||
        item.ownerName === ours ||
        (owner !== null && hasExited(owner)) ||
        performance.now() - seen!.at > item.leaseMs;
      if (!isFree) await wait.pauseFor(owner ? describeOwner(owner) : 'another writer');
      else if (await this.items.take(key, item, ours, this.context.timing.sessionMs)) return;
    }
  }
}
