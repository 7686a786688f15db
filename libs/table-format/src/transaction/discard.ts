import { pause } from '@laketender/common/pause';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import type { Attempt } from './attempt.ts';
import { beginAttempt } from './begin.ts';
import type { ServiceContext } from './context.ts';
import { withdrawPlan } from './plan.ts';
import { instantOf, type ServiceKind } from './service-kind.ts';
import { liveWrites } from './writes-in-flight.ts';

/** A service that completes as a `replacecommit`, and whose pending instant claims no file group. */
export interface ReplacementKind<Plan = never> extends ServiceKind<Plan> {
  operationType: string;
}

/**
 * Ends an attempt without its result, and leaves no pending instant.
 *
 * A Hudi write repeatedly reads the requested file of every pending `replacecommit` that it has listed, and
 * fails if one is gone. So the instant is deleted only on a quiet table. While a write is in flight, the
 * instant is completed empty instead.
 */
export async function discardAttempt(
  cancellable: ServiceContext,
  kind: ReplacementKind,
  attempt: Attempt,
): Promise<void> {
  // A cancelled service still cleans up after itself.
  const context = { ...cancellable, signal: undefined };
  const time = attempt.instantTime;
  const quiet = await quietTable(context, time);
  if (quiet) {
    await attempt.abort();
    const canWithdraw = (now: HudiTable): boolean => !context.hasWriters || !hasNewWrite(now, quiet);
    if (await withdrawPlan(context, { ...kind, canWithdraw }, time)) return;
    // In any other state, the instant is complete or another process has taken it over.
    if (instantOf(await reloadTable(quiet), kind, time)?.state !== 'requested') return;
  } else {
    await attempt.abandon();
  }
  await completeEmpty(context, kind, time);
}

/**
 * Returns the table once no write is in flight and none has just ended. Returns null as soon as a write is in
 * flight.
 */
async function quietTable(context: ServiceContext, own: string): Promise<HudiTable | null> {
  const { timing, storage } = context;
  const first = await reloadTable(context.table);
  if (!context.hasWriters) return first;
  if ((await liveWrites(first, timing)).some(({ time }) => time !== own)) return null;
  const last = first.timeline.completedWrites.at(-1);
  const file = last && (await storage.stat(first.timeline.pathOf(last)));
  const restMs = file ? timing.quietMs - Math.max(0, storage.now() - file.modifiedMs) : 0;
  if (restMs <= 0) return first;
  // After its commit, a writer can still be planning its own services.
  await pause(restMs, undefined);
  return hasNewWrite(await reloadTable(first), first) ? null : first;
}

function hasNewWrite({ timeline }: HudiTable, earlier: HudiTable): boolean {
  return [...timeline.pendingWrites, ...timeline.completedWrites].some(
    ({ time }) => !earlier.timeline.writeAt(time),
  );
}

/**
 * Completes the instant with an empty commit. Beginning a new attempt removes the files of the previous one.
 * The commit names no schema, so it does not override the table's.
 */
async function completeEmpty(context: ServiceContext, kind: ReplacementKind, time: string): Promise<void> {
  context.onProgress(`Removing the files of the ${kind.name} ${time}, and completing it empty`);
  const beginning = await beginAttempt({ ...context, onProgress: () => {} }, kind, time);
  if (beginning.kind !== 'started') return;
  try {
    await beginning.attempt.commit({
      files: [],
      metadata: {
        partitionToWriteStats: {},
        partitionToReplaceFileIds: {},
        compacted: false,
        operationType: kind.operationType,
        extraMetadata: {},
      },
    });
  } catch (error) {
    await beginning.attempt.abandon();
    throw error;
  }
}
