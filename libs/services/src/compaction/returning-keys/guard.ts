import type { WriterProfile } from '@laketender/contracts/writer-profile';
import { shareMemory } from '@laketender/engine/duckdb/memory';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import type { SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type {
  AnnouncedWrite,
  ConcurrentWritePolicy,
} from '@laketender/table-format/transaction/writes-in-flight';
import type { Execution } from '../../service/execution.ts';
import { createDroppedRows, noteDroppedRows, RETURNING_ROWS, type RewrittenGroup } from './dropped-rows.ts';
import { LaterLogs } from './later-logs.ts';

// A simple or bloom index looks for keys in base files alone. Until a compaction commits, a writer finds a
// deleted key in the old base file, and writes its new row to that file group's log. The new base file lacks
// the key, so the next write would miss it: an upsert would double it, and a delete would leave it. Such a
// key is a returning key.

/**
 * A file group from which the compaction drops keys that a later log writes again. `RETURNING_ROWS` selects
 * their rows.
 */
export interface GroupWithReturns {
  /** The group's index in `GuardedCompaction.groups`. */
  position: number;
  /** The delete blocks of the slice that was compacted. */
  deleteBlocks: SliceBlock[];
  /** Blocks that the compaction did not fold, but that are read before any log which it writes itself. */
  earlyBlocks: SliceBlock[];
}

export interface GuardedCompaction {
  shape: TableShape;
  time: string;
  /** The file groups from which the compaction drops keys. */
  groups: RewrittenGroup[];
  /** Must make the returning keys findable and remove them from `DROPPED_ROWS`, or else throw. */
  onReturns(db: DuckDbSession, groups: GroupWithReturns[]): Promise<void>;
}

/**
 * How often returning keys are handled before the lock is taken. Each such round shortens the work under the
 * lock, but can take so long that the commit misses the write that it was waiting for.
 */
const UNLOCKED_ROUNDS = 2;

/** Calls `commit` with a guard that makes it wait until every returning key is known and handled. */
export async function guardingReturningKeys(
  execution: Execution,
  compaction: GuardedCompaction,
  commit: (concurrentWrites?: ConcurrentWritePolicy) => Promise<void>,
): Promise<void> {
  const { shape, time, groups } = compaction;
  const { memoryBytes, signal } = execution;
  const writers = groups.length > 0 ? await writersMissingKeys(execution) : null;
  if (!writers) return commit();
  const { memoryBytes: share, threads } = shareMemory(memoryBytes, 1);
  const db = await DuckDbSession.open({ memoryBytes: share, threads, signal });
  try {
    await createDroppedRows(db, shape);
    const logs = await LaterLogs.open(
      db,
      shape,
      time,
      groups.map(({ folded }) => folded),
    );
    await commit(new Guard(db, logs, compaction, !writers.leavesGaps));
  } finally {
    await db.close();
  }
}

/** Returns the writers' profile if their index misses a key that is only in a log, and otherwise null. */
export async function writersMissingKeys({
  session,
  writerProfile,
}: Execution): Promise<WriterProfile | null> {
  const writers = session.hasWriters ? await writerProfile() : null;
  return writers?.looksOnlyInBaseFiles ? writers : null;
}

class Guard implements ConcurrentWritePolicy {
  readonly mustBeSeen = true;
  /**
   * The delete blocks of each group whose dropped rows were found. That search runs only for groups that a
   * later write touches.
   */
  private readonly deleteBlocks = new Map<number, SliceBlock[]>();
  private unlockedRounds = 0;

  constructor(
    private readonly db: DuckDbSession,
    private readonly logs: LaterLogs,
    private readonly compaction: GuardedCompaction,
    readonly leavesNoGaps: boolean,
  ) {}

  async isReady(table: HudiTable, writes: AnnouncedWrite[]): Promise<boolean> {
    const hasMoved = await this.logs.readCompleted(table);
    await this.findDroppedRows(writes);
    if (hasMoved && this.unlockedRounds++ < UNLOCKED_ROUNDS) await this.settleReturns();
    for (const write of writes) if (!(await this.logs.isNearlyWritten(table, write))) return false;
    return true;
  }

  async accountFor(table: HudiTable, writes: AnnouncedWrite[]): Promise<boolean> {
    await this.logs.readCompleted(table);
    for (const write of writes) if (!(await this.logs.readInFlight(table, write))) return false;
    await this.findDroppedRows(writes);
    await this.settleReturns();
    return true;
  }

  private async findDroppedRows(writes: AnnouncedWrite[]): Promise<void> {
    const { shape, time, groups } = this.compaction;
    for (const position of this.logs.touchedBy(writes).filter((each) => !this.deleteBlocks.has(each)))
      this.deleteBlocks.set(
        position,
        await noteDroppedRows(this.db, shape, time, position, groups[position]!),
      );
  }

  private async settleReturns(): Promise<void> {
    if (this.deleteBlocks.size === 0) return;
    const found = await this.db.run(
      'find the deleted keys that were written again',
      `SELECT DISTINCT grp FROM (${RETURNING_ROWS}) ORDER BY grp`,
    );
    const groups = found.map(([grp]) => ({
      position: Number(grp),
      deleteBlocks: this.deleteBlocks.get(Number(grp))!,
      earlyBlocks: this.logs.earlyBlocksOf(Number(grp)),
    }));
    if (groups.length > 0) await this.compaction.onReturns(this.db, groups);
  }
}
