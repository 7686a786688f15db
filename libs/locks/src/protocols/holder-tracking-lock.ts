import { messageOf } from '@laketender/common/errors';
import { joinPath, OWN_FOLDER, type StorageEntry, type WritableStorage } from '@laketender/storage/storage';
import type { HeldLock, LockContext, TableLock } from '../lock.ts';

const HOLDERS = joinPath(OWN_FOLDER, 'holders');

/**
 * Wraps a lock that expires without a trace of its holder, who may be frozen and not dead. Each Laketender
 * process that holds the lock keeps a note file in the table, and fences out the holders whose notes it
 * finds.
 */
export class HolderTrackingLock implements TableLock {
  private readonly lock: TableLock;
  private readonly table: WritableStorage;
  private readonly context: LockContext;

  constructor(lock: TableLock, table: WritableStorage, context: LockContext) {
    this.lock = lock;
    this.table = table;
    this.context = context;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const held = await this.lock.acquire(token, signal);
    const release = (): Promise<void> =>
      this.table.delete(joinPath(HOLDERS, token)).finally(() => held.release());
    try {
      await this.table.write(joinPath(HOLDERS, token), Buffer.alloc(0));
      await this.fenceOutOthers(token, held);
    } catch (error) {
      await release().catch((failure: unknown) => this.context.onProgress(messageOf(failure)));
      throw error;
    }
    return { verify: () => held.verify(), release };
  }

  async isAbandoned(): Promise<boolean> {
    const isOld = ({ modifiedMs }: StorageEntry): boolean =>
      this.table.now() - modifiedMs >= this.context.timing.ownExpiryMs;
    return (await this.table.list(HOLDERS)).some(isOld) || this.lock.isAbandoned();
  }

  private async fenceOutOthers(token: string, held: HeldLock): Promise<void> {
    const others = (await this.table.listNames(HOLDERS)).filter((name) => name !== token);
    // If we had lost the lock by now, its next holder could be among `others`, or could have missed our note.
    await held.verify();
    for (const other of others) {
      await this.context.fenceOut(other);
      await this.table.delete(joinPath(HOLDERS, other));
    }
  }
}
