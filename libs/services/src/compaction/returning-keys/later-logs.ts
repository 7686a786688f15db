import { stageLog } from '@laketender/engine/decode/stage-log';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { text } from '@laketender/engine/duckdb/sql';
import { prepareLog } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { Versions } from '@laketender/engine/merge/versions';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { readCommittedBlocks, type SliceBlock } from '@laketender/table-format/file-group/committed-blocks';
import { parseLogFileName, SERVICE_LOG_VERSION } from '@laketender/table-format/file-group/file-name';
import { fileGroupKey, type FileSlice, type LogFile } from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { BLOCK_TRAILER_BYTES } from '@laketender/table-format/log/log-block';
import { topColumnOf } from '@laketender/table-format/properties/table-config';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { AnnouncedWrite } from '@laketender/table-format/transaction/writes-in-flight';

/**
 * The table of the keys read so far: `grp` (the group's position), `instant`, `write_token`, `key` and
 * `is_tombstone`.
 */
export const LATER_KEYS = 'later_keys';

const TASK = 'read the keys that were written during the compaction';

type Group = Pick<FileSlice, 'partition' | 'fileId'>;

/**
 * Reads the keys, as they are written, of the logs that a pending compaction does not fold in some of its
 * file groups.
 */
export class LaterLogs {
  private readonly positions: Map<string, number>;
  /** For each group, its blocks of completed writes. */
  private readonly committed = new Map<number, SliceBlock[]>();
  private readonly read = new Set<string>();
  private newestWrite: string | undefined;

  private constructor(
    private readonly db: DuckDbSession,
    private readonly shape: TableShape,
    private readonly time: string,
    private readonly groups: Group[],
  ) {
    this.positions = new Map(groups.map((group, position) => [keyOf(group), position]));
  }

  /** `time` is the compaction's instant time. */
  static async open(db: DuckDbSession, shape: TableShape, time: string, groups: Group[]): Promise<LaterLogs> {
    const columns = 'grp INTEGER, instant VARCHAR, write_token VARCHAR, key VARCHAR, is_tombstone BOOLEAN';
    await db.run(TASK, `CREATE OR REPLACE TEMP TABLE ${LATER_KEYS} (${columns})`);
    return new LaterLogs(db, keysOnly(shape), time, groups);
  }

  /** The positions of the groups to which a completed write, or one of `writes`, adds logs. */
  touchedBy(writes: AnnouncedWrite[]): number[] {
    const announced = writes.flatMap((write) => [...this.updatesOf(write).keys()]);
    return [...new Set([...this.committed.keys(), ...announced])];
  }

  /**
   * The committed blocks of writes that began before the compaction. On a timeline with completion times,
   * Hudi reads logs in instant order, so it reads these blocks before any log that the compaction writes.
   */
  earlyBlocksOf(group: number): SliceBlock[] {
    return (this.committed.get(group) ?? []).filter(({ instant }) => this.isEarly(instant));
  }

  /** Reads the keys of completed writes. Returns whether any write has completed since the last call. */
  async readCompleted(table: HudiTable): Promise<boolean> {
    const { storage, timeline } = table;
    const newest = timeline.completedWrites
      .map(({ time, completionTime = time }) => completionTime)
      .sort()
      .at(-1);
    const state = `${timeline.completedWrites.length} ${newest}`;
    if (state === this.newestWrite) return false;
    const partitions = [...new Set(this.groups.map(({ partition }) => partition))];
    for (const group of await listFileGroups(table, partitions)) {
      const position = this.positions.get(keyOf(group));
      const slice = group.slices.find(({ baseInstant }) => baseInstant === this.time);
      if (position === undefined || !slice) continue;
      const { blocks } = await readCommittedBlocks(storage, slice, (time) => timeline.isCommitted(time));
      if (blocks.length > 0) this.committed.set(position, blocks);
      await this.readKeys(position, blocks);
    }
    this.newestWrite = state;
    return true;
  }

  /**
   * Whether the write's keys may soon be known: it has begun a log in each of the groups that it announced.
   */
  async isNearlyWritten(table: HudiTable, write: AnnouncedWrite): Promise<boolean> {
    if (!this.canBeKnown(write)) return false;
    const logs = await this.logsOf(table, write);
    return [...logs.values()].every((names) => names.length > 0);
  }

