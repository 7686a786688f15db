export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

/** Formats a duration, as in "written 3 h ago". */
export function describeDuration(ms: number): string {
  const span = Math.abs(ms);
  if (span < 2 * MINUTE) return `${Math.round(span / 1000)} s`;
  if (span < 2 * HOUR) return `${Math.round(span / MINUTE)} min`;
  return span < 48 * HOUR ? `${Math.round(span / HOUR)} h` : `${Math.round(span / (24 * HOUR))} days`;
}
