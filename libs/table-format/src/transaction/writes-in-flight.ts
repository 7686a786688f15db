import { LaketenderError } from '../errors.ts';
import { MARKERS_ROOT } from '../file-group/markers.ts';
import { readOwnedFile } from '../lock/owned-file.ts';
import { hasExited } from '../lock/owner.ts';
import { pause, SilenceMeter, type Timing } from '../lock/timing.ts';
import { joinPath, type WritableStorage } from '../storage/storage.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import type { CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Instant } from '../timeline/instant.ts';
import { groupsClaimedBy } from '../timeline/pending-services.ts';
import { workloadProfileOf } from '../timeline/reach.ts';
import { MAX_FILL_MS } from '../timeline/timeline.ts';
import type { ServiceContext } from './context.ts';
import { isSigned } from './signature.ts';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from './traces.ts';

// A write works from the timeline as it was when the write began, so it does not see a commit of ours that lands
// meanwhile. Some commits are safe only if they know what each such write does. While we hold the lock, a write in
// flight cannot commit, so its writer begins no other: what we know then stays true until we have committed.

/** A write in flight that has looked its keys up, and has named the file groups that it changes. */
export interface AnnouncedWrite {
  instant: Instant;
  profile: CommitMetadata;
}

/** Makes a commit wait until every write in flight is announced, and lets the service hold it back for longer. */
export interface BesideWrites {
  /** The writer begins a write as soon as it has ended one, so a moment between two is too short to commit in. */
  leavesNoGaps?: boolean | undefined;
  /** The writer only adds files, so a write of it that is inflight and names no file group changes none. */
  onlyAppends?: boolean | undefined;
  /** A write that has not seen the commit, and was not accounted for, would leave wrong rows. Hudi would not fail it. */
  mustBeSeen?: boolean | undefined;
  /** Asked often, and without the lock: whether `accountFor` is likely to succeed. */
  isReady?: ((table: HudiTable, writes: AnnouncedWrite[]) => Promise<boolean>) | undefined;
  /** Asked under the lock. It makes the service's result right beside these writes, or says that it cannot yet. */
  accountFor?: ((table: HudiTable, writes: AnnouncedWrite[]) => Promise<boolean>) | undefined;
}

/** A hold of the lock in which the service has accounted for the writes in flight. */
export interface CommitMoment {
  /** Whether no other write has begun. */
  isUndisturbed: (latest: HudiTable) => boolean;
  /** Called straight after the commit. */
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
    // Without a sign, the write has moved on since the timeline was listed.
    if (!sign || silence.since(sign.modifiedMs) < timing.hudiExpiryMs) live.push(instant);
  }
  return live;
}

/** The file groups that a write in flight changes. Null while it may yet go anywhere. */
export async function announcedProfileOf(
  table: HudiTable,
  instant: Instant,
  onlyAppends = false,
): Promise<CommitMetadata | null> {
  const isAppend = onlyAppends && instant.state === 'inflight' && instant.action !== 'replacecommit';
  const staysEmpty = isAppend && (await isInflightFinal(table, instant));
  return (await workloadProfileOf(table, instant)) ?? (staysEmpty ? NO_FILE_GROUPS : null);
}

/** On a file system, Hudi creates the inflight file and then fills it. It makes the write's first marker after that. */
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
  /** Writes that did not become known while we kept the lock for them. They may be waiting for it. */
  private readonly outwaited = new Set<string>();

  constructor(
    private readonly context: ServiceContext,
    private readonly time: string,
    private readonly service: BesideWrites,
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
      // The moment between a short write's last file and its commit is short too.
      await pause(Math.min(timing.pollMs, Math.max(timing.pollMs / 10, waitedMs / 100)), signal);
    }
  }

  /** Under the lock: has the service account for the writes in flight. Null if the lock must be given back. */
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
      // A lone write loses no time while it is still writing its files. Any other may be waiting to commit.
      const lone = writes.length === 1 ? writes[0]!.instant.time : undefined;
      if (lone !== undefined && performance.now() > deadline) this.outwaited.add(lone);
      if (lone === undefined || this.outwaited.has(lone)) return null;
      await pause(timing.pollMs / 10, signal);
    }
  }

  /**
   * A write can be requested, and read the timeline, between our last listing and our commit. It has written nothing
   * yet, and Hudi fails a write whose request is gone, which is the lesser harm.
   */
  private async stopUnawareWrites(accounted: HudiTable, storage: WritableStorage): Promise<void> {
    if (!this.service.mustBeSeen || accounted.config.version >= 9) return;
    const latest = await reloadTable(accounted);
    for (const write of writesBegun(accounted, latest)) {
      if (write.state !== 'requested' || (await groupsClaimedBy(latest, write)) !== null) continue;
      await storage.delete(latest.timeline.pathOf(write));
      this.context.onProgress(
        `Failed the write ${write.time}, which began too close to our commit to be sure to see it`,
      );
    }
  }

  /** Null while a write may yet go anywhere, or one is about to begin. */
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

  /** Before table version 9, Hudi requests a write and reads the timeline without the lock. Our own writes take it. */
  private async isAboutToWrite({ config, timeline, storage }: HudiTable): Promise<boolean> {
    const last = timeline.completedWrites.findLast(({ action }) => action !== 'replacecommit');
    if (config.version >= 9 || !last || !(this.service.leavesNoGaps || last.time > this.time)) return false;
    const file = await storage.stat(timeline.pathOf(last));
    if (!file || this.silence.since(file.modifiedMs) >= this.context.timing.quietMs) return false;
    return !isSigned((await timeline.commitMetadata(last)).extraMetadata);
  }
}

function writesBegun(before: HudiTable, after: HudiTable): Instant[] {
  return after.timeline.pendingWrites.filter(({ time }) => !before.timeline.writeAt(time));
}
