import { isIPv4 } from 'node:net';

/** A flag or variable that cannot be used. */
export class SettingError extends Error {
  readonly exitStatus = 2;
}

/** Returns the entries of a comma-separated variable: none if it is empty, and undefined if it is unset. */
export function listIn(name: string): string[] | undefined {
  return process.env[name]
    ?.split(',')
    .map((entry) => entry.trim())
    .filter(Boolean);
}

export function wholeNumberIn(
  name: string,
  { fallback, min, max = 999_999 }: { fallback: number; min: number; max?: number },
): number {
  const text = process.env[name];
  if (!text) return fallback;
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  throw new SettingError(`${name} must be a whole number from ${min} to ${max}, and is "${text}".`);
}

/** Reads a variable that is given in seconds, and returns milliseconds. */
export function timeoutIn(name: string): number | undefined {
  return wholeNumberIn(name, { fallback: 0, min: 1 }) * 1000 || undefined;
}

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host) || (isIPv4(host) && host.startsWith('127.'));
}
