import { UnsupportedError } from '@laketender/common/errors';
import { fileNameOf } from '@laketender/storage/storage';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { changesBuckets } from '@laketender/table-format/rollback/check-rollback';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import { checkRewindable } from './metadata-rewind.ts';
import type { StagedRestore } from './restore-plan.ts';

/** Refuses a restore that only Hudi's own code should try, and names the cause. It writes nothing. */
export async function checkNativeRestore(
  table: HudiTable,
  { savepoint, undone }: StagedRestore,
): Promise<void> {
  const { storage, timeline } = table;
  const refuse = (cause: string): never => {
    throw new UnsupportedError(
      `${storage.location}: a native restore to ${savepoint} is not supported, since ${cause}.`,
    );
  };
  const metadata = await openMetadataTable(table);
  const planned = new Set(undone.map(({ commitTime }) => commitTime));
  const spared = timeline.instants.find((i) => isWrite(i) && i.time > savepoint && !planned.has(i.time));
  if (spared) refuse(`Hudi's plan keeps the later write ${spared.time}`);
  const overlapping =
    overlappingWrite(table, savepoint)?.time ?? undone.find((i) => i.commitTime <= savepoint)?.commitTime;
  if (overlapping) refuse(`${overlapping} ran at the same time as the savepoint's write or a later one`);
  for (const { commitTime: time, action } of undone) {
    if (await changesBuckets(table, { time, action, kind: 'clustering' }))
      refuse(`${time} may have changed the buckets of the index`);
    for (const each of metadata ? [table, metadata] : [table]) {
      if (await predatesUpgrade(each, time)) refuse(`the table was upgraded after ${time}`);
    }
  }
  if (metadata && undone.length > 0) await checkRewindable(metadata, [...planned]);
}

/**
 * Finds a write on which Hudi's releases disagree: Hudi 1.0 undoes what began after the savepoint, and 1.2
 * what completed after it. The native restore runs only if there is no such write.
 */
function overlappingWrite({ timeline, config }: HudiTable, savepoint: string): Instant | undefined {
  const saved = timeline.writeAt(savepoint)?.completionTime;
  if (saved === undefined) return undefined;
  const later = timeline.completedWrites.filter(({ time }) => time > savepoint);
  const isCompaction = ({ action }: Instant): boolean =>
    config.type === 'MERGE_ON_READ' && action === 'commit';
  return timeline.completedWrites.find((write) => {
    const { time, completionTime = time } = write;
    if (!isCompaction(write)) return time > savepoint !== completionTime > saved;
    // A compaction changes no rows, but the partition stats that it writes describe the table at its
    // completion.
    const sawLater =
      time <= savepoint && later.some((other) => (other.completionTime ?? '') < completionTime);
    return sawLater && config.metadataPartitions.includes('partition_stats');
  });
}

/**
 * Whether a write was made before the table's upgrade. Such a write's blocks are in logs named after their
 * slice, and later table versions write no rollback blocks there.
 */
async function predatesUpgrade({ config, timeline }: HudiTable, time: string): Promise<boolean> {
  const write = timeline.writeAt(time);
  if (!config.features.logs.namedAfterWrite || write?.state !== 'completed') return false;
  const stats = Object.values((await timeline.commitMetadata(write)).partitionToWriteStats).flat();
  return stats.some(({ path }) => (parseLogFileName(fileNameOf(path ?? ''))?.instant ?? time) !== time);
}
