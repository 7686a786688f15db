import { WEEKDAYS, type Window } from '@laketender/contracts/settings';
import { DAY, MINUTE } from '../units.ts';

const MINUTES_PER_DAY = 1440;
const formats = new Map<string, Intl.DateTimeFormat>();

export function isOpen({ from, to, days, timezone }: Window, now: number): boolean {
  const { weekday, minute } = localTime(timezone, now);
  const start = minuteOf(from);
  if (minutesBetween(start, minute) >= (minutesBetween(start, minuteOf(to)) || MINUTES_PER_DAY)) return false;
  const beganOn = minute >= start ? weekday : (weekday + 6) % 7;
  return days?.includes(WEEKDAYS[beganOn]!) ?? true;
}

/** When a window next opens or closes. Infinity if none ever does. */
export function nextChange(windows: Window[], now: number): number {
  return Math.min(...windows.map((window) => nextChangeOf(window, now)));
}

function nextChangeOf(window: Window, now: number): number {
  const wasOpen = isOpen(window, now);
  for (let at = now - (now % MINUTE); at < now + 8 * DAY;) {
    const { minute } = localTime(window.timezone, at);
    const step = Math.min(
      ...[window.from, window.to].map((edge) => minutesBetween(minute, minuteOf(edge)) || MINUTES_PER_DAY),
    );
    // Clocks are put forward or back on a quarter hour, and a long step must not skip such a change.
    const isSteady =
      localTime(window.timezone, at + step * MINUTE).minute === (minute + step) % MINUTES_PER_DAY;
    at += (isSteady ? step : Math.min(step, 15 - (minute % 15))) * MINUTE;
    if (isOpen(window, at) !== wasOpen) return at;
  }
  return Infinity;
}

function localTime(timeZone: string, at: number): { weekday: number; minute: number } {
  const format =
    formats.get(timeZone) ??
    new Intl.DateTimeFormat('en', {
      timeZone,
      weekday: 'short',
      hour: 'numeric',
      minute: 'numeric',
      hourCycle: 'h23',
    });
  formats.set(timeZone, format);
  const parts = Object.fromEntries(
    format.formatToParts(at).map(({ type, value }) => [type, value.toLowerCase()]),
  );
  return {
    weekday: WEEKDAYS.findIndex((day) => day === parts.weekday),
    minute: Number(parts.hour) * 60 + Number(parts.minute),
  };
}

function minuteOf(timeOfDay: string): number {
  return Number(timeOfDay.slice(0, 2)) * 60 + Number(timeOfDay.slice(3));
}

function minutesBetween(earlier: number, later: number): number {
  return (later - earlier + MINUTES_PER_DAY) % MINUTES_PER_DAY;
}
