import { mapConcurrent } from '@laketender/common/concurrency';
import { errorCodeOf } from '@laketender/common/errors';
import type { Storage } from '@laketender/storage/storage';
import {
  pathsNamedIn,
  type CommittedFileCheck,
  type NamedPaths,
} from '@laketender/table-format/file-group/committed-file-check';
import { listFolder, type PartitionListing } from '@laketender/table-format/file-group/partitions';
import { takeInventory } from '@laketender/table-format/file-system-view/inventory';
import { committedFileCheckOf } from '@laketender/table-format/file-system-view/listed-files';
import { summarizeInstant, type InstantSummary } from '@laketender/table-format/instants/instant-summary';
import { timesNotedAsOurs } from '@laketender/table-format/instants/signature';
import { readTableConfig } from '@laketender/table-format/properties/table-config';
import { estimateClock, type TimelineClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { compareText, isWrite, type Instant } from '@laketender/table-format/timeline/instant';
import { loadTimeline } from '@laketender/table-format/timeline/timeline';
import { readingOf, type Reading } from '../doctor/reading.ts';
import { FileDates, summarizePartitions, type PartitionSummary } from './partition-summary.ts';
import type { Movement } from './timeline-mark.ts';

export interface TimelineView extends Reading {
  clock: TimelineClock;
  /** One for each instant of the active timeline, oldest first. */
  instants: InstantSummary[];
}

export interface TableView extends TimelineView {
  /** Sorted by name. */
  partitions: PartitionSummary[];
}

const CONCURRENCY = 8;
const FOLDER_CONCURRENCY = 256;
const TRIES = 3;
const CLOCK_HOLDS_MS = 3_600_000;
/**
 * Files can change without a trace on the timeline, so an observation lists all partitions at this interval.
 */
const WALK_EVERY_MS = 86_400_000;

/**
 * Follows one table. An observation reads the instants that are new to the watch, and lists the partitions
 * that they touched. An interrupted observation keeps what it has learnt, and the next one continues from
 * there.
 */
export class TableWatch {
  /** Counts the readings of the timeline. Each summary records the round in which it was made. */
  private round = 0;
  private readonly instants = new Map<string, InstantSummary & { round: number }>();
  private readonly partitions = new Map<string, PartitionSummary & { round: number }>();
  /** The folders that are yet to be listed, and whether their subfolders are too. */
  private readonly unlisted = new Map<string, boolean>();
  private known: readonly Instant[] = [];
  private clock: (TimelineClock & { foundAt: number }) | undefined;
  private walkedAt = -Infinity;
  /** When the watch's last listing of the timeline ended, by `performance.now()`. */
  private listedAt = -Infinity;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly storage: Storage,
    private readonly timezone?: string,
  ) {}

  /** How many names and slices the watch holds in memory. Each takes some 200 bytes. */
  get weight(): number {
    let weight = 10 + this.unlisted.size;
    for (const { partitions, logs, claims } of this.instants.values())
      weight += 5 + partitions.length + logs.length + claims.length;
    for (const { slices, superseded, strays } of this.partitions.values())
      weight += 3 + slices.length + superseded.length + strays.length;
    return weight;
  }

  /**
   * Observes the table. Pass the `movement` that prompted the observation to save a listing of the timeline.
   */
  observe(signal?: AbortSignal, movement?: Movement): Promise<TableView> {
    return this.inTurn(async () => {
      const named: NamedPaths = new Map();
      const view = await this.readTimeline(signal, named, movement);
      await this.listPartitions(view, named, signal);
      return {
        ...view,
        partitions: [...this.partitions.values()].sort((a, b) => compareText(a.partition, b.partition)),
      };
    });
  }

  /** Observes only the timeline, and lists no partition. */
  observeTimeline(signal?: AbortSignal): Promise<TimelineView> {
    return this.inTurn(() => this.readTimeline(signal));
  }

  /**
   * Runs one observation at a time. It retries on a missing file, since an instant can be archived or rolled
   * back between its listing and its reading.
   */
  private inTurn<T>(observe: () => Promise<T>): Promise<T> {
    const attempt = (tries: number): Promise<T> =>
      observe().catch((error: unknown) => {
        if (tries === 1 || errorCodeOf(error) !== 'ENOENT') throw error;
        return attempt(tries - 1);
      });
    const result = this.turn.then(() => attempt(TRIES));
    this.turn = Promise.allSettled([result]).then(() => undefined);
    return result;
  }

  private async openTable(movement: Movement | undefined): Promise<HudiTable> {
    const { storage, timezone } = this;
    const config = await readTableConfig(storage);
    // A listing older than the watch's last one would take the watch back in time.
    const isNewer = movement !== undefined && movement.listedAt > this.listedAt;
    const timeline = await loadTimeline(storage, config, isNewer ? movement : undefined);
    this.listedAt = performance.now();
    // Nothing here reads a data file, so a table that only Spark can serve is watched too.
    return { storage, config, timeline, timezone, forHudi: true };
  }

  /** The paths that the new commits name are added to `named`. */
  private async readTimeline(
    signal: AbortSignal | undefined,
    named?: NamedPaths,
    movement?: Movement,
  ): Promise<TimelineView> {
    signal?.throwIfAborted();
    const table = await this.openTable(movement);
    const clock = await this.clockOf(table);
    const { instants } = table.timeline;
    const round = ++this.round;
    const current = new Set(instants.map(keyOf));
    if (Date.now() - this.walkedAt > WALK_EVERY_MS || hasMissedChanges(this.known, current, table))
      this.startOver();
    for (const key of this.instants.keys()) if (!current.has(key)) this.instants.delete(key);

    await mapConcurrent(
      CONCURRENCY,
      instants.filter((instant) => !this.instants.has(keyOf(instant))),
      async (instant) => {
        signal?.throwIfAborted();
        const summary = await summarizeInstant(table, clock, instant);
        if (isWrite(instant) && instant.state === 'completed') {
          named?.set(instant.time, pathsNamedIn(await table.timeline.commitMetadata(instant)));
          // Only a `replacecommit` is read again, for the file groups that it replaced.
          if (instant.action !== 'replacecommit') table.timeline.forgetCommit(instant);
        }
        this.instants.set(keyOf(instant), Object.assign(summary, { round }));
        if (summary.partitions === 'any') return this.startOver();
        for (const partition of summary.partitions)
          this.unlisted.set(partition, this.unlisted.get(partition) ?? false);
      },
    );
    this.known = instants;
    const summaries = instants
      .map((instant) => this.instants.get(keyOf(instant)))
      .filter((each) => each !== undefined);
    return { ...readingOf(table), clock, instants: await withNotes(this.storage, summaries) };
  }

  private async clockOf(table: HudiTable): Promise<TimelineClock> {
    const before = this.clock;
    const now = Date.now();
    if (before && before.source !== 'unknown' && now - before.foundAt < CLOCK_HOLDS_MS) return before;
    this.clock = { ...(await estimateClock(table)), foundAt: now };
    if (before && before.offsetMs(now) !== this.clock.offsetMs(now)) {
      this.instants.clear();
      this.startOver();
    }
    return this.clock;
  }

  private startOver(): void {
    this.partitions.clear();
    this.unlisted.clear();
    this.unlisted.set('', true);
    this.walkedAt = Date.now();
  }

  private async listPartitions(
    { table, clock, instants }: TimelineView,
    named: NamedPaths,
    signal: AbortSignal | undefined,
  ): Promise<void> {
    if (this.unlisted.size === 0) return;
    const writes = instants.filter(({ instant }) => isWrite(instant) && instant.state === 'completed');
    const dates = new FileDates(table, clock, writes);
    const isCommittedFile = this.committedFileCheckOf(table, named);
    while (this.unlisted.size > 0) {
      // The folders of a walk through the whole table go first, so that each partition is listed only once.
      const all = [...this.unlisted];
      const walking = all.filter(([, isWalk]) => isWalk);
      const batch = (walking.length > 0 ? walking : all).slice(0, FOLDER_CONCURRENCY);
      const listings: PartitionListing[] = [];
      const below: string[][] = [];
      await mapConcurrent(CONCURRENCY, batch, async ([folder, isWalk]) => {
        signal?.throwIfAborted();
        const { listing, subfolders } = await listFolder(this.storage, folder);
        if (listing) listings.push(listing);
        if (isWalk) below.push(subfolders);
      });
      const summaries =
        listings.length === 0
          ? []
          : summarizePartitions(await takeInventory(table, listings, isCommittedFile), dates);
      for (const [folder] of batch) {
        this.unlisted.delete(folder);
        this.partitions.delete(folder);
      }
      for (const summary of summaries)
        this.partitions.set(summary.partition, { ...summary, round: this.round });
      for (const folder of below.flat()) this.unlisted.set(folder, true);
    }
  }

  /**
   * Reuses the earlier verdict on each file, since telling stray files from committed ones means reading
   * their commits or the metadata table.
   */
  private committedFileCheckOf(table: HudiTable, named: NamedPaths): CommittedFileCheck {
    const isCommittedFile = committedFileCheckOf(table, named);
    const learntIn = new Map<string, number>();
    for (const { instant, round } of this.instants.values())
      if (isWrite(instant)) learntIn.set(instant.time, round);
    return (partition, file) => {
      const before = this.partitions.get(partition);
      const isJudged = before && (learntIn.get(file.instant) ?? 0) <= before.round;
      return isJudged ? !before.strays.includes(file.name) : isCommittedFile(partition, file);
    };
  }
}

