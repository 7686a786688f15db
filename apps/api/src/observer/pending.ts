import { pendingInstantSchema, type PendingInstant } from '@laketender/contracts';
import { attemptSignsOf, inLanes, type Storage, type TimelineView } from '@laketender/table-format';
import { iso } from './quantities.ts';

const LANES = 8;

export function pendingOf({ table, instants }: TimelineView): Promise<PendingInstant[]> {
  const pending = instants.flatMap(
    ({ instant: { time, state }, kind, startedMs, isOurs }): PendingInstant | [] => {
      if (state === 'completed') return [];
      const attemptBy = isOurs ? 'laketender' : null;
      const known = pendingInstantSchema.shape.kind.options.find((each) => each === kind);
      return { time, kind: known ?? 'other', state, since: iso(startedMs), attemptBy, heartbeatAt: null };
    },
  );
  return withSignsOfLife(table.storage, pending);
}

/** Heartbeats, and who keeps them, change while the timeline stands still. */
export async function withSignsOfLife(
  storage: Storage,
  pending: PendingInstant[],
): Promise<PendingInstant[]> {
  const current = [...pending];
  await inLanes(LANES, pending, async (instant, position) => {
    const isOurRollback = instant.kind === 'rollback' && instant.attemptBy === 'laketender';
    const { attemptBy, heartbeatMs } = await attemptSignsOf(storage, instant, isOurRollback);
    current[position] = {
      ...instant,
      attemptBy,
      heartbeatAt: heartbeatMs === null ? null : iso(heartbeatMs),
    };
  });
  return current;
}
