import type { FileTotals } from '@laketender/contracts/plans';

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

const TIME = new Intl.DateTimeFormat(undefined, {
  year: 'numeric',
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  hourCycle: 'h23',
  timeZoneName: 'short',
});

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });

export function formatBytes(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), UNITS.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 100 ? 1 : 0)} ${UNITS[power]}`;
}

export function formatCount(count: number, noun?: string): string {
  // A number below 1 keeps two significant digits, so that a low rate does not show as 0.
  const digits = Math.abs(count) < 1 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 1 };
  return count.toLocaleString(undefined, digits) + (noun ? ` ${noun}${count === 1 ? '' : 's'}` : '');
}

export function formatTotals({ files, bytes }: FileTotals): string {
  return `${formatCount(files, 'file')}, ${formatBytes(bytes)}`;
}

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.floor(ms / 1000), Math.floor(ms / 60_000)];
  return minutes < 60
    ? `${minutes} min ${seconds % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Formats a time in the browser's time zone, with the zone's name. */
export function formatTime(iso: string): string {
  return TIME.format(new Date(iso));
}

export function formatClock(iso: string): string {
  return CLOCK.format(new Date(iso));
}

/** Only adds punctuation to an instant time, which is read from the writers' clock and has no time zone. */
export function formatInstant(instant: string): string {
  return instant.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)\d*$/, '$1-$2-$3 $4:$5:$6');
}

const SPANS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

/** Formats a duration in the largest unit that fits, such as "3 hours". */
export function formatSpan(ms: number): string {
  const [unit, size] = SPANS.find(([, size]) => ms >= size) ?? ['second', 1000];
  return formatCount(Math.round(ms / size), unit);
}

/** Formats a time relative to now, such as "3 hours ago" or "in 5 minutes". */
export function formatRelative(iso: string): string {
  const ms = Date.now() - Date.parse(iso);
  if (ms < -1000) return `in ${formatSpan(-ms)}`;
  return ms < 60_000 ? 'just now' : `${formatSpan(ms)} ago`;
}

/** Formats a tick's time with only the parts that tell ticks apart on an axis that spans `spanMs`. */
export function formatAxisTime(ms: number, spanMs: number): string {
  return new Date(ms).toLocaleString(undefined, {
    ...(spanMs > 86_400_000 && { month: 'short', day: 'numeric' }),
    ...(spanMs < 5 * 86_400_000 && { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' }),
  });
}

/** The zone of every time that the dashboard shows. */
export const ZONE: string = TIME.resolvedOptions().timeZone;
