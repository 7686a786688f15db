import { LaketenderError } from '@laketender/common/errors';
import { pause } from '@laketender/common/pause';
import { readOwnedFile } from '@laketender/locks/owned-file';
import { hasExited } from '@laketender/locks/owner';
import { SilenceMeter, type Timing } from '@laketender/locks/timing';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { MARKERS_ROOT } from '../file-group/markers.ts';
import { workloadProfileOf } from '../instants/affected-file-groups.ts';
import { groupsClaimedBy } from '../instants/pending-services.ts';
import { isSigned } from '../instants/signature.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from '../timeline/heartbeat.ts';
import type { Instant } from '../timeline/instant.ts';
import { MAX_FILL_MS } from '../timeline/timeline.ts';
import type { ServiceContext } from './context.ts';

// A write works from the timeline as it was when the write began, so it does not see a commit of ours that
// lands meanwhile. Some commits are safe only if they know what each such write does. While we hold the lock,
// a write in flight cannot commit, so its writer begins no other write. What we know about the writes then
// stays true until we have committed.

/** A write in flight that has looked its keys up, and has named the file groups that it changes. */
export interface AnnouncedWrite {
  instant: Instant;
  profile: CommitMetadata;
}

/**
 * Makes a commit wait until every write in flight is announced, and lets the service hold it back for longer.
 */
export interface ConcurrentWritePolicy {
  /**
   * The writer begins each write as soon as the last has ended, so the gap between two is too short to commit
   * in.
   */
  leavesNoGaps?: boolean | undefined;
  /** The writer only adds files, so an inflight write that names no file group changes no existing one. */
  onlyAppends?: boolean | undefined;
  /**
   * Set if a write that neither saw the commit nor was accounted for would leave wrong rows, without Hudi
   * failing that write.
   */
  mustBeSeen?: boolean | undefined;
  /** Returns whether `accountFor` is likely to succeed. It is called often, and without the lock. */
  isReady?: ((table: HudiTable, writes: AnnouncedWrite[]) => Promise<boolean>) | undefined;
  /**
   * Adjusts the service's result for these writes, or returns false if it cannot yet. It is called under the
   * lock.
   */
  accountFor?: ((table: HudiTable, writes: AnnouncedWrite[]) => Promise<boolean>) | undefined;
}

/** A moment at which we hold the lock, and the service has accounted for the writes in flight. */
export interface CommitMoment {
  /** Whether no new write has begun since the service accounted for the writes in flight. */
  isUndisturbed: (latest: HudiTable) => boolean;
  /**
   * Fails any write that began too close to the commit to be sure to see it. Call it straight after the
   * commit.
   */
  stopUnawareWrites: (storage: WritableStorage) => Promise<void>;
}

export const ANY_MOMENT: CommitMoment = {
  isUndisturbed: () => true,
  stopUnawareWrites: () => Promise.resolve(),
};

const NO_FILE_GROUPS: CommitMetadata = {
  partitionToWriteStats: {},
  compacted: false,
  extraMetadata: {},
  operationType: 'BULK_INSERT',
};

/** The writers left no moment at which a commit of ours was safe. */
export class WritersBusyError extends LaketenderError {}

/** The pending writes, as opposed to services, that may still commit. */
export async function liveWrites(
  table: HudiTable,
  timing: Pick<Timing, 'hudiExpiryMs'>,
  silence = new SilenceMeter(table.storage),
): Promise<Instant[]> {
  const { storage, timeline } = table;
  const live: Instant[] = [];
  for (const instant of timeline.pendingWrites) {
    if ((await groupsClaimedBy(table, instant)) !== null) continue;
    const file = await readOwnedFile(storage, heartbeatPathOf(instant.time));
    const heartbeat = file?.bytes.equals(STAND_IN_HEARTBEAT) ? null : file;
    if (heartbeat?.owner && hasExited(heartbeat.owner)) continue;
    const sign = heartbeat ?? (await storage.stat(timeline.pathOf(instant)));
    // If neither file exists, the write has changed state since the timeline was listed, so it counts as
    // live.
    if (!sign || silence.since(sign.modifiedMs) < timing.hudiExpiryMs) live.push(instant);
  }
  return live;
}

/** Returns the file groups that a write in flight changes, or null while the write could still change any. */
export async function announcedProfileOf(
  table: HudiTable,
  instant: Instant,
  onlyAppends = false,
): Promise<CommitMetadata | null> {
  const isAppend = onlyAppends && instant.state === 'inflight' && instant.action !== 'replacecommit';
  const staysEmpty = isAppend && (await isInflightFinal(table, instant));
  return (await workloadProfileOf(table, instant)) ?? (staysEmpty ? NO_FILE_GROUPS : null);
}

/**
 * Whether the inflight file has its final content. On a file system, Hudi creates that file and then fills
 * it, and only then makes the write's first marker.
 */
async function isInflightFinal({ storage, timeline }: HudiTable, instant: Instant): Promise<boolean> {
  const file = await storage.stat(timeline.pathOf(instant));
  if (file && storage.now() - file.modifiedMs >= MAX_FILL_MS) return true;
  return (await storage.listNames(joinPath(MARKERS_ROOT, instant.time))).length > 0;
}

