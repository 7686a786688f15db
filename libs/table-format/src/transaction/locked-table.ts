import { setTimeout as sleep } from 'node:timers/promises';
import type { HeldLock } from '@laketender/locks/lock';
import type { MaintainedIndexes } from '../metadata-table/maintained-indexes.ts';
import { nextInstantTime, writersLagOf } from '../table/clock.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { wallTimeOf } from '../timeline/instant-time.ts';
import { tryCleanUp, type ServiceContext } from './context.ts';
import type { Fence } from './fence.ts';
import { removeLeftovers } from './leftovers.ts';
import { underFencedLock, type LockedStorage } from './locked-storage.ts';
import { UNSEEN_WRITE_MS } from './plan-time.ts';
import { serviceableIndexes } from './serviceable.ts';

/** The table, while we hold the writers' lock. */
export type LockedTable = LockedStorage & LockedTimeline;

/** What the lock's holder knows of the table, before it has a fence. */
export interface LockedTimeline {
  /** The table as it was just after we took the lock. */
  table: HudiTable;
  /** Null if the table has no metadata table. */
  indexes: MaintainedIndexes | null;
  /**
   * Generates an instant time that is later than `after`, every time on the table's and the metadata table's
   * timelines, and every time generated before. It is dated `earlyMs` back, which must be within this hold of the lock.
   */
  newInstantTime: (after?: string, earlyMs?: number) => string;
  /**
   * Like `newInstantTime`, for a service's new instant. It avoids times that a writer may have generated and not
   * yet put on the timeline.
   */
  newServiceInstantTime: (after?: string) => string;
  /** How long the lock must yet be kept, so that no writer's clock can still be behind this instant time. */
  skewLeftMs: (time: string) => number;
}

export function exclusively<T>(
  context: ServiceContext,
  what: string,
  work: (locked: LockedTable) => Promise<T>,
): Promise<T> {
  return underFencedLock(context, what, async (fence, held) => {
    let hasGenerated = false;
    try {
      const locked = await lockedTableOf(context, await reloadTable(context.table), fence, held);
      await tryCleanUp(context, () => removeLeftovers(context, fence, locked.table));
      const noting =
        (generate: LockedTable['newInstantTime']): LockedTable['newInstantTime'] =>
        (...args) => {
          hasGenerated = true;
          return generate(...args);
        };
      return await work({
        ...locked,
        newInstantTime: noting(locked.newInstantTime),
        newServiceInstantTime: noting(locked.newServiceInstantTime),
      });
    } finally {
      if (hasGenerated) await waitOutClockSkew(context);
    }
  });
}

export async function lockedTableOf(
  context: ServiceContext,
  table: HudiTable,
  fence: Fence,
  held: HeldLock,
): Promise<LockedTable> {
  return { ...(await lockedTimelineOf(context, table)), storage: fence.storage, verify: () => held.verify() };
}

export async function lockedTimelineOf(context: ServiceContext, table: HudiTable): Promise<LockedTimeline> {
  const indexes = await serviceableIndexes(table);
  let last = indexes?.metadata.timeline.newestTime ?? '';
  const lagMs = context.hasWriters ? await writersLagOf(table, context.clock) : 0;
  // An instant ahead of the writers' clock would hide their next writes, so the slowest clock counts.
  const now = (): number => Math.floor(Math.min(Date.now(), context.storage.now() - lagMs));
  const generate = (after: string, at: number): string =>
    (last = nextInstantTime(context.clock, table.timeline, after > last ? after : last, at));
  // Hudi 0.15.0 generates instant times without the lock, often just after a commit, which is also when we
  // take the lock. If it generated the same time as we did, the two instants would share their markers, and
  // one commit in the metadata table.
  const unseenMs =
    context.hasWriters && !table.config.features.concurrency.generatesTimesUnderLock ? UNSEEN_WRITE_MS : 0;
  return {
    table,
    indexes,
    newInstantTime: (after = '', earlyMs = 0) => generate(after, now() - Math.floor(earlyMs)),
    newServiceInstantTime: (after = '') => generate(after, now() - unseenMs),
    skewLeftMs(time) {
      const skewMs = context.hasWriters ? context.timing.clockSkewMs : 0;
      const ageMs = now() + context.clock.offsetMs(now()) - wallTimeOf(time);
      return ageMs > 0 ? Math.max(0, skewMs - ageMs) : skewMs;
    },
  };
}

/** Keeps the lock until no writer's clock can still be behind an instant time that we generated. */
export async function waitOutClockSkew({ hasWriters, timing }: ServiceContext): Promise<void> {
  if (hasWriters) await sleep(timing.clockSkewMs);
}
