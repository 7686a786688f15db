import { DamagedFileError, NotATableError, RefusedError } from '@laketender/common/errors';
import {
  NO_WRITER_SIGNS,
  resolveWriterProfile,
  type WriterDeclaration,
} from '@laketender/contracts/writer-profile';
import { openWritableStorage } from '@laketender/storage/open-storage';
import type { WritableStorage } from '@laketender/storage/storage';
import { loadTable, type HudiTable } from '../table/hudi-table.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from '../timeline/heartbeat.ts';
import { flinkStartOf, writerProfileOf } from '../writers/writer-signs.ts';
import { FileLock } from './file-lock.ts';
import type { HeldLock, LockContext, TableLock } from './lock.ts';
import { readOwnedFile } from './owned-file.ts';

const HUDI_LOCK = '.hoodie/lock';
/** The lock file that a Flink job uses if it names no lock provider. */
const FLINK_LOCK = '.hoodie/.aux/lock';

/**
 * The writers' file system lock. Storage does not show whether a Flink job names the lock provider, and so
 * which of the two lock files it uses. Unless a folder is declared, we lock both files for a table that Flink
 * has written to or is declared to write to.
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
    const hasNoHolder = (lockedMs: number): Promise<boolean> => this.hasNoHolder(lockedMs);
    const isKilledFlinks = async (lockedMs: number): Promise<boolean> =>
      (await hasNoHolder(lockedMs)) && this.isFlink();
    this.main =
      folder === undefined
        ? new FileLock(table, HUDI_LOCK, context, isKilledFlinks)
        : new FileLock(openWritableStorage(folder), 'lock', context, isKilledFlinks);
    this.flinks = folder === undefined ? new FileLock(table, FLINK_LOCK, context, hasNoHolder) : null;
  }

  async acquire(token: string, signal?: AbortSignal): Promise<HeldLock> {
    const flinks = await this.flinksLock();
    // A killed job's file takes a minute to expire, and the restarted job must not wait behind us meanwhile.
    if (flinks && (await this.table.stat(FLINK_LOCK))) await (await flinks.acquire(token, signal)).release();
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
    const table = await this.tableIfReadable();
    return table !== null && (await writerProfileOf(table, { writer: this.writer })).engine === 'flink';
  }

  /**
   * Whether no live writer can be holding a lock file made at `lockedMs`. A writer never refreshes the file,
   * so only its heartbeat tells a slow writer from a killed one.
   */
  private async hasNoHolder(lockedMs: number): Promise<boolean> {
    for (const time of await this.table.listNames(HEARTBEAT_FOLDER)) {
      const beat = /^\d+$/.test(time) ? await readOwnedFile(this.table, heartbeatPathOf(time)) : null;
      // Hudi's heartbeats are empty, and ours are not.
      const isAlive =
        beat?.bytes.length === 0 && this.table.now() - beat.modifiedMs < this.context.timing.hudiExpiryMs;
      if (isAlive && !(await this.wentInflightAfter(time, lockedMs))) return false;
    }
    return true;
  }

  /**
   * A write holds no lock as it goes inflight, so a lock file from before that moment does not belong to it.
   */
  private async wentInflightAfter(time: string, lockedMs: number): Promise<boolean> {
    const timeline = (await this.tableIfReadable())?.timeline;
    const write = timeline?.pendingWrites.find((each) => each.time === time && each.state === 'inflight');
    const inflight = timeline && write && (await this.table.stat(timeline.pathOf(write)));
    return inflight ? inflight.modifiedMs > lockedMs : false;
  }

  /**
   * Returns null if the table cannot be loaded, since the lock is also taken to create a table and to repair
   * its properties.
   */
  private async tableIfReadable(): Promise<HudiTable | null> {
    try {
      return await loadTable(this.table);
    } catch (error) {
      if ([RefusedError, NotATableError, DamagedFileError].some((kind) => error instanceof kind)) return null;
      throw error;
    }
  }
}
