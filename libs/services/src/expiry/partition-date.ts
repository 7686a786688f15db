import { DateTime } from 'luxon';

// A partition's date, as its path spells it from the year down: `2024-03-01`, `2024/03/01/13`, `dt=20240301`,
// `year=2024/month=3/day=1`. Other folders can stand before and after it.

const UNITS = ['year', 'month', 'day', 'hour'];
const IN_ONE_FOLDER =
  /^((?:19|2\d)\d\d)(?:-(\d\d)(?:-(\d\d)(?:[-T _](\d\d)(?::\d\d){0,2})?)?|(\d\d)(?:(\d\d)(\d\d)?)?)?$/;
/**
 * The field names that count as month, day and hour below a year's folder. A day of the week does not count,
 * nor does a day of the month in the month's place.
 */
const NAMES = [
  /^(m|mm|mo|mon|mth|(?!.*day).*month)$/i,
  /^(d|dd|(?!.*(week|year)).*day)$/i,
  /^(h|hh|hr|.*hour)$/i,
];

/**
 * Returns the end of the year, month, day or hour that a partition's path names, in milliseconds by the
 * writers' wall clock. Returns null if the path names no date, and the latest end if it names several.
 * `fields` are the table's partition fields.
 */
export function endOfPartitionDate(partition: string, fields: string[]): number | null {
  const bare = partition.split('/').map(folderOf);
  // Only a value with slashes makes more folders than there are fields, and no field name can then be matched
  // to a folder.
  const spare = bare.length - fields.length;
  const folders = bare.map(({ name, value }, i) => ({ name: name ?? (spare ? null : fields[i]!), value }));
  const ends = folders.flatMap(({ name, value }, position) => {
    const found = IN_ONE_FOLDER.exec(value);
    if (!found) return [];
    const parts = found.slice(1).filter(Boolean).map(Number);
    for (const [depth, below] of folders.slice(position + 1).entries()) {
      const isNext =
        below.name === null ? name === null && depth < spare : NAMES[parts.length - 1]?.test(below.name);
      if (parts.length === 4 || !isNext || !/^\d\d?$/.test(below.value)) break;
      parts.push(Number(below.value));
    }
    // A lone number is as likely to be a store or a customer.
    if (parts.length === 1 && !/^(y|yr|yyyy|.*year)$/i.test(name ?? '')) return [];
    return endOf(parts) ?? [];
  });
  return ends.length === 0 ? null : Math.max(...ends);
}

function folderOf(folder: string): { name: string | null; value: string } {
  const at = folder.indexOf('=');
  const value = folder
    .slice(at + 1)
    .replace(/%2F/gi, '-')
    .replace(/%3A/gi, ':')
    .replaceAll('%20', ' ');
  return { name: at < 0 ? null : folder.slice(0, at), value };
}

/** Returns the end of the period that the parts name, or null if they are not a valid date. */
function endOf(parts: number[]): number | null {
  const units = UNITS.slice(0, parts.length);
  const start = DateTime.fromObject(Object.fromEntries(units.map((unit, i) => [unit, parts[i]])), {
    zone: 'utc',
  });
  // Luxon takes the hour 24 for the start of the next day.
  if (!start.isValid || parts[3] === 24) return null;
  return start.plus({ [units.at(-1)!]: 1 }).toMillis();
}
