import { RefusedError } from '@laketender/common/errors';
import { checkDeclaredIndex } from '@laketender/engine/run/declared-index';
import {
  latestSliceOf,
  type FileGroup,
  type FileSlice,
} from '@laketender/table-format/file-group/file-slice';
import { listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { ReadHandle } from './table-handle.ts';

/** Made on first use, since that loads the collation data. */
let natural: Intl.Collator | undefined;

/**
 * Sorts partitions oldest first, if their paths spell a date from the year down. Numbers compare by value, so
 * `2024/9` comes before `2024/10`.
 */
export function byPartitionAge(a: string, b: string): number {
  return (natural ??= new Intl.Collator('en', { numeric: true })).compare(a, b);
}

/**
 * Returns the leading items that fit in `maxBytes`. The first is taken whatever its size, or it would block
 * the rest for ever.
 */
export function withinBytes<T>(items: T[], bytesOf: (item: T) => number, maxBytes = Infinity): T[] {
  let total = 0;
  return items.filter((item, position) => (total += bytesOf(item)) <= maxBytes || position === 0);
}

/**
 * Refuses a partition that has no files, so that a misspelt name is not mistaken for one that needs no work.
 */
export function checkPartitionsExist(
  { storage }: HudiTable,
  groups: FileGroup[],
  chosen: string[] = [],
): void {
  const known = new Set(groups.map(({ partition }) => partition));
  const unknown = chosen.find((partition) => !known.has(partition));
  if (unknown === undefined) return;
  const [example] = known;
  throw new RefusedError(
    `${storage.location} has no files in a partition ${JSON.stringify(unknown)}.` +
      (example ? ` Give a path below the table, such as ${JSON.stringify(example)}.` : ''),
  );
}

/** Lists a table's file groups, after checking them against the declared index and the chosen partitions. */
export async function checkedFileGroups(
  table: HudiTable,
  { writer }: ReadHandle,
  partitions: string[] | undefined,
): Promise<FileGroup[]> {
  const groups = await listFileGroups(table);
  if (writer.index !== undefined) await checkDeclaredIndex(table, writer.index, groups);
  checkPartitionsExist(table, groups, partitions);
  return groups;
}

/** The slices that a snapshot reads. */
export function latestSlicesOf(groups: FileGroup[]): FileSlice[] {
  return groups.flatMap((group) => latestSliceOf(group) ?? []);
}
