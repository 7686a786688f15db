import { setTimeout as sleep } from 'node:timers/promises';
import { joinPath, type Storage, type StorageEntry } from '@laketender/storage/storage';
import type { TableConfig } from '../properties/table-config.ts';
import { decodeCommitMetadata, type CommitMetadata } from './commit-metadata.ts';
import { decodeCompactionPlan, type CompactionPlan } from './compaction-plan.ts';
import { completedActionOf, instantsOf, isWrite, type Instant, type InstantState } from './instant.ts';
import { timelineLayoutOf, type TimelineLayout } from './layout.ts';

export const MAX_FILL_MS = 3000;
const FILL_POLL_MS = 100;

/** The instants that one listing of a timeline folder found. */
export interface TimelineListing {
  folder: string;
  instants: Instant[];
}

/** If `listing` is of the table's timeline folder, it is used instead of listing that folder again. */
export async function loadTimeline(
  storage: Storage,
  config: TableConfig,
  listing?: TimelineListing,
): Promise<Timeline> {
  const layout = timelineLayoutOf(config);
  if (listing?.folder === layout.folder) return new Timeline(storage, layout, listing.instants);
  if (!storage.isRemote)
    return new Timeline(storage, layout, (await listTimeline(storage, layout.folder)).instants);
  const entries = new Map((await storage.list(layout.folder)).map((entry) => [entry.name, entry]));
  return new Timeline(storage, layout, instantsOf([...entries.keys()]), undefined, entries);
}

export async function listTimeline(storage: Storage, folder: string): Promise<TimelineListing> {
  return { folder, instants: instantsOf(await storage.listNames(folder)) };
}

/** The active timeline, as one listing showed it. */
export class Timeline {
  readonly layout: TimelineLayout;
  /** Every instant, oldest first. */
  readonly instants: readonly Instant[];
  readonly completedWrites: readonly Instant[];
  readonly pendingWrites: readonly Instant[];
  /** A write before this time that is not among the instants has been archived. */
  readonly start: string | undefined;
  private readonly storage: Storage;
  private readonly writes: Map<string, Instant>;
  private readonly commits: Map<string, Promise<CommitMetadata>>;
  /** The folder's files by name, if the listing told their times. */
  private readonly entries: ReadonlyMap<string, StorageEntry> | undefined;

  constructor(
    storage: Storage,
    layout: TimelineLayout,
    instants: Instant[],
    origin?: Timeline,
    entries = origin?.entries,
  ) {
    this.entries = entries;
    this.commits = origin?.commits ?? new Map<string, Promise<CommitMetadata>>();
    this.storage = storage;
    this.layout = layout;
    this.instants = instants;
    const writes = instants.filter(isWrite);
    this.writes = new Map(writes.map((instant) => [instant.time, instant]));
    this.completedWrites = writes.filter((instant) => instant.state === 'completed');
    this.pendingWrites = writes.filter((instant) => instant.state !== 'completed');
    // Archival can pass a savepointed write, and leave a hole behind it.
    const savepoints = new Set(
      instants.filter(({ action }) => action === 'savepoint').map(({ time }) => time),
    );
    const settled = writes.filter(({ state, action }) => state === 'completed' || action === 'compaction');
    this.start = origin?.start ?? (settled.find(({ time }) => !savepoints.has(time)) ?? settled[0])?.time;
  }

  /**
   * Returns the same timeline with other instants. `commits` holds the commit metadata of instants whose
   * files are gone.
   */
  withInstants(instants: Instant[], commits: ReadonlyMap<string, CommitMetadata> = new Map()): Timeline {
    for (const [time, commit] of commits) this.commits.set(time, Promise.resolve(commit));
    return new Timeline(this.storage, this.layout, instants, this);
  }

  get pendingCompactions(): Instant[] {
    return this.pendingWrites.filter((instant) => instant.action === 'compaction');
  }

  /** The greatest requested or completion time. */
  get newestTime(): string | undefined {
    return this.instants.reduce<string | undefined>((newest, { time, completionTime = time }) => {
      const latest = completionTime > time ? completionTime : time;
      return newest === undefined || latest > newest ? latest : newest;
    }, undefined);
  }

  writeAt(time: string): Instant | undefined {
    return this.writes.get(time);
  }

  /** `action` can be either the instant's pending action or the action that it completes as. */
  instantAt(time: string, action: string): Instant | undefined {
    const completesAs = completedActionOf(action);
    return this.instants.findLast((i) => i.time === time && completedActionOf(i.action) === completesAs);
  }

  /** Only completed instants are archived, so a write older than the active timeline counts as committed. */
  isCommitted(time: string): boolean {
    return this.writes.get(time)?.state === 'completed' || this.isArchived(time);
  }

  isArchived(time: string): boolean {
    return !this.writes.has(time) && this.start !== undefined && time < this.start;
  }

  pathOf(instant: Instant, state: InstantState = instant.state): string {
    return joinPath(this.layout.folder, instant.files[state] ?? `${instant.time}.${instant.action}.${state}`);
  }

  /** When an instant's file was written, or undefined if it is gone. The answer can be as old as the listing. */
  async writtenMsOf(instant: Instant, state: InstantState = instant.state): Promise<number | undefined> {
    const listed = this.entries?.get(instant.files[state] ?? '');
    return (listed ?? (await this.storage.stat(this.pathOf(instant, state))))?.modifiedMs;
  }

  /** What a completed write did. */
  commitMetadata(instant: Instant): Promise<CommitMetadata> {
    let metadata = this.commits.get(instant.time);
    if (!metadata) {
      metadata = this.decode(this.pathOf(instant, 'completed'), decodeCommitMetadata);
      this.commits.set(instant.time, metadata);
    }
    return metadata;
  }

  /**
   * Reuses the commit metadata that an earlier listing has read, for the commits that are still on the
   * timeline.
   */
  inheritCommits(earlier: Timeline): void {
    for (const { time } of this.completedWrites) {
      const commit = earlier.commits.get(time);
      if (commit) this.commits.set(time, commit);
    }
  }

  /** Drops a commit from the cache of `commitMetadata`, for a caller that goes through a long timeline. */
  forgetCommit(instant: Instant): void {
    this.commits.delete(instant.time);
  }

  async compactionPlan(instant: Instant): Promise<CompactionPlan> {
    const path = this.pathOf(instant, 'requested');
    return decodeCompactionPlan(await this.readOnceFilled(path), this.storage.describe(path));
  }

  /**
   * On a file system, Hudi creates a plan's file and then fills it. So a new file that is empty is read
   * again.
   */
  private async readOnceFilled(path: string): Promise<Buffer> {
    for (let waitedMs = 0; ; waitedMs += FILL_POLL_MS) {
      const bytes = await this.storage.read(path);
      if (bytes.length > 0 || waitedMs >= MAX_FILL_MS) return bytes;
      const file = await this.storage.stat(path);
      if (!file || this.storage.now() - file.modifiedMs >= MAX_FILL_MS) return bytes;
      await sleep(FILL_POLL_MS);
    }
  }

  private async decode<T>(path: string, decode: (bytes: Buffer, file: string) => T): Promise<T> {
    return decode(await this.storage.read(path), this.storage.describe(path));
  }
}
