import { LaketenderError } from '@laketender/common/errors';
import { encodeOwner } from '@laketender/locks/owner';
import { keepBeating } from '@laketender/locks/timing';
import { joinPath, type WritableStorage } from '@laketender/storage/storage';
import { baseFileName } from '../file-group/file-name.ts';
import { markerFolderOf, MARKERS_ROOT } from '../file-group/markers.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf } from '../timeline/heartbeat.ts';
import { outputOf, pendingRollbackFiles } from './attempt-files.ts';
import type { Claim } from './claim.ts';
import { commitAttempt, commitThrough, type Completion } from './commit.ts';
import { tryCleanUp, underLock, type ServiceContext } from './context.ts';
import { removeMarkers, rollBackData, rollBackMetadata } from './erase-attempt.ts';
import { fenceExists, fenceOut, TakenOverError, withFence } from './fence.ts';
import type { LockedTable } from './locked-table.ts';
import { Publisher } from './publisher.ts';
import { completionOfRewrite, type ServiceResult } from './rewrite.ts';
import { isDone } from './service-kind.ts';
import { closeSharing, openSharing, removeResults, sharedTicketOf, type SharedTicket } from './sharing.ts';
import type { ConcurrentWritePolicy } from './writes-in-flight.ts';

/**
 * One try at executing a plan. It ends with `commit` or `complete`, or with `abort` if anything fails,
 * including those two calls.
 */
export class Attempt {
  readonly instantTime: string;
  /** The table just after the attempt began, if it was loaded then. */
  readonly table: HudiTable | undefined;
  private readonly context: ServiceContext;
  private readonly claim: Claim;
  private readonly publisher: Publisher;
  private readonly namesGiven = new Map<string, number>();
  private readonly stopBeating: () => Promise<void>;
  /** Set for as long as other processes may be able to publish. */
  private shared: SharedTicket | undefined;

  /** `lockReleased` settles once the hold of the lock in which the attempt began has ended. */
  constructor(
    context: ServiceContext,
    claim: Claim,
    private readonly lockReleased: () => Promise<void> = () => Promise.resolve(),
  ) {
    this.instantTime = claim.time;
    this.table = claim.table;
    this.context = context;
    this.claim = claim;
    const { kind, time, fence, partitions, staging } = claim;
    const ticket = {
      name: kind.name,
      time,
      fence: fence.folder,
      partitions,
      marker: kind.output?.marker ?? null,
    };
    this.publisher = new Publisher(ticket, fence, staging, context.signal);
    const beat = async (): Promise<void> => {
      if (await fenceExists(claim.fence)) await context.storage.touch(heartbeatPathOf(claim.time));
    };
    this.stopBeating = keepBeating(beat, context.timing.beatMs, context.onProgress);
  }

  /**
   * A name that no other file of this attempt has. Buckets of different partitions can share a file id, and
   * Hudi's data skipping tells files apart by name alone, so such files get different write tokens.
   */
  newBaseFileName(fileId: string): string {
    const earlier = this.namesGiven.get(fileId) ?? 0;
    this.namesGiven.set(fileId, earlier + 1);
    return baseFileName(fileId, `${earlier}-0-0`, this.instantTime);
  }

  /** See `Publisher.stagingPath`. */
  stagingPath(name: string): string {
    return this.publisher.stagingPath(name);
  }

  /** See `Publisher.publish`. */
  publish(partition: string, fileName: string, stagedFile: string): Promise<void> {
    return this.publisher.publish(partition, fileName, stagedFile);
  }

  /** Lets other processes publish files for this attempt, until it stops sharing, commits or ends. */
  async share(): Promise<SharedTicket> {
    const { storage } = this.context;
    const { fence, token } = this.claim;
    const ticket = (this.shared = sharedTicketOf(this.publisher.ticket, token));
    await openSharing(storage, fence, ticket, token);
    // If Hudi finishes the plan of an attempt that died, no later attempt at that plan deletes its results.
    await this.changing(async (fenced) => {
      const marked = await fenced.listNames(MARKERS_ROOT);
      await removeResults(fenced, (time) => !marked.includes(time));
    });
    return ticket;
  }

  async stopSharing(): Promise<void> {
    const { shared } = this;
    if (shared) await this.fenced(() => closeSharing(this.claim.fence, shared));
    this.shared = undefined;
  }

  /** Deletes the files of other processes whose results were not used. Call it after `stopSharing`. */
  deleteUnadopted(): Promise<void> {
    return this.changing(async (storage) => {
      for (const path of await outputOf(storage, this.instantTime, this.claim.partitions))
        if (!this.publisher.published.has(path)) await storage.delete(path);
    });
  }

  /** Takes on the files that another process has published with the ticket of `share`. */
  adopt(paths: string[]): void {
    for (const path of paths) this.publisher.published.add(path);
  }

  /** Changes files without the lock, as a clean does. After a takeover, each change fails. */
  changing<T>(work: (storage: WritableStorage) => Promise<T>): Promise<T> {
    this.context.signal?.throwIfAborted();
    return this.fenced(() => work(this.claim.fence.storage));
  }

  /**
   * Completes a service that writes base files. The result must name exactly the files that were published. A
   * service whose result changes as it accounts for concurrent writes passes a function.
   */
  commit(
    result: ServiceResult | (() => ServiceResult),
    concurrentWrites?: ConcurrentWritePolicy,
  ): Promise<void> {
    const completion = (): Completion => {
      const current = typeof result === 'function' ? result() : result;
      this.assertPublished(current);
      return completionOfRewrite(this.instantTime, current);
    };
    return this.finish(() => commitAttempt(this.context, this.claim, completion, concurrentWrites));
  }

