import { RefusedError } from '@laketender/common/errors';
import type { TimelineClock } from '@laketender/table-format/table/clock';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';

const MINUTE = 60_000;
/** Spark takes longer than this to start. */
const SLACK_MS = 2000;

/**
 * Returns Java's name for the zone in which Spark must run, so that Hudi picks instant times as the writers
 * do.
 */
export function jvmZoneFor({ timezone = '' }: HudiTable, clock: TimelineClock, now = Date.now()): string {
  // A named zone follows a change to or from summer time during the run.
  if (clock.source === 'declared' && /^[A-Z][a-z]+(\/[A-Z][\w+-]*)+$/.test(timezone)) return timezone;
  const offsetMs = clock.offsetMs(now);
  const minutes = Math.abs(offsetMs) / MINUTE;
  const digits = [Math.floor(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0'));
  return `${offsetMs < 0 ? '-' : '+'}${digits.join(':')}`;
}

/**
 * Refuses to run if the clock is behind the timeline. The native engine then uses the millisecond after the
 * newest instant, but Hudi would use the clock as it is.
 */
export function refuseSlowClock(
  { storage, timeline }: HudiTable,
  clock: TimelineClock,
  now = Date.now(),
): void {
  const newest = timeline.newestTime ?? '';
  if (!(wallTimeOf(newest) > now + clock.offsetMs(now) + SLACK_MS)) return;
  throw new RefusedError(
    `${storage.location}: Hudi would date its work before the instant ${newest}. ` +
      (clock.source === 'unknown' || clock.source === 'inferred'
        ? "Declare the writers' time zone with --timezone."
        : "Check this machine's clock against the writers'."),
  );
}
