// An instant time is a wall-clock time in digits, such as 20260301120000000. It names no zone.

/** An instant time as milliseconds, read as if in UTC. NaN for Hudi's synthetic times, such as all zeros. */
export function wallTimeOf(time: string): number {
  const [, y, m, d, hh, mm, ss, millis = '999'] =
    /^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\d{3})?/.exec(time) ?? [];
  return Date.parse(`${y}-${m}-${d}T${hh}:${mm}:${ss}.${millis}Z`);
}

/** Whether a user's text spells a real time, in 17 digits or the 14 of old tables. */
export function isInstantTime(text: string): boolean {
  return /^\d{14}(\d{3})?$/.test(text) && !Number.isNaN(wallTimeOf(text));
}

export function instantTimeOf(wallTime: number): string {
  return new Date(wallTime).toISOString().replace(/\D/g, '');
}