  complete(completion: Completion, concurrentWrites?: ConcurrentWritePolicy): Promise<void> {
    return this.finish(() => commitAttempt(this.context, this.claim, () => completion, concurrentWrites));
  }

  /**
   * Prepares the instant for Hudi's own code to execute. It deletes the inflight file of a rewrite, since
   * Hudi would roll back an inflight rewrite and remove our fence with it.
   */
  async handOver(): Promise<void> {
    const { kind, time } = this.claim;
    const { layout } = this.context.table.timeline;
    if (kind.output)
      await this.changing((storage) =>
        storage.delete(layout.pendingPath(time, kind.actionIn(layout), 'inflight')),
      );
  }

  /** Has Hudi's own code complete the instant, under our lock, and only if the attempt is still ours. */
  completeThrough(
    commit: (locked: LockedTable) => Promise<void>,
    concurrentWrites?: ConcurrentWritePolicy,
  ): Promise<void> {
    return this.finish(() => commitThrough(this.context, this.claim, commit, concurrentWrites));
  }

  /**
   * Removes all that the attempt wrote, and leaves the plan for the next attempt. After a takeover, it leaves
   * the attempt's files alone.
   */
  async abort(): Promise<void> {
    await this.lockReleased();
    await this.end(async () => {
      // If the fence has been removed, whoever removed it cleans up.
      if (await fenceExists(this.claim.fence)) await this.fenced(() => this.undo());
      await this.stopBeating();
      await this.removeHeartbeat();
    });
  }

  /** Stops without cleaning up. The next attempt finds this one dead, and deals with what it wrote. */
  async abandon(): Promise<void> {
    await this.lockReleased();
    await this.stopBeating();
    await tryCleanUp(this.context, () => this.stopSharing());
    await tryCleanUp(this.context, () => fenceOut(this.context.storage, this.claim.token));
    await this.claim.staging.close();
  }

  private async finish(commit: () => Promise<void>): Promise<void> {
    await this.lockReleased();
    await this.stopSharing();
    await this.fenced(commit);
    await this.stopBeating();
    const leave = (): Promise<void> =>
      this.fenced(() => this.leave()).catch((error: unknown) => {
        if (error instanceof TakenOverError) return this.removeHeartbeat();
        throw error;
      });
    await tryCleanUp(this.context, () => this.end(leave));
  }

  private async end(cleanUp: () => Promise<void>): Promise<void> {
    try {
      await cleanUp();
    } catch (error) {
      if (!(error instanceof TakenOverError)) throw error;
    } finally {
      await this.stopBeating();
      await this.claim.staging.close();
    }
  }

  /** Hudi takes over without removing our heartbeat. */
  private removeHeartbeat(): Promise<void> {
    const { time, token } = this.claim;
    return this.context.storage.deleteIfUnchanged(heartbeatPathOf(time), encodeOwner(token));
  }

  private async undo(): Promise<void> {
    const { kind, time, token, fence, partitions } = this.claim;
    await this.stopSharing();
    // The staged files are deleted first: on a full disk, that frees the room that the other steps need.
    for (const name of await fence.storage.listNames(fence.folder)) {
      await this.context.storage.deleteFolder(joinPath(fence.folder, name));
    }
    const table = await reloadTable(this.context.table);
    // A commit can report a failure after it has taken effect.
    if (isDone(table, kind, time)) return this.leave();
    // Hudi's own rollback needs the markers and the inflight file.
    if ((await pendingRollbackFiles(table, time)).length > 0) return;
    await rollBackData(fence, time, partitions);
    if ((await openMetadataTable(table))?.timeline.writeAt(time)) {
      await underLock({ ...this.context, signal: undefined }, token, async () =>
        rollBackMetadata(fence, await reloadTable(table), time),
      );
    }
    // Files may have been deleted already, so the instant stays inflight. The renamed fence shows that no
    // attempt is running.
    if (!kind.output) return fenceOut(this.context.storage, token);
    const { layout } = table.timeline;
    await fence.storage.delete(layout.pendingPath(time, kind.actionIn(layout), 'inflight'));
    await this.leave();
  }

  /**
   * Deletes the attempt's markers, heartbeat and fence. The fence goes last, since a later run recognises the
   * other files as ours by it.
   */
  private async leave(): Promise<void> {
    const { time, fence } = this.claim;
    await removeMarkers(fence, time, [heartbeatPathOf(time)]);
    await this.context.storage.deleteFolder(fence.folder);
    await this.context.storage.deleteFolderIfEmpty(markerFolderOf(time));
  }

  private assertPublished({ metadata, files }: ServiceResult): void {
    const described = files.map(({ partition, fileName }) => joinPath(partition, fileName));
    const committed = Object.values(metadata.partitionToWriteStats).flatMap((stats) =>
      stats.flatMap(({ path, cdcStats }) => [path, ...Object.keys(cdcStats ?? {})]),
    );
    const published = JSON.stringify([...this.publisher.published].sort());
    if ([described, committed].some((paths) => JSON.stringify(paths.toSorted()) !== published)) {
      throw new LaketenderError(
        `${this.context.storage.location}: the commit ${this.instantTime} does not name the files that were published.`,
      );
    }
  }

  private fenced<T>(work: () => Promise<T>): Promise<T> {
    return withFence(this.claim.fence, `the ${this.claim.kind.name} ${this.instantTime}`, work);
  }
}
