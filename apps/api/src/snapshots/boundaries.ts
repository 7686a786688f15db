import { DAY, HOUR, MINUTE } from '@laketender/common/durations';
import type { ScheduleSettings } from '@laketender/contracts/snapshots';
import { zoneOffsets } from '@laketender/table-format/timeline/time-zones';

type Frequency = Pick<ScheduleSettings, 'every' | 'timezone'>;

/** Every zone's offset is a multiple of this. */
const STEP = 15 * MINUTE;

/**
 * The first moment after `ms` at which a new hour or day begins in the zone. A day need not have a midnight.
 */
export function boundaryAfter(ms: number, { every, timezone }: Frequency): number {
  const offsetAt = zoneOffsets(timezone);
  const wall = (at: number): number => at + offsetAt(at);
  const isBoundary = (at: number): boolean =>
    every === 'hour' ? wall(at) % HOUR === 0 : Math.floor(wall(at) / DAY) > Math.floor(wall(ms) / DAY);
  let at = (Math.floor(ms / STEP) + 1) * STEP;
  while (!isBoundary(at)) at += STEP;
  return at;
}

/**
 * Returns the boundary in the zone's local time, and the suffix of its snapshot's name. Hourly snapshots are
 * named in UTC, where no hour repeats.
 */
export function spellBoundary(
  ms: number,
  { every, timezone }: Frequency,
): { before: string; suffix: string } {
  const offset = zoneOffsets(timezone)(ms);
  const local = new Date(ms + offset).toISOString().slice(0, 19);
  const zone = `${offset < 0 ? '-' : '+'}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}`;
  const named = every === 'day' ? local.slice(0, 10) : new Date(ms).toISOString().slice(0, 16);
  return { before: local + zone, suffix: named.replace(/[-:]/g, '').replace('T', '_') };
}