async function withNotes(storage: Storage, summaries: InstantSummary[]): Promise<InstantSummary[]> {
  const isInDoubt = ({ kind, isOurs, endedMs }: InstantSummary): boolean =>
    kind !== 'write' && kind !== 'savepoint' && !isOurs && endedMs !== null;
  if (!summaries.some(isInDoubt)) return summaries;
  const noted = await timesNotedAsOurs(storage);
  return summaries.map((each) =>
    isInDoubt(each) && noted.has(each.instant.time) ? { ...each, isOurs: true } : each,
  );
}

function keyOf({ files, state }: Instant): string {
  return files[state] ?? '';
}

/** Whether files may have changed in ways that the instants now on the timeline do not tell. */
function hasMissedChanges(known: readonly Instant[], present: Set<string>, { timeline }: HudiTable): boolean {
  const isGone = (instant: Instant | undefined): boolean =>
    instant !== undefined && !present.has(keyOf(instant));
  const completed = known.filter(({ state }) => state === 'completed');
  const lastWrite = completed.findLast(isWrite);
  return (
    // Archival goes in order, so while the last write or clean that we saw is there, so are all that
    // followed.
    (lastWrite ? isGone(lastWrite) : timeline.completedWrites.length > 0) ||
    isGone(completed.findLast(({ action }) => action === 'clean')) ||
    completed.some((instant) => instant.action === 'savepoint' && isGone(instant)) ||
    // A completed write was undone, or a pending one was completed and archived.
    known.some(
      (instant) =>
        isWrite(instant) &&
        !timeline.writeAt(instant.time) &&
        timeline.isArchived(instant.time) !== (instant.state === 'completed'),
    )
  );
}
