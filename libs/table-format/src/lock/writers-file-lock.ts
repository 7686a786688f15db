import {
  NO_WRITER_SIGNS,
  resolveWriterProfile,
  type WriterDeclaration,
} from '@laketender/contracts/writer-profile';
import { DamagedFileError, NotATableError, RefusedError } from '../errors.ts';
import { openWritableStorage } from '../storage/open-storage.ts';
import type { WritableStorage } from '../storage/storage.ts';
import { loadTable } from '../table/hudi-table.ts';
import { flinkStartOf, writerProfileOf } from '../table/writer-signs.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from '../transaction/traces.ts';
import { FileLock } from './file-lock.ts';
import type { HeldLock, LockContext, TableLock } from './lock.ts';
import { readOwnedFile } from './owned-file.ts';

const HUDI_LOCK = '.hoodie/lock';
/** What a Flink job takes if it names no lock provider. */
const FLINK_LOCK = '.hoodie/.aux/lock';

/**
 * The writers' file system lock. Storage does not show whether a Flink job names the provider, and so which of two
 * files it takes. Unless a folder is declared, we take both wherever Flink has written or is declared.
 */
export class WritersFileLock implements TableLock {
  private readonly main: FileLock;
  private readonly flinks: FileLock | null;

  constructor(
    private readonly table: WritableStorage,
    folder: string | undefined,
    private readonly context: LockContext,
    private readonly writer: WriterDeclaration = {},
  ) {
    const isKilledFlinks = async (): Promise<boolean> => (await this.noWriteIsAlive()) && this.isFlink();
    this.main =
      folder === undefined
        ? new FileLock(table, HUDI_LOCK, context, isKilledFlinks)
        : new FileLock(openWritableStorage(folder), 'lock', context, isKilledFlinks);
    this.flinks =
      folder === undefined ? new FileLock(table, FLINK_LOCK, context, () => this.noWriteIsAlive()) : null;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const flinks = await this.flinksLock();
    const first = await this.main.acquire(token, signal);
    if (!flinks) return first;
    try {
      const second = await flinks.acquire(token, signal);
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
    return (await this.main.isAbandoned()) || ((await (await this.flinksLock())?.isAbandoned()) ?? false);
  }

  private async flinksLock(): Promise<FileLock | null> {
    if (!this.flinks) return null;
    const mayBeTaken =
      resolveWriterProfile(this.writer, NO_WRITER_SIGNS).engine === 'flink' ||
      (await flinkStartOf(this.table)) !== null;
    return mayBeTaken ? this.flinks : null;
  }

  private async isFlink(): Promise<boolean> {
    try {
      const table = await loadTable(this.table);
      return (await writerProfileOf(table, { writer: this.writer })).engine === 'flink';
    } catch (error) {
      // The lock is also taken to create a table, and to repair its properties.
      if ([RefusedError, NotATableError, DamagedFileError].some((kind) => error instanceof kind))
        return false;
      throw error;
    }
  }

  /** A holder never refreshes the file, so one that is only slow is told from a killed one by its heartbeat. */
  private async noWriteIsAlive(): Promise<boolean> {
    for (const time of await this.table.listNames(HEARTBEAT_FOLDER)) {
      const beat = /^\d+$/.test(time) ? await readOwnedFile(this.table, heartbeatPathOf(time)) : null;
      // Hudi's heartbeats are empty, and ours are not.
      if (beat?.bytes.length === 0 && this.table.now() - beat.modifiedMs < this.context.timing.hudiExpiryMs)
        return false;
    }
    return true;
  }
}
