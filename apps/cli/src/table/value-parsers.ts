import { isInstantTime } from '@laketender/table-format/timeline/instant-time';
import { isTimeZone } from '@laketender/table-format/timeline/time-zones';
import { InvalidArgumentError } from 'commander';

// Parsers for the values of flags. Each throws the error that Commander reports as a wrong call.

export function parseInstant(text: string): string {
  if (isInstantTime(text)) return text;
  throw new InvalidArgumentError('Give an instant time, such as 20240131120000000.');
}

export function parseZone(text: string): string {
  if (isTimeZone(text)) return text;
  throw new InvalidArgumentError('Give a name such as UTC or Europe/Berlin, or an offset such as +05:30.');
}

export function parseColumns(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.includes('') || new Set(names).size < names.length) {
    throw new InvalidArgumentError('Give each column once, such as city,ts.');
  }
  return names;
}

/** A parser for a flag's whole number. */
export function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, at least ${least}.`);
  };
}

/** A parser for a flag that can be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function parseDays(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number of days above zero, such as 90.');
}
