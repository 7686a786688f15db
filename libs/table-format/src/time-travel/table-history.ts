import { RefusedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { compareLogFiles } from '../file-group/file-name.ts';
import { fileGroupKey, type FileSlice } from '../file-group/file-slice.ts';
import {
  missingSlicesOf,
  oldestReadable,
  pathsInPendingCleans,
  type MissingSlice,
} from '../file-system-view/cleaned-slices.ts';
import { takeInventory, type Inventory, type StoredGroup } from '../file-system-view/inventory.ts';
import { committedFileCheckOf } from '../file-system-view/listed-files.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { withArchivedWrites } from './archived-writes.ts';
import { timelineAt, type Point } from './point.ts';

/** Files that a read needs have been cleaned. The message reveals no file name and no row data. */
export class CleanedAwayError extends RefusedError {}

/** The table at a point. */
export interface TableAt {
  point: Point;
  /** The table, with a timeline in which only the writes up to the point are completed. */
  table: HudiTable;
}

/** What storage still holds of a table's past, from some time on. */
export class TableHistory {
  readonly table: HudiTable;
  /** All file groups, including replaced ones. */
  readonly groups: StoredGroup[];

  private constructor(
    inventory: Inventory,
    private readonly missingSlices: MissingSlice[],
  ) {
    this.table = inventory.table;
    this.groups = inventory.groups;
  }

  /** Opens the table's history from `from` on. The caller must not ask for an earlier point. */
  static async open(table: HudiTable, from: string): Promise<TableHistory> {
    const inventory = await takeInventory(
      await withArchivedWrites(table, from),
      undefined,
      committedFileCheckOf(table),
    );
    // A clean that began while we listed may have deleted part of a slice.
    const toDelete = await pathsInPendingCleans(await reloadTable(table));
    const missingSlices = [
      ...(await missingSlicesOf(inventory, toDelete)),
      ...(await lostLogOnlySlices(inventory, toDelete)),
    ];
    return new TableHistory(inventory, missingSlices);
  }

  at(point: Point): TableAt {
    return { point, table: { ...this.table, timeline: timelineAt(this.table.timeline, point) } };
  }

  /** The slices that a snapshot read at that point. */
  slicesAt(at: TableAt, groups = this.groups): FileSlice[] {
    return groups.flatMap((group) => (isReplaced(group, at) ? [] : this.versionsOf(group, at).slice(-1)));
  }

  /**
   * Returns a group's slices up to a point, oldest first. If a slice's base file was committed after the
   * point, its logs join the previous slice.
   */
  versionsOf({ slices }: StoredGroup, { point, table: { timeline } }: TableAt): FileSlice[] {
    const versions: FileSlice[] = [];
    for (const slice of slices) {
      const baseFile = slice.baseFile && timeline.isCommitted(slice.baseInstant) ? slice.baseFile : null;
      // A log of table version 6 is named after its slice, whichever writes its blocks belong to.
      const logFiles = slice.logFiles.filter(
        ({ instant }) =>
          timeline.isCommitted(instant) || (instant === slice.baseInstant && instant <= point.time),
      );
      const previous = versions.at(-1);
      if (baseFile || (!previous && logFiles.length > 0)) versions.push({ ...slice, baseFile, logFiles });
      else if (previous) previous.logFiles = [...previous.logFiles, ...logFiles].sort(compareLogFiles);
    }
    return versions;
  }

  /**
   * Refuses unless every snapshot from `first` to `last` still has all its files, or all those of `partition`
   * if that is given.
   */
  assertComplete(first: TableAt, last: TableAt, what: string, partition?: string): void {
    const isNeeded = ({ group, from, until }: MissingSlice): boolean =>
      (partition === undefined || group.slice(0, group.lastIndexOf('/')) === partition) &&
      (from === '' || last.table.timeline.isCommitted(from)) &&
      !first.table.timeline.isCommitted(until);
    if (!this.missingSlices.some(isNeeded)) return;
    const limits = this.missingSlices.map(({ until }) => until);
    const oldest = oldestReadable(this.table.timeline, limits);
    throw new CleanedAwayError(
      `${what} needs files that were cleaned away.${oldest ? ` The oldest readable instant is ${oldest}.` : ''}`,
    );
  }
}

export function isReplaced({ replacedBy }: StoredGroup, { table }: TableAt): boolean {
  return replacedBy !== null && table.timeline.isCommitted(replacedBy.time);
}

/**
 * Finds cleaned slices that had only logs. The compaction of such a slice need not name the slice that it
 * read, so the slice can be of any age.
 */
async function lostLogOnlySlices(
  { table, groups }: Inventory,
  toDelete: ReadonlySet<string>,
): Promise<MissingSlice[]> {
  const oldest = new Map(
    groups.map((group) => [fileGroupKey(group.partition, group.fileId), group.slices[0]]),
  );
  const missingSlices: MissingSlice[] = [];
  for (const write of table.timeline.completedWrites.filter(({ action }) => action === 'commit')) {
    const { partitionToWriteStats, operationType } = await table.timeline.commitMetadata(write);
    if (operationType !== 'COMPACT') continue;
    for (const [partition, stats] of Object.entries(partitionToWriteStats)) {
      for (const { fileId } of stats.filter(({ prevCommit }) => !/^\d+$/.test(prevCommit ?? ''))) {
        const group = fileGroupKey(partition, fileId ?? '');
        const slice = oldest.get(group);
        const isKept =
          slice?.baseFile === null &&
          slice.logFiles.every(({ name }) => !toDelete.has(joinPath(partition, name)));
        if (!isKept) missingSlices.push({ group, from: '', until: write.time });
      }
    }
  }
  return missingSlices;
}
