import { UnsupportedError } from '@laketender/common/errors';
import { joinPath } from '@laketender/storage/storage';
import { parseBaseFileName, parseLogFileName } from '@laketender/table-format/file-group/file-name';
import {
  fileGroupsOf,
  METADATA_FOLDER,
  type MetadataTable,
} from '@laketender/table-format/metadata-table/metadata-table';
import {
  deleteDataFiles,
  deleteInstant,
  deleteMarkersAndHeartbeat,
  eraseFromMetadata,
} from '@laketender/table-format/rollback/undo';
import { completedActionOf, type Instant } from '@laketender/table-format/timeline/instant';
import type { LockedTable } from '@laketender/table-format/transaction/locked-table';

// A restore removes each undone write's delta commit from the metadata table, and with it the write's entries
// in every index. That is possible only while the metadata table still has the file slices from before the
// first undone write.

const INITIAL = '00000000000000';

/**
 * Refuses a metadata table that cannot be rewound to before the writes in `undone`, which must not be empty.
 * It writes nothing.
 */
export async function checkRewindable(metadata: MetadataTable, undone: string[]): Promise<void> {
  const { timeline, data } = metadata;
  const refuse = (cause: string): never => {
    throw new UnsupportedError(
      `${data.storage.location}: a native restore cannot take the metadata table back, since ${cause}.`,
    );
  };
  const first = earliestOf(undone);
  const unknown = undone.find(
    (time) => data.timeline.writeAt(time)?.state === 'completed' && !timeline.writeAt(time),
  );
  if (unknown) refuse(`it has no delta commit for ${unknown}`);
  const isErased = (i: Instant): boolean =>
    i.action === 'deltacommit' || (i.action === 'compaction' && i.time > first);
  const pending = timeline.instants.find((instant) => instant.state !== 'completed' && !isErased(instant));
  if (pending) refuse(`its ${pending.action} ${pending.time} is pending`);
  const stitched = timeline.instants.find(
    ({ time, files }) => time > first && files.requested?.includes('logcomp'),
  );
  if (stitched) refuse(`its log compaction ${stitched.time} has mixed later writes with earlier ones`);

  const firstCompletion = earliestOf(undone.flatMap((time) => timeline.writeAt(time)?.completionTime ?? []));
  for (const partition of data.config.metadataPartitions) {
    for (const { slices } of await fileGroupsOf(metadata, partition)) {
      const slice = slices.findLast(({ baseInstant }) => baseInstant < first);
      if (!slice) return refuse(`its partition ${partition} has no files from before ${first}`);
      const start = timeline.writeAt(slice.baseInstant);
      // On table versions 8 and 9, an index's first instant has a synthetic early time, however late it was
      // built.
      const isInitial =
        metadata.config.features.metadataTable.backdatesNewIndexes && slice.baseInstant.startsWith(INITIAL);
      if (isInitial && firstCompletion && (start?.completionTime ?? '') > firstCompletion) {
        refuse(`its partition ${partition} was built after ${first}`);
      }
      if (slice === slices.at(-1) && !isInitial) continue;
      if (!start || hasArchivedWritesSince(metadata, slice.baseInstant)) {
        refuse(`the instants behind its older files of ${partition} have been archived`);
      }
      // A clean that was cut short, or that kept only logs, leaves a slice without the file that its instant
      // wrote.
      const { partitionToWriteStats } = await timeline.commitMetadata(start as Instant);
      const hadBase = partitionToWriteStats[partition]?.some(
        ({ fileId, path }) => fileId === slice.fileId && path?.endsWith('.hfile'),
      );
      if (hadBase && !slice.baseFile)
        refuse(`its partition ${partition} has lost its base file of ${slice.baseInstant}`);
    }
  }
}

/**
 * Undoes the metadata table's compactions that include an undone write, and then erases the writes' delta
 * commits.
 */
export async function rewindMetadata(
  hold: LockedTable,
  metadata: MetadataTable,
  undone: string[],
): Promise<void> {
  const { timeline } = metadata;
  const first = earliestOf(undone);
  const compactions = timeline.instants.filter(
    (i) => completedActionOf(i.action) === 'commit' && i.time > first,
  );
  for (const compaction of compactions.toReversed()) await undoCompaction(hold, metadata, compaction);
  for (const time of undone) await eraseFromMetadata(hold, time);
}

/**
 * Deletes a compaction and its files. On table version 6, later logs are named after the compaction, and are
 * deleted with it.
 */
async function undoCompaction(
  hold: LockedTable,
  metadata: MetadataTable,
  compaction: Instant,
): Promise<void> {
  const { timeline } = metadata;
  const storage = hold.storage.within(METADATA_FOLDER);
  await storage.delete(timeline.pathOf(compaction, 'completed'));
  for (const index of metadata.data.config.metadataPartitions) {
    const names = (await storage.listNames(index)).filter(
      (name) => (parseBaseFileName(name) ?? parseLogFileName(name))?.instant === compaction.time,
    );
    await deleteDataFiles(
      hold,
      names.map((name) => ({ partition: joinPath(METADATA_FOLDER, index), name })),
    );
  }
  await deleteMarkersAndHeartbeat(storage, compaction.time);
  await deleteInstant(storage, timeline, compaction);
}

/**
 * Whether the data table has archived a write that the metadata table committed after `since`. Hudi 0.15
 * reads a block of the metadata table only while its instant is on the data table's active timeline.
 */
function hasArchivedWritesSince({ config, timeline, data }: MetadataTable, since: string): boolean {
  if (!config.features.metadataTable.readsOnlyActiveInstants) return false;
  const active = new Set(data.timeline.instants.map(({ time }) => time));
  return timeline.completedWrites.some(
    ({ time }) =>
      time > since &&
      time.length <= 17 &&
      !time.startsWith(INITIAL) &&
      !active.has(time) &&
      data.timeline.isArchived(time),
  );
}

function earliestOf(times: string[]): string {
  return times.toSorted()[0] ?? '';
}
