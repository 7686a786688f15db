import { mapConcurrent } from '@laketender/common/concurrency';
import { pendingInstantSchema, type PendingInstant } from '@laketender/contracts/facts';
import { attemptSignsOf, lastMarkerMsOf } from '@laketender/services/table-watch/attempts';
import type { TimelineView } from '@laketender/services/table-watch/table-watch';
import type { Storage } from '@laketender/storage/storage';
import { overtakerOf } from '@laketender/table-format/rollback/overtaking';
import { iso } from './quantities.ts';

const CONCURRENCY = 8;
/**
 * A pending write's markers are read only after this time, since no decision depends on a younger write's.
 */
const MARKERS_AFTER_MS = 60_000;

/** Returns the table's pending instants. `before` is what the previous observation found. */
export async function pendingOf(
  { table, instants }: TimelineView,
  before: PendingInstant[] = [],
): Promise<PendingInstant[]> {
  const pending: PendingInstant[] = [];
  for (const { instant, kind, startedMs, isOurs } of instants) {
    const { time, state } = instant;
    if (state === 'completed') continue;
    const { heartbeatAt = null, lostHeartbeat } = before.find((each) => each.time === time) ?? {};
    const overtakenBy = kind === 'write' ? await overtakerOf(table, instant) : null;
    pending.push({
      time,
      kind: pendingInstantSchema.shape.kind.options.find((each) => each === kind) ?? 'other',
      state,
      since: iso(startedMs),
      attemptBy: isOurs ? 'laketender' : null,
      heartbeatAt,
      ...(lostHeartbeat && { lostHeartbeat }),
      ...(overtakenBy !== null && { overtakenBy }),
    });
  }
  return withLiveness(table.storage, pending);
}

/**
 * Refreshes the liveness of pending instants. Their heartbeats, who keeps those, and their markers can all
 * change while the timeline does not.
 */
export async function withLiveness(storage: Storage, pending: PendingInstant[]): Promise<PendingInstant[]> {
  const current = [...pending];
  await mapConcurrent(CONCURRENCY, pending, async ({ lostHeartbeat, ...instant }, position) => {
    const isOurRollback = instant.kind === 'rollback' && instant.attemptBy === 'laketender';
    const { attemptBy, heartbeatMs } = await attemptSignsOf(storage, instant, isOurRollback);
    const isSilent = instant.kind === 'write' && heartbeatMs === null;
    const isOld = isSilent && storage.now() - Date.parse(instant.since) > MARKERS_AFTER_MS;
    const markedMs = isOld ? await lastMarkerMsOf(storage, instant.time) : null;
    current[position] = {
      ...instant,
      attemptBy,
      heartbeatAt: heartbeatMs === null ? null : iso(heartbeatMs),
      ...(isSilent && (lostHeartbeat === true || instant.heartbeatAt !== null) && { lostHeartbeat: true }),
      ...(markedMs !== null && { markedAt: iso(markedMs) }),
    };
  });
  return current;
}
