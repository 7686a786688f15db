import { hostname } from 'node:os';
import { hadoopUser } from '@laketender/hadoop/configuration';
import { MetastoreClient } from '@laketender/hadoop/hive/client';
import type { ShownLock } from '@laketender/hadoop/hive/structs';
import type { WritableStorage } from '@laketender/storage/storage';
import { lockTaken, type HeldLock, type LockContext, type TableLock } from '../../lock.ts';
import { describeOwner, hasExited } from '../../owner.ts';
import { HolderTrackingLock } from '../../protocols/holder-tracking-lock.ts';
import { LockWait } from '../../protocols/lock-wait.ts';
import { keepBeating } from '../../timing.ts';
import { agentInfoOf, ownerIn } from './agent-info.ts';
import { serversOf, type MetastoreLockSpec } from './spec.ts';

const EXCLUSIVE_ON_TABLE = { type: 3, level: 2, operationType: 6 };
const ACQUIRED = 1;
const TIMEOUT_MS = 20_000;

export function openLock(spec: MetastoreLockSpec, table: WritableStorage, context: LockContext): TableLock {
  return new HolderTrackingLock(new MetastoreLock(spec, context), table, context);
}

/** Requests queue in the metastore's database, and outlive their connections. */
class MetastoreLock implements TableLock {
  constructor(
    private readonly spec: MetastoreLockSpec,
    private readonly context: LockContext,
  ) {}

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    signal?.throwIfAborted();
    const client = this.newClient();
    let lockid: bigint | undefined;
    const release = async (): Promise<void> => {
      try {
        if (lockid !== undefined) await unlock(client, lockid);
      } finally {
        client.close();
      }
    };
    try {
      const answer = await client.call('lock', { request: this.requestOf(token) });
      lockid = answer.lockid!;
      if (answer.state !== ACQUIRED) await this.waitForTurn(client, lockid, token, signal);
    } catch (error) {
      await Promise.allSettled([release()]);
      throw error;
    }
    const verify = async (): Promise<void> => {
      if (!(await client.callUnless('NoSuchLock', 'heartbeat', { request: { lockid } })))
        throw lockTaken(this.name);
    };
    const stopBeating = keepBeating(verify, this.context.timing.beatMs, this.context.onProgress);
    return { verify, release: () => stopBeating().then(release) };
  }

  /** Many metastores never end a lock whose heartbeats have stopped, so ours would block the writers for good. */
  async isAbandoned(): Promise<boolean> {
    const client = this.newClient();
    const queue = await this.queueIn(client).finally(() => client.close());
    return queue.some((lock) => this.isAbandonedAt(Date.now(), lock));
  }

  private newClient(): MetastoreClient {
    return new MetastoreClient(this.spec, { timeoutMs: TIMEOUT_MS, onProgress: this.context.onProgress });
  }

  private get name(): string {
    return `hms://${serversOf(this.spec).join(',')}/${this.spec.database}/${this.spec.table}`;
  }

  private requestOf(token: string) {
    const component = [{ ...EXCLUSIVE_ON_TABLE, dbname: this.spec.database, tablename: this.spec.table }];
    return { component, user: hadoopUser(), hostname: hostname(), agentInfo: agentInfoOf(token) };
  }

  private async waitForTurn(
    client: MetastoreClient,
    lockid: bigint,
    token: string,
    signal?: AbortSignal,
  ): Promise<void> {
    const wait = new LockWait(this.name, this.context, signal);
    for (;;) {
      // Each check is a heartbeat too, so our own request shows the metastore's time.
      const checked = await client.callUnless('NoSuchLock', 'check_lock', { request: { lockid } });
      if (!checked) throw lockTaken(this.name);
      if (checked.state === ACQUIRED) return;
      const queue = await this.queueIn(client);
      const now = Number(queue.find((lock) => lock.lockid === lockid)?.lastheartbeat);
      const ahead = queue.filter((lock) => lock.lockid! < lockid);
      // A request of our own is ahead if the answer to it was lost.
      const stale = ahead.filter((lock) => ownerIn(lock)?.token === token || this.isAbandonedAt(now, lock));
      for (const lock of stale) await this.free(client, lock, token);
      if (stale.length === 0)
        await wait.pauseFor(
          describeHolder(ahead[0]),
          'If that process is gone, remove its lock from the metastore.',
        );
    }
  }

  private async queueIn(client: MetastoreClient): Promise<ShownLock[]> {
    const request = { db: this.spec.database, table: this.spec.table };
    const { locks = [] } = await client.call('show_locks', { request });
    return locks.sort((a, b) => Number(a.lockid! - b.lockid!));
  }

  private isAbandonedAt(now: number, lock: ShownLock): boolean {
    const owner = ownerIn(lock);
    return (
      owner !== null &&
      (hasExited(owner) || now - Number(lock.lastheartbeat) >= this.context.timing.ownExpiryMs)
    );
  }

  private async free(client: MetastoreClient, lock: ShownLock, token: string): Promise<void> {
    const owner = ownerIn(lock)!;
    if (owner.token !== token) {
      this.context.onProgress(`Freeing the lock ${this.name}, left by ${describeOwner(owner)}`);
      await this.context.fenceOut(owner.token);
    }
    await unlock(client, lock.lockid!);
  }
}

async function unlock(client: MetastoreClient, lockid: bigint): Promise<void> {
  await client.callUnless('NoSuchLock', 'unlock', { request: { lockid } });
}

function describeHolder(lock: ShownLock | undefined): string {
  const owner = lock && ownerIn(lock);
  if (owner) return describeOwner(owner);
  return lock ? `${lock.user} on ${lock.hostname} (lock ${lock.lockid})` : 'another writer';
}