  /**
   * Reads the keys of a write in flight, and returns whether all of them are there: that is, in each group,
   * one task has written as many records as the write announced. A retried task has another write token.
   */
  async readInFlight(table: HudiTable, write: AnnouncedWrite): Promise<boolean> {
    const { time } = write.instant;
    const updates = this.updatesOf(write);
    if (updates.size === 0) return true;
    if (!this.canBeKnown(write)) return false;
    for (const [position, logFiles] of await this.logsOf(table, write)) {
      const slice = { partition: this.groups[position]!.partition, logFiles };
      const { blocks } = await readCommittedBlocks(table.storage, slice, (each) => each === time);
      await this.readKeys(position, blocks);
    }
    const counts = await this.db.run(
      TASK,
      `SELECT grp, max(records) FROM (
         SELECT grp, count(*) AS records FROM ${LATER_KEYS} WHERE instant = ${text(time)} GROUP BY grp, write_token)
       GROUP BY grp`,
    );
    const found = new Map(counts.map(([position, count]) => [Number(position), Number(count)]));
    return [...updates].every(([position, count]) => (found.get(position) ?? 0) >= count);
  }

  /**
   * Whether a write's keys can be known before it completes. They cannot if it began before the compaction,
   * or does not say how many records it writes.
   */
  private canBeKnown(write: AnnouncedWrite): boolean {
    return [...this.updatesOf(write).values()].every(
      (count) => count > 0 && !this.isEarly(write.instant.time),
    );
  }

  private isEarly(instant: string): boolean {
    return this.shape.table.config.features.logs.slicedByCompletionTime && instant < this.time;
  }

  /** How many records the write sends to each group. It is 0 where the write does not say. */
  private updatesOf({ profile }: AnnouncedWrite): Map<number, number> {
    const updates = new Map<number, number>();
    for (const [partition, stats] of Object.entries(profile.partitionToWriteStats)) {
      for (const { fileId, numUpdateWrites } of stats) {
        const position = this.positions.get(keyOf({ partition, fileId: fileId ?? '' }));
        if (position !== undefined) updates.set(position, numUpdateWrites ?? 0);
      }
    }
    return updates;
  }

  /** For each group that the write announced, the logs that can hold its blocks. */
  private async logsOf(
    { storage, config }: HudiTable,
    write: AnnouncedWrite,
  ): Promise<Map<number, LogFile[]>> {
    const instant = config.features.logs.namedAfterWrite ? write.instant.time : this.time;
    const logs = new Map([...this.updatesOf(write).keys()].map((each): [number, LogFile[]] => [each, []]));
    for (const partition of new Set([...logs.keys()].map((each) => this.groups[each]!.partition))) {
      for (const { name, size } of await storage.list(partition)) {
        const log = parseLogFileName(name);
        if (log?.instant !== instant || log.isCdc || log.version === SERVICE_LOG_VERSION) continue;
        const position = this.positions.get(keyOf({ partition, fileId: log.fileId })) ?? -1;
        if (!this.isCommittedWhole(position, joinPath(partition, name), size))
          logs.get(position)?.push({ ...log, size });
      }
    }
    return logs;
  }

  private isCommittedWhole(position: number, path: string, size: number): boolean {
    const last = this.committed.get(position)?.findLast((block) => block.path === path);
    return last !== undefined && size <= last.contentOffset + last.contentLength + BLOCK_TRAILER_BYTES;
  }

  private async readKeys(position: number, blocks: SliceBlock[]): Promise<void> {
    const nameOf = ({ path, offset }: SliceBlock): string => `${offset} ${path}`;
    const unread = blocks.filter((block) => !this.read.has(nameOf(block)));
    for (const path of new Set(unread.map((block) => block.path))) {
      const ofFile = unread.filter((block) => block.path === path);
      for (const instant of new Set(ofFile.map((block) => block.instant)))
        await this.readBlocks(
          position,
          ofFile.filter((block) => block.instant === instant),
        );
    }
    for (const block of unread) this.read.add(nameOf(block));
  }

  /** Adds the blocks' keys to `LATER_KEYS`. The blocks must all come from one write and one file. */
  private async readBlocks(position: number, blocks: SliceBlock[]): Promise<void> {
    const { db, shape } = this;
    const { instant, path } = blocks[0]!;
    const { writeToken } = parseLogFileName(fileNameOf(path))!;
    const log = (await prepareLog(shape, blocks))!;
    const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
    const events = new Versions(shape, log).logEvents(staged, []);
    await db.run(
      TASK,
      `INSERT INTO ${LATER_KEYS} SELECT ${position}, ${text(instant)}, ${text(writeToken)}, key, is_tombstone FROM (${events})`,
    );
    await db.clear();
  }
}

/**
 * Reduces the shape to its key columns. A later write may have widened another column, whose values would
 * then not fit the compaction's schema.
 */
function keysOnly(shape: TableShape): TableShape {
  const { hasMetaFields, recordKeyFields } = shape.table.config;
  const names = hasMetaFields ? ['_hoodie_record_key'] : recordKeyFields.map(topColumnOf);
  return {
    ...shape,
    schema: { ...shape.schema, fields: shape.schema.fields.filter(({ name }) => names.includes(name)) },
    ruleFor: () => ({ ...shape.ruleFor(false), ordering: [], isDelete: () => 'false' }),
  };
}

function keyOf({ partition, fileId }: Group): string {
  return fileGroupKey(partition, fileId);
}
