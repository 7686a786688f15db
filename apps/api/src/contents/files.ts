import { SMALL_FILE_BYTES } from '@laketender/contracts/facts';
import type { Page } from '@laketender/contracts/paging';
import type {
  FileGroup,
  FileGroupQuery,
  FileSizes,
  Partition,
  PartitionFilter,
  PartitionQuery,
} from '@laketender/contracts/table-contents';
import type { FileSlice } from '@laketender/contracts/timeline';
import { bytesOf, iso, sum } from '@laketender/observer/quantities';
import { totalsOf } from '@laketender/observer/totals';
import type { PartitionSummary } from '@laketender/services/table-watch/partition-summary';
import type { TableView } from '@laketender/services/table-watch/table-watch';
import {
  latestSliceOf,
  type FileGroup as StoredFileGroup,
} from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { inspectSlice } from '@laketender/table-format/file-system-view/inspect';
import { pageThrough } from '../http/paging.ts';

const MIB = 1024 * 1024;
/** One edge is the small-file limit, so that no bin mixes small files with others. */
const BIN_EDGES = [
  0,
  MIB / 4,
  MIB,
  4 * MIB,
  16 * MIB,
  32 * MIB,
  64 * MIB,
  SMALL_FILE_BYTES,
  128 * MIB,
  256 * MIB,
  512 * MIB,
  1024 * MIB,
];

const SORT_VALUES: Record<PartitionQuery['sort'], (partition: Partition) => number> = {
  name: () => 0,
  size: ({ baseBytes, logBytes }) => baseBytes + logBytes,
  backlog: ({ logBytes }) => logBytes,
  smallFiles: ({ smallFiles }) => smallFiles,
  lastWrite: ({ lastWriteAt }) => (lastWriteAt === null ? 0 : Date.parse(lastWriteAt)),
};

export function partitions(
  view: TableView,
  { sort, order, search = '', ...page }: PartitionQuery,
): Page<Partition> {
  const found = view.partitions
    .filter(
      ({ partition, slices, superseded }) =>
        slices.length + superseded.length > 0 && partition.toLowerCase().includes(search.toLowerCase()),
    )
    .map((each) => ({
      partition: each.partition,
      ...totalsOf([each]),
      lastWriteAt: each.lastWriteMs > 0 ? iso(each.lastWriteMs) : null,
    }));
  const keyOf = (each: Partition): string =>
    String(SORT_VALUES[sort](each)).padStart(20, '0') + each.partition;
  return pageThrough(found, { ...page, order: order ?? (sort === 'name' ? 'asc' : 'desc') }, keyOf);
}

/** Returns a histogram of the sizes of the latest file slices, including their log files. */
export function fileSizes(view: TableView, filter: PartitionFilter): FileSizes {
  const sizes = chosen(view, filter).flatMap(({ slices }) => slices.map(bytesOf));
  const bins = BIN_EDGES.map((fromBytes, position) => {
    const toBytes = BIN_EDGES[position + 1] ?? null;
    const within = sizes.filter((size) => size >= fromBytes && size < (toBytes ?? Infinity));
    return { fromBytes, toBytes, slices: within.length, bytes: sum(within, (size) => size) };
  });
  return { smallFileBytes: SMALL_FILE_BYTES, bins };
}

export async function fileGroups(view: TableView, query: FileGroupQuery): Promise<Page<FileGroup>> {
  const { items, next } = await pageOfGroups(view, query);
  const stored = ({ name, size }: { name: string; size: number }) => ({ name, bytes: size });
  const groups = items.map(({ slices, ...group }) => ({
    ...group,
    slices: slices.map(({ baseInstant, baseFile, logFiles }) => ({
      baseInstant,
      baseFile: baseFile && stored(baseFile),
      logFiles: logFiles.map(stored),
    })),
  }));
  return { items: groups, next };
}

export async function fileSlices(view: TableView, query: FileGroupQuery): Promise<Page<FileSlice>> {
  const { items, next } = await pageOfGroups(view, query);
  return {
    items: items.flatMap((group) => latestSliceOf(group) ?? []).map(inspectSlice),
    next,
  };
}

/** Returns one page of file groups. Only the partitions on that page are listed in storage. */
async function pageOfGroups(view: TableView, query: FileGroupQuery): Promise<Page<StoredFileGroup>> {
  const keyOf = ({ partition, fileId }: { partition: string; fileId: string }): string =>
    `${partition}\0${fileId}`;
  const all = chosen(view, query).flatMap(({ partition, slices }) =>
    slices.map(({ fileId }) => ({ partition, fileId })),
  );
  const { items, next } = pageThrough(all, query, keyOf);
  const listed = await listFileGroups(view.table, [...new Set(items.map(({ partition }) => partition))]);
  const groups = new Map(listed.map((group) => [keyOf(group), group]));
  return { items: items.flatMap((item) => groups.get(keyOf(item)) ?? []), next };
}

/**
 * Selects partitions by name. The caller's text is only compared with known partitions, and never becomes a
 * path.
 */
function chosen({ partitions }: TableView, { partition }: PartitionFilter): PartitionSummary[] {
  return partition === undefined ? partitions : partitions.filter((each) => each.partition === partition);
}
