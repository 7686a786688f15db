import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import { LaketenderError } from '@laketender/common/errors';
import { pause } from '@laketender/common/pause';
import type { HeldLock } from '@laketender/locks/lock';
import { joinPath } from '@laketender/storage/storage';
import { noteAsOurs } from '../instants/signature.ts';
import { stageDeltaCommit, writeDeltaCommit, type MetadataChanges } from '../metadata-table/delta-commit.ts';
import { unindexWideColumns } from '../metadata-table/indexed-columns.ts';
import type { MaintainedIndexes } from '../metadata-table/maintained-indexes.ts';
import type { NewBaseFile } from '../metadata-table/new-base-file.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf, STAND_IN_HEARTBEAT } from '../timeline/heartbeat.ts';
import { pendingRollbackFiles } from './attempt-files.ts';
import type { Claim } from './claim.ts';
import { tryCleanUp, underLock, type ServiceContext } from './context.ts';
import { rollBackMetadata } from './erase-attempt.ts';
import { fenceExists, TakenOverError } from './fence.ts';
import { lockedTableOf, waitOutClockSkew, type LockedTable } from './locked-table.ts';
import { instantOf, isDone } from './service-kind.ts';
import {
  ANY_MOMENT,
  CommitWindow,
  type CommitMoment,
  type ConcurrentWritePolicy,
} from './writes-in-flight.ts';

/** What completes an instant. Its functions are called under the lock, in this order. */
export interface Completion {
  /** The new files. The commit checks that each one exists and has its stated size. */
  files?: NewBaseFile[] | undefined;
  /**
   * Throws if the table has changed so that the instant must not complete. It can also make changes that a
   * delta commit to the metadata table cannot.
   */
  prepare?: ((locked: LockedTable) => Promise<void>) | undefined;
  /**
   * Returns the changes to the metadata table, if the table has one. Null means that no delta commit is made.
   */
  metadataChanges(indexes: MaintainedIndexes): Promise<MetadataChanges | null>;
  /** The bytes of the completed instant. */
  content(table: HudiTable): Buffer;
  /** Runs once the instant is complete. It must be harmless if this step fails, or if a crash skips it. */
  afterCommit?: ((locked: LockedTable) => Promise<void>) | undefined;
}

const STAT_CONCURRENCY = 16;
const LONG_AGO = new Date('2000-01-01T00:00:00Z');

/**
 * Commits an attempt, without releasing the lock in between. With `concurrentWrites`, the lock is taken at a moment when the writes in
 * flight are known, and `completion` is called once the service has accounted for them.
 */
export async function commitAttempt(
  context: ServiceContext,
  claim: Claim,
  completion: () => Completion,
  concurrentWrites?: ConcurrentWritePolicy,
): Promise<void> {
  await inWindow(context, claim, concurrentWrites, (held, moment) =>
    commitHeld(context, claim, completion(), held, moment),
  );
}

/** Retries `commit` under the lock until it returns true. */
async function inWindow(
  context: ServiceContext,
  { time, token }: Claim,
  concurrentWrites: ConcurrentWritePolicy | undefined,
  commit: (held: HeldLock, moment: CommitMoment) => Promise<boolean>,
): Promise<void> {
  const window =
    concurrentWrites && context.hasWriters ? new CommitWindow(context, time, concurrentWrites) : null;
  for (;;) {
    await window?.approach();
    const hasCommitted = await underLock(context, token, async (held) => {
      const moment = window ? await window.enter() : ANY_MOMENT;
      return moment !== null && commit(held, moment);
    });
    if (hasCommitted) return;
    // Pause, so that a writer can take the lock.
    await pause(context.timing.pollMs, context.signal);
  }
}

/** Commits to the metadata table, and then to the table's timeline, which makes both commits take effect. */
async function commitHeld(
  context: ServiceContext,
  claim: Claim,
  completion: Completion,
  held: HeldLock,
  { isUndisturbed, stopUnawareWrites }: CommitMoment,
): Promise<boolean> {
  const { kind, time, fence } = claim;
  const reload = (): Promise<HudiTable> => reloadIfStillOurs(context, claim, []);
  // Hudi dates a commit, waits out the clock skew, and then writes it. Here the commit's own work fills that wait.
  const heldAt = performance.now();
  const earlyMs = (): number =>
    context.hasWriters ? Math.min(performance.now() - heldAt, context.timing.clockSkewMs) : 0;
  let locked = await lockedTableOf(context, await reload(), fence, held);
  if (!isUndisturbed(locked.table)) return false;
  if (completion.prepare) {
    await completion.prepare(locked);
    locked = await lockedTableOf(context, await reload(), fence, held);
  }
  if (locked.indexes && (await unindexWideColumns(locked.indexes, fence.storage, completion.files ?? [])))
    locked = await lockedTableOf(context, await reload(), fence, held);
  const { table } = locked;
  const indexes = locked.indexes && {
    ...locked.indexes,
    metadata: { ...locked.indexes.metadata, knownGroups: locked.indexes.fileGroups },
  };
  const changes = indexes && (await completion.metadataChanges(indexes));
  if (indexes && changes) {
    const staged = await stageDeltaCommit(indexes.metadata, time, changes);
    const metadataCompletion = locked.newInstantTime('', earlyMs());
    await held.verify();
    await writeDeltaCommit(staged, metadataCompletion, fence.storage);
    if (kind.output) await waitOutStartingReaders(context);
  }

  if (kind.output) await letEarlierWritesRollBack(table, claim);
  const content = completion.content(table);
  // Reload the timeline, since Hudi starts a rollback without the lock, and before table version 9 a write
  // too.
  const latest = await reloadIfStillOurs(context, claim, completion.files ?? []);
  if (!isUndisturbed(latest)) {
    await rollBackMetadata(fence, latest, time);
    return false;
  }
  const { layout } = latest.timeline;
  const completionTime = locked.newInstantTime(latest.timeline.newestTime, earlyMs());
  const path = layout.completedPath(time, kind.actionIn(layout), completionTime);
  await held.verify();
  if (!(await fence.storage.create(path, content))) throw takenOver(table, claim, 'has completed it');
  await tryCleanUp(context, () => stopUnawareWrites(fence.storage));
  await tryCleanUp(context, async () => completion.afterCommit?.(locked));
  const skewLeftMs = layout.hasCompletionTimes ? locked.skewLeftMs(completionTime) : 0;
  if (skewLeftMs > 0) await sleep(skewLeftMs);
  return true;
}

