// Spark before 3.0, and later with its rebase mode LEGACY, stores ancient dates and timestamps by the Julian calendar.
// It says in each footer which calendar it used, and by default refuses ancient values in a file that does not say.

const VERSION = 'org.apache.spark.version';
const LEGACY_DATES = 'org.apache.spark.legacyDateTime';
const LEGACY_INT96 = 'org.apache.spark.legacyINT96';
const TIME_ZONE = 'org.apache.spark.timeZone';

/** Tells Spark that a file's values are proleptic Gregorian, as they are from this release on for every type. */
export const GREGORIAN_MARK = { [VERSION]: '3.1.0' };

/** These go once a rewrite has converted the values, and `GREGORIAN_MARK` takes their place. */
export const JULIAN_MARKS = [LEGACY_DATES, LEGACY_INT96, TIME_ZONE];

export interface CalendarMark {
  /** Of dates, and of timestamps but for INT96. */
  isJulian: boolean;
  isInt96Julian: boolean;
  /** The zone in which Julian timestamps were converted. Null if the file does not say. */
  zone: string | null;
}

/** Null for a file without a mark. Versions compare as text, as they do in Spark. */
export function calendarMarkOf(keyValues: ReadonlyMap<string, string>): CalendarMark | null {
  const version = keyValues.get(VERSION);
  if (version === undefined) return null;
  const isJulian = version < '3.0.0' || keyValues.has(LEGACY_DATES);
  const isInt96Julian = version < '3.1.0' || keyValues.has(LEGACY_INT96);
  return { isJulian, isInt96Julian, zone: keyValues.get(TIME_ZONE) ?? null };
}