/** Finds a moment for the commit of the instant `time`. */
export class CommitWindow {
  private readonly startedAt = performance.now();
  private readonly silence: SilenceMeter;
  private awaited: string | undefined;
  /**
   * The writes that the service could not account for in time while we held the lock. They may be waiting for
   * the lock themselves.
   */
  private readonly timedOutWrites = new Set<string>();

  constructor(
    private readonly context: ServiceContext,
    private readonly time: string,
    private readonly service: ConcurrentWritePolicy,
  ) {
    this.silence = new SilenceMeter(context.storage);
  }

  /** Waits, without the lock, until taking it is worth a try. */
  async approach(): Promise<void> {
    const { timing, signal, storage } = this.context;
    for (;;) {
      const waitedMs = performance.now() - this.startedAt;
      if (waitedMs > timing.writeWaitMs) {
        throw new WritersBusyError(
          `${storage.location}: ${this.time} was not committed, since for ${timing.writeWaitMs / 1000} s the ` +
            `writers left no safe moment for it. We last waited for ${this.awaited ?? 'a write to begin'}.`,
        );
      }
      const table = await reloadTable(this.context.table);
      const writes = await this.announcedWrites(table);
      if (writes && ((await this.service.isReady?.(table, writes)) ?? true)) return;
      // Poll quickly at first, since a short write leaves little time between its last file and its commit.
      await pause(Math.min(timing.pollMs, Math.max(timing.pollMs / 10, waitedMs / 100)), signal);
    }
  }

  /**
   * Has the service account for the writes in flight, under the lock. Returns null if the lock must be
   * released.
   */
  async enter(): Promise<CommitMoment | null> {
    const { timing, signal } = this.context;
    const deadline = performance.now() + timing.logWaitMs;
    for (;;) {
      const table = await reloadTable(this.context.table);
      const writes = await this.announcedWrites(table);
      if (!writes) return null;
      if ((await this.service.accountFor?.(table, writes)) ?? true) {
        return {
          isUndisturbed: (latest) => writesBegun(table, latest).length === 0,
          stopUnawareWrites: (storage) => this.stopUnawareWrites(table, storage),
        };
      }
      // Keep the lock only for a single write, which loses no time while it is still writing its files. Of
      // several writes, one may be waiting for the lock to commit.
      const lone = writes.length === 1 ? writes[0]!.instant.time : undefined;
      if (lone !== undefined && performance.now() > deadline) this.timedOutWrites.add(lone);
      if (lone === undefined || this.timedOutWrites.has(lone)) return null;
      await pause(timing.pollMs / 10, signal);
    }
  }

  /**
   * Deletes the requested file of each write that may not have seen our commit. A write can be requested, and
   * read the timeline, between our last listing and our commit. It has written nothing yet, and Hudi fails a
   * write whose requested file is gone, which does less harm than wrong rows.
   */
  private async stopUnawareWrites(accounted: HudiTable, storage: WritableStorage): Promise<void> {
    if (!this.service.mustBeSeen || accounted.config.features.concurrency.requestsWritesUnderLock) return;
    const latest = await reloadTable(accounted);
    for (const write of writesBegun(accounted, latest)) {
      if (write.state !== 'requested' || (await groupsClaimedBy(latest, write)) !== null) continue;
      await storage.delete(latest.timeline.pathOf(write));
      this.context.onProgress(
        `Failed the write ${write.time}, which began too close to our commit to be sure to see it`,
      );
    }
  }

  /**
   * Returns the writes in flight, or null while one has not named its file groups, or one is about to begin.
   */
  private async announcedWrites(table: HudiTable): Promise<AnnouncedWrite[] | null> {
    const writes: AnnouncedWrite[] = [];
    for (const instant of await liveWrites(table, this.context.timing, this.silence)) {
      if (instant.time === this.time) continue;
      if (this.awaited === undefined)
        this.context.onProgress(`Waiting for a safe moment to commit, beside the write ${instant.time}`);
      this.awaited = `the write ${instant.time}`;
      const profile = await announcedProfileOf(table, instant, this.service.onlyAppends);
      if (!profile) return null;
      writes.push({ instant, profile });
    }
    return writes.length === 0 && (await this.isAboutToWrite(table)) ? null : writes;
  }

  /**
   * Whether a writer is likely to begin its next write now. Before table version 9, Hudi requests a write and
   * reads the timeline without the lock. Laketender's own writes take the lock, so they do not count.
   */
  private async isAboutToWrite({ config, timeline, storage }: HudiTable): Promise<boolean> {
    const last = timeline.completedWrites.findLast(({ action }) => action !== 'replacecommit');
    if (
      config.features.concurrency.requestsWritesUnderLock ||
      !last ||
      !(this.service.leavesNoGaps || last.time > this.time)
    )
      return false;
    const file = await storage.stat(timeline.pathOf(last));
    if (!file || this.silence.since(file.modifiedMs) >= this.context.timing.quietMs) return false;
    return !isSigned((await timeline.commitMetadata(last)).extraMetadata);
  }
}

function writesBegun(before: HudiTable, after: HudiTable): Instant[] {
  return after.timeline.pendingWrites.filter(({ time }) => !before.timeline.writeAt(time));
}
