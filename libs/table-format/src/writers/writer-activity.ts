import { DamagedFileError, NotATableError, RefusedError } from '@laketender/common/errors';
import {
  NO_WRITER_SIGNS,
  resolveWriterProfile,
  type WriterDeclaration,
} from '@laketender/contracts/writer-profile';
import type { WriterActivity } from '@laketender/locks/lock';
import { readOwnedFile } from '@laketender/locks/owned-file';
import type { Timing } from '@laketender/locks/timing';
import type { Storage } from '@laketender/storage/storage';
import { loadTable, type HudiTable } from '../table/hudi-table.ts';
import { HEARTBEAT_FOLDER, heartbeatPathOf } from '../timeline/heartbeat.ts';
import { flinkStartOf, writerProfileOf } from './writer-signs.ts';

/** Answers a lock's questions about a table's writers, from the table's timeline and heartbeats. */
export class TableWriterActivity implements WriterActivity {
  constructor(
    private readonly table: Storage,
    private readonly timing: Timing,
    private readonly writer: WriterDeclaration = {},
  ) {}

  async mayIncludeFlink(): Promise<boolean> {
    return (
      resolveWriterProfile(this.writer, NO_WRITER_SIGNS).engine === 'flink' ||
      (await flinkStartOf(this.table)) !== null
    );
  }

  async isFlink(): Promise<boolean> {
    const table = await this.tableIfReadable();
    return table !== null && (await writerProfileOf(table, { writer: this.writer })).engine === 'flink';
  }

  /**
   * A writer never refreshes its lock file, so only its heartbeat tells a slow writer from a killed one.
   */
  async mayHoldLock(lockedMs: number): Promise<boolean> {
    for (const time of await this.table.listNames(HEARTBEAT_FOLDER)) {
      const beat = /^\d+$/.test(time) ? await readOwnedFile(this.table, heartbeatPathOf(time)) : null;
      // Hudi's heartbeats are empty, and ours are not.
      const isAlive =
        beat?.bytes.length === 0 && this.table.now() - beat.modifiedMs < this.timing.hudiExpiryMs;
      if (isAlive && !(await this.wentInflightAfter(time, lockedMs))) return true;
    }
    return false;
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