/**
 * Has Hudi's own code make the commit, after the same checks as for a native commit. Only the timeline says
 * whether Hudi did commit.
 */
export function commitThrough(
  context: ServiceContext,
  claim: Claim,
  commit: (locked: LockedTable) => Promise<void>,
  concurrentWrites?: ConcurrentWritePolicy,
): Promise<void> {
  const { kind, time, fence } = claim;
  return inWindow(context, claim, concurrentWrites, async (held, { isUndisturbed, stopUnawareWrites }) => {
    const table = await reloadIfStillOurs(context, claim, []);
    if (!isUndisturbed(table)) return false;
    if (!(await fenceExists(fence))) throw takenOver(table, claim, 'has taken it over');
    if (kind.output) await letEarlierWritesRollBack(table, claim);
    const locked = await lockedTableOf(context, table, fence, held);
    await noteAsOurs(locked, time);
    await held.verify();
    await commit(locked);
    await tryCleanUp(context, () => stopUnawareWrites(fence.storage));
    if (table.timeline.layout.hasCompletionTimes) await waitOutClockSkew(context);
    if (!isDone(await reloadTable(table), kind, time)) {
      throw new LaketenderError(
        `${table.storage.location}: Hudi reported no error, but has not completed the ${kind.name} ${time}.`,
      );
    }
    return true;
  });
}

/**
 * Pauses between a rewrite's two commits on table version 6. Hudi 0.15.0's reader lists the metadata table's
 * timeline, and then the table's. If both commits fall between those listings, the reader hides the old files
 * and misses the new ones. Readers of later table versions list the table's timeline first.
 */
async function waitOutStartingReaders({ table, timing }: ServiceContext): Promise<void> {
  if (table.config.features.metadataTable.isListedFirst) await sleep(timing.readerStartMs);
}

/**
 * Creates a stand-in heartbeat for each earlier pending write that has none. A writer with Hudi's default,
 * eager cleanup cannot roll back a failed write once a later commit exists, and so cannot write at all,
 * unless that write has a heartbeat file. A long-expired heartbeat says no more about the write than a
 * missing one.
 */
async function letEarlierWritesRollBack({ timeline }: HudiTable, { time, fence }: Claim): Promise<void> {
  for (const write of timeline.pendingWrites) {
    if (write.time >= time || !['deltacommit', 'commit', 'replacecommit'].includes(write.action)) continue;
    const path = heartbeatPathOf(write.time);
    if (await fence.storage.create(path, STAND_IN_HEARTBEAT)) await fence.storage.touch(path, LONG_AGO);
  }
}

async function reloadIfStillOurs(
  context: ServiceContext,
  claim: Claim,
  files: NewBaseFile[],
): Promise<HudiTable> {
  const { kind, time } = claim;
  const lost: string[] = [];
  await mapConcurrent(STAT_CONCURRENCY, files, async ({ partition, fileName, size }) => {
    const path = joinPath(partition, fileName);
    if ((await context.storage.stat(path))?.size !== size) lost.push(path);
  });
  // The timeline is listed last, so that it is as fresh as can be.
  const table = await reloadTable(context.table);
  if (table.config.version !== context.table.config.version)
    throw takenOver(table, claim, 'changed the table version');
  const state = instantOf(table, kind, time)?.state;
  if (state !== 'inflight')
    throw takenOver(table, claim, state === 'completed' ? 'has completed it' : 'rolled it back');
  if ((await pendingRollbackFiles(table, time)).length > 0)
    throw takenOver(table, claim, 'is rolling it back');
  if (lost[0] !== undefined) {
    throw new LaketenderError(
      `${table.storage.describe(lost[0])} is gone or has changed since we wrote it, so ${time} was not committed.`,
    );
  }
  return table;
}

function takenOver({ storage }: HudiTable, { kind, time }: Claim, what: string): TakenOverError {
  return new TakenOverError(
    `${storage.location}: we did not commit the ${kind.name} ${time}, since another process ${what}.`,
  );
}
