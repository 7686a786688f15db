import { RefusedError } from '@laketender/common/errors';
import { completedActionOf, isWrite } from '../timeline/instant.ts';
import { instantTimeOf, wallTimeOf } from '../timeline/instant-time.ts';
import { zoneOffsets } from '../timeline/time-zones.ts';
import type { Timeline } from '../timeline/timeline.ts';
import type { HudiTable } from './hudi-table.ts';

/**
 * The writers' wall clock. An instant ahead of that clock would hide the writes that follow, while an instant
 * behind it is harmless as long as it is the newest. So where we are unsure, this clock errs on the slow
 * side.
 */
export interface TimelineClock {
  source: 'table' | 'declared' | 'inferred' | 'unknown';
  offsetMs(at: number): number;
}

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const ZONE_STEP = 15 * MINUTE;
const WESTERNMOST = -12 * HOUR;
const EASTERNMOST = 14 * HOUR;
/** How far a requested file's modification time may lie from its instant. */
const TOLERANCE = 2500;
const SAMPLES = 10;
const MAX_LAG = 30 * MINUTE;

/**
 * The clock offset observed for each listing of a timeline. A requested file never changes, so each listing
 * is sampled only once.
 */
const observed = new WeakMap<Timeline, Observation | null>();

/** Finds the writers' clock, and refuses a declared zone that the table's files contradict. */
export async function resolveClock(table: HudiTable, now = Date.now()): Promise<TimelineClock> {
  if (table.config.timelineZone === 'UTC') return { source: 'table', offsetMs: () => 0 };
  const seen = await observedOffset(table);
  if (table.timezone !== undefined) return declaredClock(table, table.timezone, seen, now);
  if (!seen) return { source: 'unknown', offsetMs: () => WESTERNMOST };
  const ours = zoneOffsets(undefined);
  if (ours(seen.at) === seen.offsetMs) return { source: 'inferred', offsetMs: ours };
  // An offset without a zone does not say whether summer time has ended since, so assume that it has.
  return { source: 'inferred', offsetMs: (at) => seen.offsetMs - (at - seen.at > HOUR ? HOUR : 0) };
}

/**
 * Returns the writers' most likely clock, for reporting when things happened. It refuses nothing, and must
 * not be used to generate instant times. File times that contradict the declared zone override it. With no
 * evidence, as in a copied table, it uses this machine's zone.
 */
export async function estimateClock(table: HudiTable): Promise<TimelineClock> {
  const { config, timeline, timezone } = table;
  if (config.timelineZone === 'UTC') return { source: 'table', offsetMs: () => 0 };
  const seen = await observedOffset(table);
  const presumed = zoneOffsets(timezone);
  if (seen)
    return {
      source: 'inferred',
      offsetMs: presumed(seen.at) === seen.offsetMs ? presumed : () => seen.offsetMs,
    };
  if (timezone !== undefined) return { source: 'declared', offsetMs: presumed };
  // A copy is made after the write, so no instant can be later than its file.
  const newest = timeline.instants.at(-1);
  const lead = newest
    ? wallTimeOf(newest.time) - ((await timeline.writtenMsOf(newest)) ?? NaN) - TOLERANCE
    : NaN;
  const minOffset = lead <= EASTERNMOST ? Math.ceil(lead / ZONE_STEP) * ZONE_STEP : WESTERNMOST;
  return { source: 'unknown', offsetMs: (at) => Math.max(presumed(at), minOffset) };
}

/**
 * When the writers' clock showed an instant time, in milliseconds since 1970. Returns 0 for Hudi's synthetic
 * times.
 */
export function epochMsOf(clock: TimelineClock, time: string): number {
  const wallTime = wallTimeOf(time);
  if (!(wallTime > 0)) return 0;
  return wallTime - clock.offsetMs(wallTime - clock.offsetMs(wallTime));
}

/**
 * Returns the writers' current time as an instant time. If that is not later than `after` and every time on
 * the timeline, it returns the millisecond after the latest of those.
 */
export function nextInstantTime(
  clock: TimelineClock,
  timeline: Timeline,
  after = '',
  now = Date.now(),
): string {
  const floors = [timeline.newestTime ?? '', after].map(wallTimeOf).filter((time) => !Number.isNaN(time));
  return instantTimeOf(Math.max(now + clock.offsetMs(now), ...floors.map((time) => time + 1)));
}

/**
 * How far the last writer's clock was behind the storage's, judged by its instant time and the modification
 * time of its requested file. Returns 0 for a gap too large for clock drift, which comes from copying the
 * table.
 */
export async function writersLagOf({ timeline }: HudiTable, clock: TimelineClock): Promise<number> {
  const write = timeline.instants.findLast(({ files }) => /\.(delta)?commit\./.test(files.requested ?? ''));
  const at = write && (await timeline.writtenMsOf(write, 'requested'));
  const lag = write && at !== undefined ? at + clock.offsetMs(at) - wallTimeOf(write.time) : 0;
  return lag > TOLERANCE && lag <= MAX_LAG ? Math.ceil(lag) : 0;
}

interface Observation {
  offsetMs: number;
  at: number;
}

function declaredClock(table: HudiTable, zone: string, seen: Observation | null, now: number): TimelineClock {
  const offsetMs = zoneOffsets(zone);
  const refuse = (evidence: string): never => {
    throw new RefusedError(
      `${table.storage.location}: the time zone ${zone} does not fit the timeline, since ${evidence}. ` +
        'Declare the zone in which the writers run.',
    );
  };
  if (seen && offsetMs(seen.at) !== seen.offsetMs) {
    refuse(`its instants lie ${seen.offsetMs / HOUR} hours from the UTC times of their files`);
  }
  const newest = table.timeline.newestTime ?? '';
  if (wallTimeOf(newest) > now + offsetMs(now) + 5 * MINUTE)
    refuse(`the instant ${newest} would be in the future`);
  return { source: 'declared', offsetMs };
}

/**
 * Returns the UTC offset that most of the recent writes show between their instant times and their files'
 * modification times. Returns null if they do not agree, as in a copied table.
 */
export async function observedOffset(table: HudiTable): Promise<Observation | null> {
  if (!observed.has(table.timeline)) observed.set(table.timeline, await sampleOffset(table));
  return observed.get(table.timeline) ?? null;
}

async function sampleOffset({ timeline }: HudiTable): Promise<Observation | null> {
  const writes = timeline.instants
    .filter((each) => isWrite(each) && each.files.requested?.includes(`.${completedActionOf(each.action)}.`))
    .slice(-SAMPLES);
  const fitting: Observation[] = [];
  for (const instant of writes) {
    const at = (await timeline.writtenMsOf(instant, 'requested')) ?? NaN;
    const difference = wallTimeOf(instant.time) - at;
    const offsetMs = Math.round(difference / ZONE_STEP) * ZONE_STEP + 0;
    const isZone = offsetMs >= WESTERNMOST && offsetMs <= EASTERNMOST;
    if (isZone && Math.abs(difference - offsetMs) <= TOLERANCE) fitting.push({ offsetMs, at });
  }
  const latest = fitting.at(-1);
  const agreeing = fitting.filter(({ offsetMs }) => offsetMs === latest?.offsetMs);
  if (!latest || agreeing.length * 2 <= writes.length) return null;
  // Files that were all copied at one moment could fit a zone by chance.
  const spread = latest.at - (agreeing[0]?.at ?? latest.at);
  return spread > TOLERANCE || latest.offsetMs === zoneOffsets(undefined)(latest.at) ? latest : null;
}
