import { LRUCache } from 'lru-cache';
import { DateTime } from 'luxon';

// Numbers and dates as people and spreadsheets write them.

export type DecimalMark = '.' | ',';
export type DateOrder = 'dmy' | 'mdy';

const numberPattern = (mark: string, other: string): RegExp =>
  new RegExp(
    `^([+−-]?)(?=[${mark}]?\\d)(\\d*|[1-9]\\d{0,2}(?:[${other} '’\\u00a0\\u202f]\\d{3})+)(?:[${mark}](\\d+))?([eE][+-]?\\d+)?$`,
  );
const NUMBERS = { '.': numberPattern('.', ','), ',': numberPattern(',', '.') };

const ENGLISH = { locale: 'en-US', zone: 'UTC' };
const NAMED_DAYS = ['MMM', 'MMMM'].flatMap((month) => [`d ${month} yy`, `d${month}yy`, `${month} d yy`]);
const ANY_ORDER = ['yyyy-M-d', 'yyyy/M/d', 'yyyy.M.d', 'd.M.yy', 'd. M. yy', ...NAMED_DAYS];
const DAY_FORMATS = { dmy: ['d/M/yy', 'd-M-yy', ...ANY_ORDER], mdy: ['M/d/yy', 'M-d-yy', ...ANY_ORDER] };
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
/** Matches the time after a date. Luxon parses only the day, because it would cut a time to milliseconds. */
const TIME =
  /(?:T|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s?([ap])\.?m\.?)?\s?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;
const MAX_DATE_LENGTH = 80;

const parsers = new LRUCache<string, ReturnType<typeof DateTime.buildFormatParser>>({
  max: 100,
  memoMethod: (format) => DateTime.buildFormatParser(format, ENGLISH),
});
const days = new LRUCache<string, string>({ max: 100_000 });

/** The marker for a date whose year has only two digits. */
export const SHORT_YEAR = 'short year';

/**
 * Returns the number in JSON's syntax, except for leading zeros. Returns undefined if the text is not a
 * number with this decimal mark.
 */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const [, sign, whole, fraction, exponent = ''] =
    NUMBERS[mark].exec(text) ?? NUMBERS[mark].exec(respelt(text)) ?? [];
  if (whole === undefined) return undefined;
  return `${sign === '' || sign === '+' ? '' : '-'}${whole.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
}

/** Normalises accountants' negative amounts, such as `(1.50)`, and full-width digits. */
function respelt(text: string): string {
  return text
    .replace(/[\uff0c-\uff19]/g, (wide) => wide.normalize('NFKC'))
    .replace(/^\((.*[.,]\d+)\)$|^(.*[.,]\d+)-$/, '-$1$2');
}

/**
 * Returns the date, or date and time, in ISO 8601. Returns undefined if the text is not a date in this order.
 */
export function isoDate(text: string, order: DateOrder): string | undefined {
  if (text.length > MAX_DATE_LENGTH || !/\d.*\d\d|\d\d.*\d/.test(text) || !Number.isNaN(Number(text)))
    return undefined;
  const time = TIME.exec(text);
  const day = text.slice(0, time?.index);
  const iso = days.get(order + day) ?? isoDay(day, order);
  days.set(order + day, iso);
  if (!time || iso === '' || iso === SHORT_YEAR) return iso || undefined;
  const [, hours, minutes, seconds = '00', half, zone = 'Z'] = time;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  return `${iso}T${String(hour).padStart(2, '0')}:${minutes}:${seconds}${/^[+-]/.test(zone) ? zone : 'Z'}`;
}

/**
 * Returns the day in ISO 8601, or an empty string if the text is not a day. In a date with a month's name,
 * any punctuation counts as a space.
 */
function isoDay(given: string, order: DateOrder): string {
  const text = /[a-z]/i.test(given)
    ? given
        .replace(WEEKDAY, '')
        .replace(/(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b/gi, '')
        .replace(/[-/., ]+/g, ' ')
    : given;
  for (const format of DAY_FORMATS[order]) {
    const day = DateTime.fromFormatParser(text, parsers.memo(format), ENGLISH).toISODate();
    if (day !== null && text.includes(day.slice(0, 4))) return day;
    if (day !== null && /(^|\D)\d\d$/.test(text) && !/^\d\.|\.\d\./.test(text)) return SHORT_YEAR;
  }
  return '';
}
