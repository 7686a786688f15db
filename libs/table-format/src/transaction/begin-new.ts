import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { HeldLock } from '@laketender/locks/lock';
import { encodeOwner } from '@laketender/locks/owner';
import { writeInOrder } from '@laketender/storage/batches';
import { joinPath } from '@laketender/storage/storage';
import { markerFolderOf } from '../file-group/markers.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { heartbeatPathOf } from '../timeline/heartbeat.ts';
import { partitionsOf } from './attempt-files.ts';
import { Attempt } from './attempt.ts';
import type { Claim } from './claim.ts';
import { tryCleanUp, type ServiceContext } from './context.ts';
import { rollBackData, rollBackMetadata } from './erase-attempt.ts';
import { createFence, fenceNameOf, TakenOverError, withFence } from './fence.ts';
import { leftoversOf, removeLeftovers } from './leftovers.ts';
import { behindLockFence } from './locked-storage.ts';
import { lockedTimelineOf, type LockedTimeline } from './locked-table.ts';
import { datePlan, writtenByAnother, type PlanMaker } from './plan.ts';
import { instantOf, type ServiceKind } from './service-kind.ts';

/**
 * Makes a plan and begins the first attempt at it, in one hold of the lock and behind one fence. Returns null
 * if there is nothing to plan. The attempt can start its work while the lock is kept for the writers' clock skew.
 */
export async function beginNewPlan<Plan>(
  context: ServiceContext,
  kind: ServiceKind<Plan>,
  makePlan: PlanMaker<Plan>,
): Promise<Attempt | null> {
  const token = randomUUID();
  const held = await context.lock.acquire(token, context.signal);
  let skewLeftMs = (): number => 0;
  let released: Promise<void> | undefined;
  const release = (): Promise<void> =>
    (released ??= tryCleanUp(context, async () => {
      if (skewLeftMs() > 0) await sleep(skewLeftMs());
      await held.release();
    }));
  let attempt: Attempt | undefined;
  try {
    const locked = await lockedTimelineOf(context, await reloadTable(context.table));
    await tryCleanUp(context, () => tidy(context, token, held, locked.table));
    const plan = await makePlan(locked.table);
    if (!plan) return await release().then(() => null);
    const request = await datePlan(context, kind, locked, plan);
    skewLeftMs = () => locked.skewLeftMs(request.time);

    const claim = await fenceFor(context, kind, request.time, token, held);
    const loaded = await requestAndClaim(context, claim, locked, request, release);
    attempt = new Attempt(context, loaded, release);
    const isWaiting = skewLeftMs() > 0;
    const releasing = release();
    if (!isWaiting) await releasing;
    // An earlier plan with this time may have been withdrawn, and a late task may have written for it since.
    await withFence(claim.fence, `the ${kind.name} ${claim.time}`, () =>
      rollBackData(claim.fence, claim.time, loaded.partitions),
    );
    return attempt;
  } catch (error) {
    await release();
    await tryCleanUp(context, async () => attempt?.abort());
    throw error;
  }
}

async function tidy(context: ServiceContext, token: string, held: HeldLock, table: HudiTable): Promise<void> {
  const { folders, files } = await leftoversOf(context, table);
  if (folders.length + files.length === 0) return;
  await behindLockFence(context, token, held, 'the tidying', (fence) =>
    removeLeftovers(context, fence, table),
  );
}

/** Makes the fence of an instant that does not exist yet. */
async function fenceFor(
  context: ServiceContext,
  kind: ServiceKind,
  time: string,
  token: string,
  held: HeldLock,
): Promise<Claim> {
  try {
    const fence = await createFence(context.storage, markerFolderOf(time), token);
    // A process that broke our lock before the fence existed could not remove the fence, so check the lock
    // again.
    await held.verify();
    return { kind, time, token, fence, staging: await fence.storage.openStaging(), partitions: [] };
  } catch (error) {
    await tryCleanUp(context, () => giveUp(context, time, token));
    throw error;
  }
}

/** Writes the plan, the heartbeat and the inflight file. Returns the claim with what the plan tells. */
async function requestAndClaim(
  context: ServiceContext,
  claim: Claim,
  { table: before, indexes }: LockedTimeline,
  { path, bytes }: { path: string; bytes: Buffer },
  release: () => Promise<void>,
): Promise<Claim> {
  const { kind, time, token, fence } = claim;
  const { layout } = before.timeline;
  const writes = [
    { path, bytes, isNew: true },
    { path: heartbeatPathOf(time), bytes: encodeOwner(token) },
    {
      path: layout.pendingPath(time, kind.actionIn(layout), 'inflight'),
      bytes: kind.inflightContent?.(bytes) ?? Buffer.alloc(0),
      isNew: true,
    },
  ];
  let isOthers = false;
  try {
    return await withFence(fence, `the ${kind.name} ${time}`, async () => {
      const made = await writeInOrder(fence.storage, writes);
      const table = made === writes.length ? await reloadTable(before) : undefined;
      const instant = table && instantOf(table, kind, time);
      if (!table || instant?.state !== 'inflight') {
        isOthers = true;
        if (made === 0) throw writtenByAnother(context, path);
        throw new TakenOverError(
          `${context.storage.location}: Hudi took over the ${kind.name} ${time}, so we gave it up.`,
        );
      }
      await rollBackMetadata(fence, table, time, indexes?.metadata);
      return { ...claim, table, partitions: await partitionsOf(table, kind, instant) };
    });
  } catch (error) {
    await tryCleanUp(context, () =>
      isOthers
        ? giveUp(context, time, token).finally(() => claim.staging.close())
        : new Attempt(context, claim, release).abort(),
    );
    throw error;
  }
}

/** Removes our heartbeat and our fence, and leaves the instant's other files alone. */
async function giveUp({ storage }: ServiceContext, time: string, token: string): Promise<void> {
  await storage.deleteIfUnchanged(heartbeatPathOf(time), encodeOwner(token));
  await storage.deleteFolder(joinPath(markerFolderOf(time), fenceNameOf(token)));
  await storage.deleteFolderIfEmpty(markerFolderOf(time));
}
