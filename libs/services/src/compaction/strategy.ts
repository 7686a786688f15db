import type { SettingsOf } from '@laketender/contracts/services/declarations';
import { totalsOfSlice } from '@laketender/engine/run/file-totals';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { compareText } from '@laketender/table-format/timeline/instant';
import { byPartitionAge, withinBytes } from '../service/selection.ts';

/** The part of the backlog that one run compacts, most urgent first. */
export function chooseSlices(backlog: FileSlice[], settings: SettingsOf<'compaction'>): FileSlice[] {
  const { strategy = 'log-size', minLogBytes = 0, maxPartitions, maxBytes, partitions } = settings;
  const direction = { 'log-size': 0, 'log-ratio': 0, 'oldest-partitions': 1, 'newest-partitions': -1 }[
    strategy
  ];
  const urgency = (slice: FileSlice): number =>
    logBytesOf(slice) / (strategy === 'log-ratio' ? totalsOfSlice(slice).bytes || 1 : 1);
  const ranked = backlog
    .filter((slice) => logBytesOf(slice) >= minLogBytes && (partitions?.includes(slice.partition) ?? true))
    .sort(
      (a, b) =>
        direction * byPartitionAge(a.partition, b.partition) ||
        urgency(b) - urgency(a) ||
        compareText(a.fileId, b.fileId),
    );
  const first = new Set([...new Set(ranked.map(({ partition }) => partition))].slice(0, maxPartitions));
  return withinBytes(
    ranked.filter(({ partition }) => first.has(partition)),
    (slice) => totalsOfSlice(slice).bytes,
    maxBytes,
  );
}
