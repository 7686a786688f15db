import { setTimeout as sleep } from 'node:timers/promises';
import type { HeldLock } from '../lock/lock.ts';
import type { MaintainedIndexes } from '../metadata-table/maintained-indexes.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { nextInstantTime, writersLagOf } from '../timeline/clock.ts';
import { underFencedLock, type BareHold } from './bare-hold.ts';
import { tidying, type ServiceContext } from './context.ts';
import type { Fence } from './fence.ts';
import { removeLeftovers } from './leftovers.ts';
import { UNSEEN_WRITE_MS } from './plan-time.ts';
import { serviceableIndexes } from './serviceable.ts';

/** The table, while we hold the writers' lock. */
export interface Hold extends BareHold {
  /** As it was once the lock was ours. */
  table: HudiTable;
  /** Null if the table has no metadata table. */
  indexes: MaintainedIndexes | null;
  /** A time after `after`, after all of both timelines, and after the times drawn before. */
  drawTime: (after?: string) => string;
  /** The same for a service's new instant. No writer that has yet to show its own time has drawn this one. */
  drawServiceTime: (after?: string) => string;
}

export function exclusively<T>(
  context: ServiceContext,
  what: string,
  work: (hold: Hold) => Promise<T>,
): Promise<T> {
  return underFencedLock(context, what, async (fence, held) => {
    let hasDrawn = false;
    try {
      const hold = await holdOf(context, await reloadTable(context.table), fence, held);
      await tidying(context, () => removeLeftovers(context, fence, hold.table));
      const noting =
        (draw: Hold['drawTime']): Hold['drawTime'] =>
        (after) => {
          hasDrawn = true;
          return draw(after);
        };
      return await work({
        ...hold,
        drawTime: noting(hold.drawTime),
        drawServiceTime: noting(hold.drawServiceTime),
      });
    } finally {
      if (hasDrawn) await waitOutClockSkew(context);
    }
  });
}

export async function holdOf(
  context: ServiceContext,
  table: HudiTable,
  fence: Fence,
  held: HeldLock,
): Promise<Hold> {
  const indexes = await serviceableIndexes(table);
  let last = indexes?.metadata.timeline.newestTime ?? '';
  const lagMs = context.hasWriters ? await writersLagOf(table, context.clock) : 0;
  // An instant ahead of the writers' clock would hide their next writes, so the slowest clock counts.
  const now = (): number => Math.floor(Math.min(Date.now(), context.storage.now() - lagMs));
  const draw = (after: string, at: number): string =>
    (last = nextInstantTime(context.clock, table.timeline, after > last ? after : last, at));
  // Hudi 0.15.0 draws its times without the lock, as often just after a commit as we take the lock. If it drew ours,
  // the two instants would share their markers, and one commit in the metadata table.
  const unseenMs = context.hasWriters && !table.timeline.layout.hasCompletionTimes ? UNSEEN_WRITE_MS : 0;
  return {
    table,
    indexes,
    storage: fence.storage,
    verify: () => held.verify(),
    drawTime: (after = '') => draw(after, now()),
    drawServiceTime: (after = '') => draw(after, now() - unseenMs),
  };
}

/** Holds the lock until no writer's clock can still be before a time that we drew. */
export async function waitOutClockSkew({ hasWriters, timing }: ServiceContext): Promise<void> {
  if (hasWriters) await sleep(timing.clockSkewMs);
}
