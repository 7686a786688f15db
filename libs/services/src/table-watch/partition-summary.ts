import { groupBy } from '@laketender/common/group-by';
import { joinPath } from '@laketender/storage/storage';
import { latestSliceOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { Inventory, StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import type { InstantSummary } from '@laketender/table-format/instants/instant-summary';
import { epochMsOf, type TimelineClock } from '@laketender/table-format/table/clock';
import { supersededSlices } from '../cleaning/obsolete-slices.ts';

/** A summary of a partition's files. It stays valid until a completed instant touches the partition. */
export interface PartitionSummary {
  partition: string;
  /** The latest slice of each file group. */
  slices: SliceSummary[];
  /** When one of the latest slices last got a file or a log block. */
  lastFileMs: number;
  /**
   * Like `lastFileMs`, but without the files of table services, as far as the active timeline identifies
   * them.
   */
  lastWriteMs: number;
  /** Whether the last write is archived, so that `lastWriteMs` is only an upper bound. */
  isLastWriteArchived: boolean;
  /** The files that are in no latest slice and no savepoint, grouped by the instant that superseded them. */
  superseded: { time: string; files: number; bytes: number }[];
  /** The names of files that are named after a committed instant and are in no slice. */
  strays: string[];
}

export interface SliceSummary {
  fileId: string;
  baseBytes: number;
  logFiles: number;
  logBytes: number;
  /** When the slice's first log was committed. Null if none of its logs has been committed. */
  oldestLogMs: number | null;
}

export function summarizePartitions(inventory: Inventory, dates: FileDates): PartitionSummary[] {
  const groups = groupBy(inventory.groups, ({ partition }) => partition);
  const obsolete = groupBy(supersededSlices(inventory, 1), ({ partition }) => partition);
  return inventory.listings.map(({ partition, files }) => {
    const own = groups.get(partition) ?? [];
    const modified = new Map(files.map(({ name, modifiedMs }) => [name, Math.floor(modifiedMs)]));
    const latest = own.flatMap(liveSliceOf).map((slice) => ({ slice, ...dates.of(slice, modified) }));
    const added = latest.flatMap(({ base, logs }) => [...base, ...logs]);
    const lastFileMs = added.reduce((last, { lastMs }) => Math.max(last, lastMs), 0);
    const lastArchivedMs = added.reduce(
      (last, { lastMs, isArchived }) => (isArchived ? Math.max(last, lastMs) : last),
      0,
    );
    return {
      partition,
      slices: latest.map(({ slice, logs }) => summaryOf(slice, logs)),
      lastFileMs,
      lastWriteMs:
        Math.max(dates.lastWriteTo(partition), lastArchivedMs) || Math.min(lastFileMs, dates.activeSinceMs),
      isLastWriteArchived: dates.lastWriteTo(partition) === 0,
      superseded: [...groupBy(obsolete.get(partition) ?? [], ({ supersededAt }) => supersededAt)].map(
        ([time, slices]) => {
          const gone = slices.flatMap((slice) => slice.files);
          return { time, files: gone.length, bytes: bytesOf(gone) };
        },
      ),
      strays: own.flatMap(({ otherFiles }) => otherFiles.map(({ name }) => name)),
    };
  });
}

/** When the first and the last commit to a file completed. */
interface Dated {
  firstMs: number;
  lastMs: number;
  isArchived: boolean;
}

/** Says when files were committed, from the completed writes of the active timeline. */
export class FileDates {
  /** When the first completed write of the active timeline began. Archived writes are earlier than this. */
  readonly activeSinceMs: number;
  private readonly ends = new Map<string, number>();
  private readonly logs = new Map<string, Dated>();
  private readonly lastWrites = new Map<string, number>();

  constructor(
    private readonly table: Inventory['table'],
    private readonly clock: TimelineClock,
    writes: InstantSummary[],
  ) {
    this.activeSinceMs = writes[0]?.startedMs ?? Infinity;
    for (const { instant, kind, startedMs, endedMs, partitions, logs } of writes) {
      const at = endedMs ?? startedMs;
      this.ends.set(instant.time, at);
      for (const path of logs)
        this.logs.set(path, { firstMs: this.logs.get(path)?.firstMs ?? at, lastMs: at, isArchived: false });
      if (kind !== 'write' || partitions === 'any') continue;
      for (const partition of partitions)
        this.lastWrites.set(partition, Math.max(at, this.lastWriteTo(partition)));
    }
  }

  lastWriteTo(partition: string): number {
    return this.lastWrites.get(partition) ?? 0;
  }

  /** Returns the commit times of a slice's files. Logs that no commit has written rows to are left out. */
  of(
    { partition, baseFile, logFiles }: FileSlice,
    modified: Map<string, number>,
  ): { base: Dated[]; logs: Dated[] } {
    const { timeline } = this.table;
    const logs = logFiles.flatMap(({ name, instant }): Dated | [] => {
      const named = this.logs.size > 0 && this.logs.get(joinPath(partition, name));
      if (named) return named;
      if (this.table.config.features.logs.namedAfterWrite) return this.byInstant(instant);
      // The log is named after its slice's instant, so an archived commit can have written it only if that
      // instant is archived too.
      if (!timeline.isArchived(instant))
        return this.isFirstLogOf(instant, baseFile) ? this.byInstant(instant) : [];
      const at = Math.max(
        epochMsOf(this.clock, instant),
        Math.min(modified.get(name) ?? 0, this.activeSinceMs),
      );
      return { firstMs: at, lastMs: at, isArchived: true };
    });
    return { base: baseFile ? [this.byInstant(baseFile.instant)] : [], logs };
  }

  /** Whether the write at `instant` began the file group with a log instead of a base file. */
  private isFirstLogOf(instant: string, baseFile: FileSlice['baseFile']): boolean {
    return baseFile === null && this.ends.has(instant);
  }

  private byInstant(time: string): Dated {
    const at = this.ends.get(time) ?? epochMsOf(this.clock, time);
    return { firstMs: at, lastMs: at, isArchived: !this.ends.has(time) };
  }
}

function liveSliceOf(group: StoredGroup): FileSlice | [] {
  return (group.replacedBy ? null : latestSliceOf(group)) ?? [];
}

function summaryOf({ fileId, baseFile, logFiles }: FileSlice, logs: Dated[]): SliceSummary {
  return {
    fileId,
    baseBytes: baseFile?.size ?? 0,
    logFiles: logFiles.length,
    logBytes: bytesOf(logFiles),
    oldestLogMs:
      logs.length === 0 ? null : logs.reduce((first, { firstMs }) => Math.min(first, firstMs), Infinity),
  };
}

function bytesOf(files: { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}
