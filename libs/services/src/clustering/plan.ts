import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { MIB, SERVICE_DEFAULTS } from '@laketender/contracts/services/defaults';
import { byPartition } from '@laketender/engine/base-file/published-file';
import { totalsOfSlice } from '@laketender/engine/run/file-totals';
import { affectedByPending } from '@laketender/engine/run/other-writes';
import { isSorted, type SortOrder } from '@laketender/engine/sort/sort-order';
import { joinPath, withFile } from '@laketender/storage/storage';
import {
  latestSliceOf,
  logBytesOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { affectedBy, type AffectedFileGroups } from '@laketender/table-format/instants/affected-file-groups';
import type { ClusteringPlan } from '@laketender/table-format/instants/replace-request';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText } from '@laketender/table-format/timeline/instant';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { PLANNER_KEY } from '@laketender/table-format/transaction/service-kind';
import { metricsOf } from '../service/planning.ts';
import { byPartitionAge } from '../service/selection.ts';

/** Slices of one partition, whose rows go into `outputs` new file groups. */
export interface SliceGroup {
  partition: string;
  slices: FileSlice[];
  outputs: number;
}

export interface Choice {
  groups: SliceGroup[];
  /** Sentences that say which file groups were left out. */
  notes: string[];
}

export const BUCKETS =
  'The table has a bucket index, which finds a key by the id of its file group, so it is not clustered.';
export const LAYOUT_KEY = 'laketender.layout';
export const SORT_AND_SIZE =
  'org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy';
/** Each clustering group is sorted as a whole, and takes several times its size on the scratch disk. */
const GROUP_BYTES = 2048 * MIB;
const GROUP_SLICES = 5000;
/** Hudi's own estimate of the size of Avro logs once they are converted to Parquet, as a ratio. */
const LOG_TO_PARQUET = 0.35;

/** Chooses what to cluster. A run calls it more than once, so it caches the footer sizes that it has read. */
export class Planner {
  private readonly settings: SettingsOf<'clustering'>;
  private readonly order: SortOrder;
  private readonly clock: TimelineClock;
  private readonly footerBytes = new Map<string, number>();

  constructor(settings: SettingsOf<'clustering'>, order: SortOrder, clock: TimelineClock) {
    this.settings = settings;
    this.order = order;
    this.clock = clock;
  }

  async choose(table: HudiTable, fileGroups: FileGroup[]): Promise<Choice> {
    const {
      maxBytes = SERVICE_DEFAULTS.clusteringBytes,
      targetFileBytes = SERVICE_DEFAULTS.targetFileBytes,
    } = this.settings;
    const { candidates, notes } = await this.candidatesOf(table, fileGroups);
    const lists = Object.entries(
      byPartition(
        candidates,
        ({ partition }) => partition,
        (slice) => slice,
      ),
    );
    const groups: SliceGroup[] = [];
    let room = maxBytes;
    for (const [partition, all] of lists.sort(([a], [b]) => byPartitionAge(b, a))) {
      for (const slices of batchesOf(all, Math.min(maxBytes, Math.max(GROUP_BYTES, targetFileBytes * 2)))) {
        const isInOrder = slices.every((slice) => isSorted(slice, this.order));
        if (isInOrder && slices.length === 1) continue;
        const outputs = Math.max(1, Math.ceil((await this.rowBytesOf(table, slices)) / targetFileBytes));
        if (isInOrder && outputs >= slices.length) continue;
        room -= slices.reduce((sum, slice) => sum + totalsOfSlice(slice).bytes, 0);
        if (room < 0 && groups.length > 0)
          return { groups, notes: [...notes, 'More is left than one plan may read.'] };
        groups.push({ partition, slices, outputs });
      }
    }
    return { groups, notes };
  }

  planFor(groups: SliceGroup[]): ClusteringPlan {
    return {
      strategy: SORT_AND_SIZE,
      sortBy: this.order.columns.map(({ path }) => path.join('.')),
      extraMetadata: { [PLANNER_KEY]: 'native', [LAYOUT_KEY]: this.order.layout },
      groups: groups.map(({ slices, outputs }) => ({
        outputs,
        metrics: metricsOf(slices),
        slices: slices.map(({ partition, fileId, baseFile, logFiles }) => ({
          partition,
          fileId,
          baseFile: baseFile?.name ?? null,
          logFiles: logFiles.map(({ name }) => name),
        })),
      })),
    };
  }

