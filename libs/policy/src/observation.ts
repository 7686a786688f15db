import type { FileSlice, Instant, Observation } from '@laketender/contracts';

interface Inspection extends Pick<Observation, 'type' | 'tableVersion' | 'timelineZone'> {
  timeline: readonly Instant[];
  fileSlices: readonly FileSlice[];
}

/** Reduces a table's timeline, oldest first, and its latest file slices to what decisions rest on. */
export function summarize({
  type,
  tableVersion,
  timelineZone,
  timeline,
  fileSlices,
}: Inspection): Observation {
  const total = (of: (slice: FileSlice) => number) => fileSlices.reduce((sum, slice) => sum + of(slice), 0);
  return {
    type,
    tableVersion,
    timelineZone,
    instants: timeline.length,
    lastInstant: timeline.findLast(({ state }) => state === 'completed')?.time ?? null,
    pendingCompactions: timeline
      .filter(({ action, state }) => action === 'compaction' && state !== 'completed')
      .map(({ time }) => time),
    partitions: new Set(fileSlices.map(({ partition }) => partition)).size,
    fileGroups: fileSlices.length,
    baseBytes: total((slice) => slice.baseBytes),
    logFiles: total((slice) => slice.logFiles.length),
    logBytes: total((slice) => slice.logBytes),
  };
}
