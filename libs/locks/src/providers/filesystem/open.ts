import { openLockFolder } from '@laketender/storage/open-storage';
import type { WritableStorage } from '@laketender/storage/storage';
import type { HeldLock, LockContext, TableLock } from '../../lock.ts';
import { FileLock } from '../../protocols/file-lock.ts';
import { FLINK_LOCK, HUDI_LOCK, LOCK_FILE_NAME, type FilesystemLockSpec } from './spec.ts';

export function openLock(
  { path }: FilesystemLockSpec,
  table: WritableStorage,
  context: LockContext,
): TableLock {
  return new WritersFileLock(table, path, context);
}

/**
 * The writers' file system lock. Storage does not show whether a Flink job names the lock provider, and so
 * which of the two lock files it uses. Unless a folder is declared, we lock both files for a table that Flink
 * has written to or is declared to write to.
 */
class WritersFileLock implements TableLock {
  private readonly main: FileLock;
  private readonly flinkLock: FileLock | null;

  constructor(
    private readonly table: WritableStorage,
    folder: string | undefined,
    private readonly context: LockContext,
  ) {
    const { writers } = context;
    const hasNoHolder = async (lockedMs: number): Promise<boolean> => !(await writers.mayHoldLock(lockedMs));
    const isLeftByKilledFlink = async (lockedMs: number): Promise<boolean> =>
      (await hasNoHolder(lockedMs)) && writers.isFlink();
    this.main =
      folder === undefined
        ? new FileLock(table, HUDI_LOCK, context, isLeftByKilledFlink)
        : new FileLock(openLockFolder(folder), LOCK_FILE_NAME, context, isLeftByKilledFlink);
    this.flinkLock = folder === undefined ? new FileLock(table, FLINK_LOCK, context, hasNoHolder) : null;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const flinkLock = await this.flinkLockIfNeeded();
    // A killed job's file takes a minute to expire, and the restarted job must not wait behind us meanwhile.
    if (flinkLock && (await this.table.stat(FLINK_LOCK)))
      await (await flinkLock.acquire(token, signal)).release();
    const first = await this.main.acquire(token, signal);
    if (!flinkLock) return first;
    try {
      const second = await flinkLock.acquire(token, signal);
      return {
        verify: async () => void (await Promise.all([first.verify(), second.verify()])),
        release: () => second.release().finally(() => first.release()),
      };
    } catch (error) {
      await first.release();
      throw error;
    }
  }

  async isAbandoned(): Promise<boolean> {
    return (
      (await this.main.isAbandoned()) || ((await (await this.flinkLockIfNeeded())?.isAbandoned()) ?? false)
    );
  }

  private async flinkLockIfNeeded(): Promise<FileLock | null> {
    return this.flinkLock && (await this.context.writers.mayIncludeFlink()) ? this.flinkLock : null;
  }
}