  private async candidatesOf(
    table: HudiTable,
    groups: FileGroup[],
  ): Promise<{ candidates: FileSlice[]; notes: string[] }> {
    const {
      partitions,
      quietMinutes = 0,
      targetFileBytes = SERVICE_DEFAULTS.targetFileBytes,
    } = this.settings;
    // When a group has several outputs, each is over half the target size, so none counts as small again.
    const { smallFileBytes = targetFileBytes / 2 } = this.settings;
    const wanted = groups
      .flatMap((group) => latestSliceOf(group) ?? [])
      .filter(({ partition }) => partitions?.includes(partition) ?? true)
      .filter((slice) => sizeOf(slice) < smallFileBytes || !isSorted(slice, this.order));
    if (wanted.length === 0) return { candidates: [], notes: [] };
    const pending = await affectedByPending(table);
    const free = wanted.filter(
      ({ partition, fileId }) => !pending.some((affected) => affected.touchesGroup(partition, fileId)),
    );
    const recent = quietMinutes > 0 ? await this.affectedByRecent(table, quietMinutes) : [];
    const candidates = free.filter(
      ({ partition }) => !recent.some((affected) => affected.touchesPartition(partition)),
    );
    const left = (count: number, why: string): string[] =>
      count === 0 ? [] : [`${count === 1 ? '1 file group was' : `${count} file groups were`} left ${why}.`];
    const notes = [
      ...left(wanted.length - free.length, 'to a pending write or plan'),
      ...left(
        free.length - candidates.length,
        `in partitions written to in the last ${quietMinutes} minutes`,
      ),
    ];
    return { candidates, notes };
  }

  private async affectedByRecent(table: HudiTable, minutes: number): Promise<AffectedFileGroups[]> {
    const since = Date.now() + this.clock.offsetMs(Date.now()) - minutes * 60_000;
    const reaches: AffectedFileGroups[] = [];
    for (const instant of [...table.timeline.completedWrites, ...table.timeline.pendingWrites]) {
      if (wallTimeOf(instant.completionTime ?? instant.time) < since) continue;
      const affected = await affectedBy(table, instant);
      if (affected && !affected.isService) reaches.push(affected);
    }
    return reaches;
  }

  /**
   * The slices' size without their footers. A small file is mostly its footer, with the bloom filter, and
   * those bytes do not carry over to the new file.
   */
  private async rowBytesOf({ storage }: HudiTable, slices: FileSlice[]): Promise<number> {
    let total = 0;
    for (const slice of slices) {
      const path = slice.baseFile && joinPath(slice.partition, slice.baseFile.name);
      if (path?.endsWith('.parquet') && !this.footerBytes.has(path)) {
        const tail = await withFile(storage, path, (file) => file.read(file.size - 8, 4));
        this.footerBytes.set(path, tail.readUInt32LE());
      }
      total += sizeOf(slice) - (path === null ? 0 : (this.footerBytes.get(path) ?? 0));
    }
    return total;
  }
}

function sizeOf(slice: FileSlice): number {
  return (slice.baseFile?.size ?? 0) + logBytesOf(slice) * LOG_TO_PARQUET;
}

/** Batches the slices oldest first, so that rows which were ingested together stay together. */
function batchesOf(slices: FileSlice[], maxBytes: number): FileSlice[][] {
  const batches: FileSlice[][] = [];
  let bytes = Infinity;
  for (const slice of slices.toSorted((a, b) => compareText(a.baseInstant, b.baseInstant))) {
    const size = totalsOfSlice(slice).bytes;
    if (bytes + size > maxBytes || batches.at(-1)?.length === GROUP_SLICES)
      [bytes, batches[batches.length]] = [0, []];
    batches.at(-1)?.push(slice);
    bytes += size;
  }
  return batches;
}
