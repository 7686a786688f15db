// Spark before 3.0, and later releases with the rebase mode LEGACY, store ancient dates and timestamps by the
// Julian calendar. Spark records the calendar in each footer, and by default refuses ancient values in a file
// whose footer does not name one.

const VERSION = 'org.apache.spark.version';
const LEGACY_DATES = 'org.apache.spark.legacyDateTime';
const LEGACY_INT96 = 'org.apache.spark.legacyINT96';
const TIME_ZONE = 'org.apache.spark.timeZone';

/**
 * Footer metadata that tells Spark that a file's values are proleptic Gregorian, as they are for every type
 * from Spark 3.1.0 on.
 */
export const GREGORIAN_MARK = { [VERSION]: '3.1.0' };

/** The footer keys that a rewrite replaces with `GREGORIAN_MARK` once it has converted the values. */
export const JULIAN_MARKS = [LEGACY_DATES, LEGACY_INT96, TIME_ZONE];

export interface CalendarMark {
  /** Whether dates, and timestamps other than INT96, are in the Julian calendar. */
  isJulian: boolean;
  isInt96Julian: boolean;
  /** The zone in which Julian timestamps were converted. Null if the file does not say. */
  zone: string | null;
}

/** Returns null if the footer names no Spark version. Versions compare as text, as they do in Spark. */
export function calendarMarkOf(keyValues: ReadonlyMap<string, string>): CalendarMark | null {
  const version = keyValues.get(VERSION);
  if (version === undefined) return null;
  const isJulian = version < '3.0.0' || keyValues.has(LEGACY_DATES);
  const isInt96Julian = version < '3.1.0' || keyValues.has(LEGACY_INT96);
  return { isJulian, isInt96Julian, zone: keyValues.get(TIME_ZONE) ?? null };
}
