import { setTimeout as sleep } from 'node:timers/promises';
import type { HeldLock } from '@laketender/locks/lock';
import type { MaintainedIndexes } from '../metadata-table/maintained-indexes.ts';
import { nextInstantTime, writersLagOf } from '../table/clock.ts';
import { reloadTable, type HudiTable } from '../table/hudi-table.ts';
import { underFencedLock, type BareHold } from './bare-hold.ts';
import { tidying, type ServiceContext } from './context.ts';
import type { Fence } from './fence.ts';
import { removeLeftovers } from './leftovers.ts';
import { UNSEEN_WRITE_MS } from './plan-time.ts';
import { serviceableIndexes } from './serviceable.ts';

/** The table, while we hold the writers' lock. */
export interface Hold extends BareHold {
  /** The table as it was just after we took the lock. */
  table: HudiTable;
  /** Null if the table has no metadata table. */
  indexes: MaintainedIndexes | null;
  /**
   * Generates an instant time that is later than `after`, every time on the table's and the metadata table's
   * timelines, and every time generated before.
   */
  drawTime: (after?: string) => string;
  /**
   * Like `drawTime`, for a service's new instant. It avoids times that a writer may have generated and not
   * yet put on the timeline.
   */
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
  // Hudi 0.15.0 generates instant times without the lock, often just after a commit, which is also when we
  // take the lock. If it generated the same time as we did, the two instants would share their markers, and
  // one commit in the metadata table.
  const unseenMs =
    context.hasWriters && !table.config.features.concurrency.generatesTimesUnderLock ? UNSEEN_WRITE_MS : 0;
  return {
    table,
    indexes,
    storage: fence.storage,
    verify: () => held.verify(),
    drawTime: (after = '') => draw(after, now()),
    drawServiceTime: (after = '') => draw(after, now() - unseenMs),
  };
}

/** Keeps the lock until no writer's clock can still be behind an instant time that we generated. */
export async function waitOutClockSkew({ hasWriters, timing }: ServiceContext): Promise<void> {
  if (hasWriters) await sleep(timing.clockSkewMs);
}
