import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import type { StoredGroup } from '@laketender/table-format/file-system-view/inventory';
import type { Timeline } from '@laketender/table-format/timeline/timeline';

/**
 * Returns the slices of a file group that are needed to restore the table to a write. There are several if
 * other writes or services overlapped that write, since Hudi's releases restore either by requested or by
 * completion times.
 */
export function slicesAsOf(
  timeline: Timeline,
  { slices, replacedBy }: StoredGroup,
  time: string,
): FileSlice[] {
  const completion = timeline.writeAt(time)?.completionTime ?? time;
  const hadCompleted = (other: string): boolean => {
    const write = timeline.writeAt(other);
    return (write?.state ?? 'completed') === 'completed' && (write?.completionTime ?? other) <= completion;
  };
  if (replacedBy && replacedBy.time <= time && hadCompleted(replacedBy.time)) return [];
  const first = slices.findLastIndex(({ baseInstant }) => baseInstant <= time && hadCompleted(baseInstant));
  const last = slices.findLastIndex(({ baseInstant }) => baseInstant <= time || hadCompleted(baseInstant));
  return slices.slice(Math.max(first, 0), last + 1);
}
