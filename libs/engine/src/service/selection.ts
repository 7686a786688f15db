import { RefusedError, type FileGroup, type HudiTable } from '@laketender/table-format';

const NATURAL = new Intl.Collator('en', { numeric: true });

/** Oldest first, for paths that spell a time from the year down. Numbers compare by value: `2024/9` is before `2024/10`. */
export function byPartitionAge(a: string, b: string): number {
  return NATURAL.compare(a, b);
}

/** The leading items that fit. The first is taken whatever its size, or it would hold up the rest for ever. */
export function withinBytes<T>(items: T[], bytesOf: (item: T) => number, maxBytes = Infinity): T[] {
  let total = 0;
  return items.filter((item, position) => (total += bytesOf(item)) <= maxBytes || position === 0);
}

/** A misspelt partition must not pass for one that needs no work. */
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
