import { RefusedError } from '@laketender/common/errors';
import { FixedOffsetZone, IANAZone, SystemZone, type Zone } from 'luxon';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
/** An offset as Java's time zones spell it, such as `+05:30`, `-0800` or `GMT+2`. */
const FIXED_OFFSET = /^(?:GMT|UTC)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$/;

/**
 * Returns a function from a time to a zone's UTC offset at that time, both in milliseconds. `name` is an IANA
 * zone or a fixed offset such as `+05:30`. Without it, the zone is this machine's.
 */
export function zoneOffsets(name: string | undefined): (at: number) => number {
  const zone = zoneNamed(name);
  if (!zone.isValid) {
    throw new RefusedError(
      `${name} is not a time zone. Give a name such as UTC or Europe/Berlin, or an offset such as +05:30.`,
    );
  }
  // Adding 0 turns a negative zero into a plain one.
  const offsetAt = (at: number): number => Math.round(zone.offset(at) * MINUTE) + 0;
  // A lookup is slow and calls come with similar times, so the last hour's offset is cached. No zone changes
  // its offset and changes it back within an hour.
  let last = { hour: NaN, offsetMs: 0, isConstant: false };
  return (at) => {
    const hour = Math.floor(at / HOUR);
    if (hour !== last.hour) {
      const offsetMs = offsetAt(hour * HOUR);
      last = { hour, offsetMs, isConstant: offsetMs === offsetAt((hour + 1) * HOUR - 1) };
    }
    return last.isConstant ? last.offsetMs : offsetAt(at);
  };
}

export function isTimeZone(name: string): boolean {
  return zoneNamed(name).isValid;
}

function zoneNamed(name: string | undefined): Zone {
  if (name === undefined) return SystemZone.instance;
  // The first lookup of a named zone loads the time zone data, which takes 30 ms.
  if (name === 'UTC') return FixedOffsetZone.utcInstance;
  const [, sign, hours, minutes = '0'] = FIXED_OFFSET.exec(name) ?? [];
  if (sign === undefined) return IANAZone.create(name);
  return FixedOffsetZone.instance((sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)));
}
