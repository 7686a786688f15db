import type { SliceSummary } from '@laketender/services/table-watch/partition-summary';
import type { InstantSummary } from '@laketender/table-format/instants/instant-summary';

export function sum<T>(items: readonly T[], of: (item: T) => number): number {
  return items.reduce((total, item) => total + of(item), 0);
}

/** Uses loops, since `flatMap` takes ten times as long and a table can have a million slices. */
export function slicesOf(partitions: { slices: SliceSummary[] }[]): SliceSummary[] {
  const all: SliceSummary[] = [];
  for (const { slices } of partitions) for (const slice of slices) all.push(slice);
  return all;
}

export function oldestLogAtOf(slices: SliceSummary[]): string | null {
  const oldestMs = slices.reduce(
    (oldest, { oldestLogMs }) => Math.min(oldest, oldestLogMs ?? oldest),
    Infinity,
  );
  return oldestMs === Infinity ? null : iso(oldestMs);
}

export function least(values: number[]): number | null {
  return values.length === 0 ? null : values.reduce((a, b) => Math.min(a, b));
}

export function bytesOf({ baseBytes, logBytes }: SliceSummary): number {
  return baseBytes + logBytes;
}

export function endOf({ startedMs, endedMs }: InstantSummary): number {
  return endedMs ?? startedMs;
}

const LAST_MS = Date.parse('9999-12-31T23:59:59.999Z');

/**
 * Formats a time, clamped to the years 1970 to 9999. An instant or a file can have any time, but ISO 8601 has
 * four digits for the year.
 */
export function iso(ms: number): string {
  return new Date(Math.min(Math.max(ms, 0), LAST_MS)).toISOString();
}
