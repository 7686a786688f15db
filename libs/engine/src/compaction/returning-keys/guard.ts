import type {
  AnnouncedWrite,
  BesideWrites,
  HudiTable,
  SliceBlock,
  WriterProfile,
} from '@laketender/table-format';
import { shareMemory } from '../../duckdb/memory.ts';
import { Workbench } from '../../duckdb/workbench.ts';
import type { TableShape } from '../../merge/table-shape.ts';
import type { Execution } from '../../service/execution.ts';
import { createDroppedRows, noteDroppedRows, RETURNING_ROWS, type RewrittenGroup } from './dropped-rows.ts';
import { LaterLogs } from './later-logs.ts';

// A simple or bloom index looks for keys in base files alone. Until a compaction commits, a writer finds a deleted key
// in the old base file, and writes its new row to that file group's log. The new base file lacks the key, so the next
// write would miss it: an upsert would double it, and a delete would leave it. Such a key is a returning key.

/** A file group of which the compaction drops keys that a later log writes again. They are in `RETURNING_ROWS`. */
export interface GroupWithReturns {
  /** Among the guarded groups. */
  position: number;
  /** Of the folded slice. */
  deleteBlocks: SliceBlock[];
  /** Later blocks that are read before any log of the compaction's own. */
  earlyBlocks: SliceBlock[];
}

export interface GuardedCompaction {
  shape: TableShape;
  time: string;
  /** Those of which it drops keys. */
  groups: RewrittenGroup[];
  /** Must make these keys findable, and take them out of the dropped rows. Otherwise it throws. */
  onReturns(bench: Workbench, groups: GroupWithReturns[]): Promise<void>;
}

/** Each round without the lock shortens the one under it, but can make us miss the write that it was meant for. */
const UNLOCKED_ROUNDS = 2;

/** Runs `commit` with what makes it wait until every returning key is known, and is dealt with. */
export async function guardingReturningKeys(
  execution: Execution,
  compaction: GuardedCompaction,
  commit: (besideWrites?: BesideWrites) => Promise<void>,
): Promise<void> {
  const { shape, time, groups } = compaction;
  const { memoryBytes, signal } = execution;
  const writers = groups.length > 0 ? await writersMissingKeys(execution) : null;
  if (!writers) return commit();
  const { memoryBytes: share, threads } = shareMemory(memoryBytes, 1);
  const bench = await Workbench.open({ memoryBytes: share, threads, signal });
  try {
    await createDroppedRows(bench, shape);
    const logs = await LaterLogs.open(
      bench,
      shape,
      time,
      groups.map(({ folded }) => folded),
    );
    await commit(new Guard(bench, logs, compaction, !writers.leavesGaps));
  } finally {
    await bench.close();
  }
}

/** The table's writers, if it has any whose index does not find a key that is only in a log. */
export async function writersMissingKeys({
  session,
  writerProfile,
}: Execution): Promise<WriterProfile | null> {
  const writers = session.hasWriters ? await writerProfile() : null;
  return writers?.looksOnlyInBaseFiles ? writers : null;
}

class Guard implements BesideWrites {
  readonly mustBeSeen = true;
  /** Of each group whose dropped rows were found. A group that no later write touches is spared that. */
  private readonly deleteBlocks = new Map<number, SliceBlock[]>();
  private unlockedRounds = 0;

  constructor(
    private readonly bench: Workbench,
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
        await noteDroppedRows(this.bench, shape, time, position, groups[position]!),
      );
  }

  private async settleReturns(): Promise<void> {
    if (this.deleteBlocks.size === 0) return;
    const found = await this.bench.run(
      'find the deleted keys that were written again',
      `SELECT DISTINCT grp FROM (${RETURNING_ROWS}) ORDER BY grp`,
    );
    const groups = found.map(([grp]) => ({
      position: Number(grp),
      deleteBlocks: this.deleteBlocks.get(Number(grp))!,
      earlyBlocks: this.logs.earlyBlocksOf(Number(grp)),
    }));
    if (groups.length > 0) await this.compaction.onReturns(this.bench, groups);
  }
}
