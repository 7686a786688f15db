import { DEFAULT_TIMING } from '@laketender/locks/timing';
import { groupsClaimedBy } from '../instants/pending-services.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import { instantTimeOf, wallTimeOf } from '../timeline/instant-time.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { liveWrites } from './writes-in-flight.ts';

// Before table version 9, a write fails at its commit if a compaction of its file groups has a later instant
// time. So a compaction is dated before the writes that have not completed. Their logs fall into its new
// slices.

/**
 * How long a write can be unseen: a writer generates its instant time a little before the instant appears on
 * the timeline.
 */
export const UNSEEN_WRITE_MS = 10_000;

/**
 * Returns an unused instant time that is after every completed write, and before each live write that began
 * after those. Returns `now` if there is no such time.
 */
export async function timeBeforeWrites(
  table: HudiTable,
  now: string,
  { hasWriters, metadata }: { hasWriters: boolean; metadata: Timeline | undefined },
): Promise<string> {
  const timelines = metadata ? [table.timeline, metadata] : [table.timeline];
  const floor = await floorOf(table);
  const write = (await liveWrites(table, DEFAULT_TIMING)).find(({ time }) => time > floor);
  // Only with completion times can a compaction be dated before a clean or the metadata table's own services.
  const passesOthers = write !== undefined && table.timeline.layout.hasCompletionTimes;
  const after = passesOthers ? floor : newestOf(timelines.map(({ newestTime }) => newestTime));
  const taken = new Set(
    timelines.flatMap(({ instants }) =>
      instants.flatMap(({ time, completionTime = time }) => [time, completionTime]),
    ),
  );
  const end = wallTimeOf(write?.time ?? now);
  const start = end - (hasWriters || write ? UNSEEN_WRITE_MS : 0);
  for (let wall = Math.max(wallTimeOf(after) + 1 || 0, start); wall < end; wall++) {
    if (!taken.has(instantTimeOf(wall))) return instantTimeOf(wall);
  }
  return now;
}

/**
 * A live write that a new compaction cannot be dated before, since another write has completed after it
 * began.
 */
export async function overtakenWrite(table: HudiTable): Promise<Instant | undefined> {
  const { layout, newestTime = '' } = table.timeline;
  const floor = wallTimeOf(layout.hasCompletionTimes ? await floorOf(table) : newestTime);
  return (await liveWrites(table, DEFAULT_TIMING)).find(({ time }) => wallTimeOf(time) <= floor + 1);
}

/** The newest time of a completed write or of a service's plan. */
async function floorOf(table: HudiTable): Promise<string> {
  const { completedWrites, pendingWrites } = table.timeline;
  const times = completedWrites.flatMap(({ time, completionTime }) => [time, completionTime]);
  for (const instant of pendingWrites)
    if ((await groupsClaimedBy(table, instant)) !== null) times.push(instant.time);
  return newestOf(times);
}

function newestOf(times: (string | undefined)[]): string {
  return times.reduce<string>((newest, time = '') => (time > newest ? time : newest), '');
}
