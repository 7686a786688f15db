import { DAY, HOUR, MINUTE } from './units.ts';

const NUMBERS = new Intl.NumberFormat('en');

export function formatCount(count: number, noun: string): string {
  // Most counts need no separator, and the formatter costs more than the rest of a decision.
  const digits = Number.isInteger(count) && count < 1000 ? count : NUMBERS.format(count);
  return `${digits} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(bytes) / 10)));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function formatDuration(ms: number): string {
  if (ms >= 2 * DAY) return formatCount(Math.round(ms / DAY), 'day');
  if (ms >= 2 * HOUR) return formatCount(Math.round(ms / HOUR), 'hour');
  return ms >= MINUTE
    ? formatCount(Math.round(ms / MINUTE), 'minute')
    : formatCount(Math.round(ms / 1000), 'second');
}
