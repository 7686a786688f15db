import { setTimeout as sleep } from 'node:timers/promises';
import { LaketenderError } from '@laketender/common/errors';
import type { Timing } from '@laketender/locks/timing';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import type { InstantContent, InstantFile } from '@laketender/table-format/archive/archive';
import { openArchive } from '@laketender/table-format/archive/open-archive';
import { markerFolderOf, MARKERS_ROOT } from '@laketender/table-format/file-group/markers';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { completedActionOf, instantsOf, type Instant } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';

const BATCH_BYTES = 32 * 1024 * 1024;
const STATES = ['requested', 'inflight', 'completed'];

/** A timeline to change while we hold the lock: that of a data table, or of its metadata table. */
export interface HeldTimeline {
  table: HudiTable;
  /** Storage rooted at the base path of `table`. */
  storage: WritableStorage;
  clock: TimelineClock;
  timing: Pick<Timing, 'readerStartMs'>;
  verify: () => Promise<void>;
}

export interface ArchivedBatch {
  instants: Instant[];
  /** The number of timeline files that were deleted. */
  files: number;
  bytes: number;
  /** The archive file that was written. Null if a crashed archival had already archived all the instants. */
  archiveFile: string | null;
}

/**
 * Archives the first of these completed instants, as many as fit in a batch. They are read back from the
 * archive before their timeline files are deleted: the pending files first, and then the completed ones,
 * oldest first. So readers never see a gap in the timeline, or a finished instant as pending.
 */
export async function moveToArchive(held: HeldTimeline, candidates: Instant[]): Promise<ArchivedBatch> {
  const { table, storage, verify } = held;
  const archive = openArchive(table);
  const contents = await readBatch(held, candidates);
  const instants = contents.map(({ instant }) => instant);
  const known = await archive.holding(instants);
  const fresh = contents.filter(({ instant }) => !known.has(instant));
  await verify();
  const archiveFile = fresh.length > 0 ? await archive.add(fresh, storage) : null;
  const found = await archive.holding(instants);
  const lost = instants.find((instant) => !found.has(instant));
  if (lost) {
    throw new LaketenderError(
      `${table.storage.location}: the archive lacks the instant ${lost.time} that we wrote to it, so it stays active.`,
    );
  }

  const all = contents.flatMap((content) => content.files);
  await deleteMarkers(held, instants);
  await deleteFiles(
    held,
    all.filter(({ state }) => state !== 'completed'),
  );
  // Hadoop lists a folder one file at a time. Wait, so that a listing that saw an instant's pending file also
  // sees its completed file.
  await sleep(held.timing.readerStartMs);
  await deleteFiles(
    held,
    all.filter(({ state }) => state === 'completed'),
  );
  return { instants, files: all.length, bytes: bytesOf(all), archiveFile };
}

async function deleteMarkers({ storage, verify }: HeldTimeline, instants: Instant[]): Promise<void> {
  const markers = new Set(await storage.listNames(MARKERS_ROOT));
  for (const { time } of instants.filter((instant) => markers.has(instant.time))) {
    await verify();
    await storage.deleteFolder(markerFolderOf(time));
  }
}

async function deleteFiles({ storage, verify }: HeldTimeline, files: InstantFile[]): Promise<void> {
  await verify();
  for (const file of files) await storage.delete(file.path, { isFollowed: file !== files.at(-1) });
}

/** Merges the archive's small files, and deletes those that no reader needs any more. */
export async function maintainArchive({ table, storage, verify }: HeldTimeline): Promise<void> {
  const archive = openArchive(table);
  for (let step = await archive.nextMaintenance(); step; step = await archive.nextMaintenance()) {
    await verify();
    await step(storage);
  }
}

async function readBatch({ table, clock }: HeldTimeline, candidates: Instant[]): Promise<InstantContent[]> {
  const { storage, timeline } = table;
  const { folder } = timeline.layout;
  // An `Instant` names one file for each state, but an instant that was completed twice has two completed
  // files.
  const listed = new Map<string, (Instant & { name: string })[]>(candidates.map(({ time }) => [time, []]));
  for (const name of (await storage.listNames(folder)).sort()) {
    for (const file of instantsOf([name])) listed.get(file.time)?.push({ ...file, name });
  }
  const batch: InstantContent[] = [];
  let size = 0;
  for (const instant of candidates) {
    const own = (listed.get(instant.time) ?? [])
      .filter(({ action }) => completedActionOf(action) === instant.action)
      .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
    const files = await Promise.all(
      own.map(async ({ name, action, state }): Promise<InstantFile> => {
        const path = joinPath(folder, name);
        const at = Math.floor((await storage.stat(path))?.modifiedMs ?? 0);
        const writtenAt = instantTimeOf(at + clock.offsetMs(at));
        return { path, action, state, bytes: await storage.read(path), writtenAt };
      }),
    );
    if (files.at(-1)?.state !== 'completed') {
      throw new LaketenderError(
        `${storage.location}: the instant ${instant.time} was removed by someone who does not hold the lock.`,
      );
    }
    batch.push({ instant, files });
    size += bytesOf(files);
    if (size >= BATCH_BYTES) break;
  }
  return batch;
}

function bytesOf(files: InstantFile[]): number {
  return files.reduce((sum, { bytes }) => sum + bytes.length, 0);
}
