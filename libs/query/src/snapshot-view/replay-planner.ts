import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { unchangedRows } from '@laketender/engine/merge/merge-slice';
import { narrowBase } from '@laketender/engine/merge/narrow-slice';
import { prepareBase } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { isLate, rowIsBefore, type BoundarySql, type Cut } from '@laketender/engine/read/pin';
import { storedColumn } from '@laketender/engine/read/relation';
import { groupsByPartition } from '@laketender/engine/read/replay';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { OPERATION_FIELD } from '@laketender/table-format/avro/table-schema';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import type { Point } from '@laketender/table-format/time-travel/point';
import { CleanedAwayError, TableHistory } from '@laketender/table-format/time-travel/table-history';
import { isServiceCommit, type WriteStat } from '@laketender/table-format/timeline/commit-metadata';
import type { Instant } from '@laketender/table-format/timeline/instant';
import { matchingRuns } from '../scan/row-groups.ts';

/**
 * Finds how far back each partition's replay must start, so that its base files have lost no version of a row
 * to a version from after the boundary.
 */
export class ReplayPlanner {
  private history!: TableHistory;
  private affected = '~';
  private groups = new Map<string, StoredGroup[]>();
  private readonly holdsLaterRowsCache = new Map<string, boolean>();

  constructor(
    private readonly db: DuckDbSession,
    private readonly shape: TableShape,
    private readonly sql: BoundarySql,
    private readonly lateFrom: string | null,
  ) {}

  async replaysAt(point: Point): Promise<Cut['replays']> {
    await this.reachBackTo([this.lateFrom ?? '0', point.time].sort()[0]!);
    const deletes = await this.firstPossibleLateDeletes();
    const replays: Cut['replays'] = [];
    for (const partition of new Set([...this.groups.keys(), ...deletes.keys()])) {
      const deletion = deletes.get(partition);
      let after = deletion === undefined ? point.time : this.writeBefore(deletion);
      let isReplayed = deletion !== undefined;
      for (;;) {
        const slices = this.history.slicesAt(
          this.history.at({ ...point, time: after }),
          this.groups.get(partition) ?? [],
        );
        const rewrites: string[] = [];
        for (const slice of slices) {
          if (!(await this.holdsLaterRows(slice))) continue;
          isReplayed = true;
          if (await this.supersedesRows(slice)) rewrites.push(slice.baseInstant);
        }
        if (rewrites.length === 0) break;
        after = this.writeBefore(rewrites.sort()[0]!);
      }
      if (isReplayed) replays.push([partition, after]);
    }
    return replays;
  }

  private async reachBackTo(time: string): Promise<void> {
    if (time >= this.affected) return;
    this.affected = time;
    this.history = await TableHistory.open(this.shape.table, time);
    this.groups = groupsByPartition(this.history);
  }

  /**
   * Returns the last completed write before `time`. The history always includes the write before the time
   * that it was opened for.
   */
  private writeBefore(time: string): string {
    return this.history.table.timeline.completedWrites.findLast((write) => write.time < time)?.time ?? '0';
  }

  /**
   * Returns, for each partition, the first write that may have deleted a key after the boundary. Base files
   * do not show such deletes.
   */
  private async firstPossibleLateDeletes(): Promise<Map<string, string>> {
    const { timeline } = this.history.table;
    const firsts = new Map<string, string>();
    const mayBeLate = ({ time }: Instant): boolean => this.lateFrom === null || time >= this.lateFrom;
    for (const write of timeline.completedWrites.filter(mayBeLate)) {
      const commit = await timeline.commitMetadata(write);
      if (isServiceCommit(commit)) continue;
      const deleting = Object.entries(commit.partitionToWriteStats).filter(([, stats]) =>
        stats.some((stat) => this.mayDelete(stat)),
      );
      for (const [partition] of deleting) if (!firsts.has(partition)) firsts.set(partition, write.time);
      for (const [partition, fileIds] of Object.entries(commit.partitionToReplaceFileIds ?? {})) {
        // An overwrite has no event time. So if the boundary is a bare number, the overwrite counts, and
        // makes all earlier deletes irrelevant.
        if (fileIds.length === 0) continue;
        if (this.lateFrom === null) firsts.delete(partition);
        else if (!firsts.has(partition)) firsts.set(partition, write.time);
      }
    }
    return firsts;
  }

  private mayDelete({ path, numDeletes }: WriteStat): boolean {
    const isLog = parseLogFileName(fileNameOf(path ?? '')) !== null;
    if (!isLog) return this.lateFrom !== null && Boolean(numDeletes);
    // A row can act as a delete, and the write stats then count it as a row.
    const rule = this.shape.ruleFor(false);
    const read: string[] = [OPERATION_FIELD];
    rule.isDelete({ column: (name) => (read.push(name), 'NULL'), has: () => undefined });
    return Boolean(numDeletes) || this.shape.schema.fields.some(({ name }) => read.includes(name));
  }

  private async holdsLaterRows(slice: FileSlice): Promise<boolean> {
    const key = joinPath(slice.partition, slice.baseFile?.name ?? '');
    const answer = this.holdsLaterRowsCache.get(key) ?? (await this.readForLaterRows(slice));
    this.holdsLaterRowsCache.set(key, answer);
    return answer;
  }

  private async readForLaterRows(slice: FileSlice): Promise<boolean> {
    const { db, shape, sql, lateFrom } = this;
    const base = await prepareBase(shape, slice);
    if (!base) return false;
    if (sql.limit !== null && !isLate({ lateFrom }, slice.baseInstant)) {
      const condition = { column: sql.field.name, operator: '>=' as const, values: [{ sql: sql.limit }] };
      if ((await matchingRuns(db, shape, base, [[condition]])).runs.length === 0) return false;
    }
    const isBefore = rowIsBefore(sql, lateFrom, (name) => storedColumn(shape, name));
    const rows = await unchangedRows(db, shape, [narrowBase(shape, base, { uses: isBefore })]);
    const task = `read the event times of ${shape.table.storage.describe(base.path)}`;
    const found = await db.run(task, `SELECT 1 FROM (${rows}) WHERE NOT ${isBefore} LIMIT 1`);
    await db.clear();
    return found.length > 0;
  }

  /** Whether the base file may have replaced earlier versions of rows. A file of only new rows has not. */
  private async supersedesRows({ partition, fileId, baseInstant }: FileSlice): Promise<boolean> {
    if (this.writeBefore(baseInstant) === '0' || !this.history.table.timeline.writeAt(baseInstant))
      await this.reachBackTo(baseInstant.slice(0, -1));
    const { timeline } = this.history.table;
    const write = timeline.writeAt(baseInstant);
    if (!write)
      throw new CleanedAwayError(`The snapshot needs the commit ${baseInstant}, which is in no archive.`);
    const commit = await timeline.commitMetadata(write);
    const stat = commit.partitionToWriteStats[partition]?.find((each) => each.fileId === fileId);
    return isServiceCommit(commit) || /^\d+$/.test(stat?.prevCommit ?? '');
  }
}
