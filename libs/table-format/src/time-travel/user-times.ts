import { LaketenderError, RefusedError } from '@laketender/common/errors';
import { estimateClock } from '../table/clock.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { instantTimeOf, isInstantTime, wallTimeOf } from '../timeline/instant-time.ts';

const TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? ?(Z|[+-]\d\d:\d\d)?)?$/i;
const FARTHEST_ZONE_MS = 14 * 3_600_000;

export class UnreadableTimeError extends LaketenderError {
  override readonly exitStatus = 2;

  constructor(text: string) {
    super(
      `${JSON.stringify(text)} is not a time. Give an instant such as 20260301120000000, a time such as ` +
        '2026-03-01T12:00:00Z, or 0 for the beginning.',
    );
  }
}

/**
 * Parses a date, or a date and time, as if it were UTC, and its offset from UTC if it states one. Returns
 * null if the text is neither.
 */
export function parseTime(text: string): { wallMs: number; offsetMs: number | null } | null {
  const [, date, time = '00:00', seconds = ':00', zone] = TIME.exec(text) ?? [];
  const wallMs = Date.parse(`${date}T${time}${seconds}Z`);
  // The parser would take 30 February for a day in March.
  if (Number.isNaN(wallMs) || !new Date(wallMs).toISOString().startsWith(`${date}T`)) return null;
  const offsetMs = zone ? wallMs - Date.parse(`${date}T${time}${seconds}${zone.toUpperCase()}`) : null;
  return Number.isNaN(offsetMs) ? null : { wallMs, offsetMs };
}

/**
 * Converts a user's text to a time on the timeline. As in Hudi, a time without an offset is in the writers'
 * time zone.
 */
export async function timelineTimeOf(table: HudiTable, text: string): Promise<string> {
  if (isInstantTime(text)) return text;
  if (/^(0+|earliest)$/.test(text)) return '0';
  const time = parseTime(text);
  if (!time) throw new UnreadableTimeError(text);
  return time.offsetMs === null ? instantTimeOf(time.wallMs) : instantAt(table, time.wallMs - time.offsetMs);
}

/**
 * Returns the instant time that the writers' clock showed at `epochMs`. Refuses if their time zone is unknown
 * and would matter.
 */
export async function instantAt(table: HudiTable, epochMs: number): Promise<string> {
  const clock = await estimateClock(table);
  const isNear = ({ time }: { time: string }): boolean =>
    Math.abs(wallTimeOf(time) - epochMs) <= FARTHEST_ZONE_MS;
  if (clock.source === 'unknown' && table.timeline.instants.some(isNear)) {
    throw new RefusedError(
      "The table's files do not show in which time zone its writers run, so a time cannot be placed on its " +
        'timeline. Declare the zone.',
    );
  }
  return instantTimeOf(epochMs + clock.offsetMs(epochMs));
}
