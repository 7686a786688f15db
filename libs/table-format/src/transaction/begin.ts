import { randomUUID } from 'node:crypto';
import { RefusedError } from '@laketender/common/errors';
import { pause } from '@laketender/common/pause';
import { SilenceMeter } from '@laketender/locks/timing';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import { Attempt } from './attempt.ts';
import { claimInstant, markInflight } from './claim.ts';
import { tryCleanUp, type ServiceContext } from './context.ts';
import { rollBackData } from './erase-attempt.ts';
import { withFence } from './fence.ts';
import { liveAttemptAt } from './liveness.ts';
import { instantOf, isDone, type ServiceKind } from './service-kind.ts';
import { serviceableIndexes } from './serviceable.ts';

export type BeginOutcome =
  | { kind: 'started'; attempt: Attempt; rolledBack: boolean }
  | { kind: 'already-completed' }
  /** The planner withdrew the plan while we waited. */
  | { kind: 'withdrawn' };

type Busy = { kind: 'busy'; who: string };
type Free = { kind: 'free'; table: HudiTable; instant: Instant };
type InstantCheck = Exclude<BeginOutcome, { kind: 'started' }> | Busy | Free;

/**
 * Waiting for an attempt can take long, and each check lists the timeline, so checks are several polls apart.
 */
const POLLS_PER_CHECK = 5;

export async function beginAttempt(
  context: ServiceContext,
  kind: ServiceKind,
  time: string,
): Promise<BeginOutcome> {
  const silence = new SilenceMeter(context.table.storage);
  const check = (): Promise<InstantCheck> => checkInstant(context, kind, time, silence);
  let announced: string | undefined;
  for (;;) {
    // The first check is without the lock, so that our waiting does not hold up the writers.
    const first = await check();
    const found = first.kind === 'free' ? await startIfFree(context, kind, check) : first;
    if (found.kind !== 'busy') return found;
    if (found.who !== announced) {
      context.onProgress(`Waiting for another attempt at the ${kind.name} ${time}: ${found.who}`);
    }
    announced = found.who;
    await pause(context.timing.pollMs * POLLS_PER_CHECK, context.signal);
  }
}

async function checkInstant(
  context: ServiceContext,
  kind: ServiceKind,
  time: string,
  silence: SilenceMeter,
): Promise<InstantCheck> {
  const table = await reloadTable(context.table);
  if (isDone(table, kind, time)) return { kind: 'already-completed' };
  const instant = instantOf(table, kind, time) ?? table.timeline.writeAt(time);
  if (!instant) return { kind: 'withdrawn' };
  if (instant.action !== kind.actionIn(table.timeline.layout)) {
    throw new RefusedError(
      `${table.storage.location}: ${time} is a ${instant.action}, and not a ${kind.name}.`,
    );
  }
  const who = await liveAttemptAt(context, table, kind, instant, silence);
  return who === null ? { kind: 'free', table, instant } : { kind: 'busy', who };
}

async function startIfFree(
  context: ServiceContext,
  kind: ServiceKind,
  check: () => Promise<InstantCheck>,
): Promise<BeginOutcome | Busy> {
  const token = randomUUID();
  const held = await context.lock.acquire(token, context.signal);
  let released: Promise<void> | undefined;
  const release = (): Promise<void> => (released ??= tryCleanUp(context, () => held.release()));
  try {
    const found = await check();
    if (found.kind !== 'free') return found;
    const { table, instant } = found;
    await serviceableIndexes(table);
    const claim = await claimInstant(context, table, kind, instant, token, held);
    const attempt = new Attempt(context, claim);
    const rolledBack = instant.state === 'inflight';
    if (rolledBack)
      context.onProgress(
        `${kind.output ? 'Rolling back' : 'Resuming'} a dead attempt at the ${kind.name} ${instant.time}`,
      );
    try {
      await withFence(claim.fence, `the ${kind.name} ${instant.time}`, async () => {
        await markInflight(claim, table);
        // The lock is released before the data files, which can be many, are deleted. Our heartbeat keeps
        // others away from them.
        await release();
        await rollBackData(claim.fence, instant.time, claim.partitions);
      });
    } catch (error) {
      await release();
      await tryCleanUp(context, () => attempt.abort());
      throw error;
    }
    return { kind: 'started', attempt, rolledBack };
  } finally {
    await release();
  }
}
