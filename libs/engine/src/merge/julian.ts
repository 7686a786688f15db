import { UnsupportedError } from '@laketender/common/errors';
import type { DataType } from '@laketender/table-format/avro/table-schema';
import type { CalendarMark } from '@laketender/table-format/parquet/calendar';
import type { ParquetFooter } from '@laketender/table-format/parquet/footer';
import { text } from '../duckdb/sql.ts';

/** The first day of the Gregorian calendar, 1582-10-15, in days since 1970. */
const FIRST_GREGORIAN_DAY = -141_427;
/** The Julian 0000-03-01. The calendars drift apart at the end of February, in three of four centuries. */
const JULIAN_EPOCH_DAY = -719_470;
const DAY_MICROS = 86_400_000_000;
/** Before 1900, Java's two time libraries also disagree on the offset of every zone but UTC. */
const YEAR_1900_MICROS = -2_208_988_800_000_000n;
const UTC = /^(Etc\/)?(UTC|UCT|GMT|Universal|Zulu|Z|(GMT)?[+-]?00?(:00)?)$/;

/** SQL for a stored value as Spark reads it from a file with this mark. `to` is its type in the table. */
export function gregorianOf(
  value: string,
  from: DataType,
  to: DataType,
  mark: CalendarMark,
  file: string,
): string {
  if (from.kind === 'date' && mark.isJulian)
    return `(${value} + ${driftAt(`(${value} - DATE '1970-01-01')`)})`;
  // Spark converts no timestamp that has no zone.
  if (from.kind !== 'timestamp' || to.kind !== 'timestamp' || !to.utc) return value;
  if (!(from.int96 ? mark.isInt96Julian : mark.isJulian)) return value;
  const micros = `epoch_us(${value})`;
  if (!UTC.test(mark.zone ?? ''))
    return `CASE WHEN ${micros} < ${YEAR_1900_MICROS} THEN error(${text(unplaceable(file, mark))}) ELSE ${value} END`;
  // A double could not tell the last microsecond of an ancient day from the next day.
  const day = `((${micros} - (${micros} % ${DAY_MICROS} + ${DAY_MICROS}) % ${DAY_MICROS}) // ${DAY_MICROS})`;
  return `make_timestamp(${micros} + ${driftAt(day)} * ${DAY_MICROS})`;
}

/** Refuses in advance what `gregorianOf` would fail on, as far as the file's statistics show it. */
export function refuseUnplaceableTimestamps(
  footer: ParquetFooter,
  mark: CalendarMark | null,
  file: string,
): void {
  if (!mark?.isJulian || UTC.test(mark.zone ?? '')) return;
  if ([...footer.microsRanges.values()].some(({ min }) => min < YEAR_1900_MICROS))
    throw new UnsupportedError(unplaceable(file, mark));
}

/** By how many days a Julian day number must move to keep its year, month and day. */
function driftAt(day: string): string {
  const century = `floor((${day} - (${JULIAN_EPOCH_DAY})) / 36525)`;
  return `CASE WHEN ${day} < ${FIRST_GREGORIAN_DAY} THEN CAST(2 - ${century} + floor(${century} / 4) AS INTEGER) ELSE 0 END`;
}

function unplaceable(file: string, { zone }: CalendarMark): string {
  return (
    `${file} has timestamps before 1900 in Spark's LEGACY calendar, written in ${zone === null ? 'an unknown time zone' : `the time zone ${zone}`}. ` +
    "Their values depend on Java's own zone rules, so outside UTC that is not supported."
  );
}
