import { DEFAULT_TIMING } from '../lock/timing.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { instantTimeOf, wallTimeOf } from '../timeline/clock.ts';
import type { Instant } from '../timeline/instant.ts';
import { groupsClaimedBy } from '../timeline/pending-services.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { liveWrites } from './writes-in-flight.ts';

// Before table version 9, a write fails at its commit if a compaction of its file groups has a later instant time.
// So a compaction is dated before the writes that have not completed. Their logs fall into its new slices.

/** A writer draws its time a little before its instant shows on the timeline. */
const UNSEEN_WRITE_MS = 10_000;

/**
 * A free time that is after every completed write, and before each pending write that began after those. It is `now`
 * if there is none. `metadata` is the metadata table's timeline.
 */
export async function timeBeforeWrites(table: HudiTable, now: string, metadata?: Timeline): Promise<string> {
  const { timeline } = table;
  const floor = await floorOf(table, metadata);
  const ceiling = timeline.pendingWrites.find(({ time }) => time > floor && time < now)?.time ?? now;
  const taken = new Set(
    [timeline, ...(metadata ? [metadata] : [])].flatMap(({ instants }) =>
      instants.flatMap(({ time, completionTime = time }) => [time, completionTime]),
    ),
  );
  const end = wallTimeOf(ceiling);
  for (let wall = Math.max(wallTimeOf(floor) + 1 || 0, end - UNSEEN_WRITE_MS); wall < end; wall++) {
    if (!taken.has(instantTimeOf(wall))) return instantTimeOf(wall);
  }
  return now;
}

/** A live write that a new compaction cannot be dated before, since another write has completed after it began. */
export async function overtakenWrite(table: HudiTable): Promise<Instant | undefined> {
  const floor = wallTimeOf(await floorOf(table));
  return (await liveWrites(table, DEFAULT_TIMING)).find(({ time }) => wallTimeOf(time) <= floor + 1);
}

/** The time that a new compaction must be after. */
async function floorOf(table: HudiTable, metadata?: Timeline): Promise<string> {
  const { timeline } = table;
  // Without completion times, both timelines are in the order of their instant times alone.
  const times = timeline.layout.hasCompletionTimes ? [] : [timeline.newestTime, metadata?.newestTime];
  for (const { time, completionTime = time } of timeline.completedWrites) times.push(time, completionTime);
  for (const instant of timeline.pendingWrites)
    if ((await groupsClaimedBy(table, instant)) !== null) times.push(instant.time);
  return times.reduce<string>((newest, time = '') => (time > newest ? time : newest), '');
}
