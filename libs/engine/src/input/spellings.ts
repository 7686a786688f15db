// Numbers and dates as people and spreadsheets write them.

export type DecimalMark = '.' | ',';
export type DateOrder = 'dmy' | 'mdy';

const numberPattern = (mark: string, other: string): RegExp =>
  new RegExp(
    `^([+−-]?)(?=[${mark}]?\\d)(\\d*|[1-9]\\d{0,2}(?:[${other} '’\\u00a0\\u202f]\\d{3})+)(?:[${mark}](\\d+))?([eE][+-]?\\d+)?$`,
  );
const NUMBERS = { '.': numberPattern('.', ','), ',': numberPattern(',', '.') };

const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
const TIME =
  /(?:T|,? +(?:at )?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?:\s?([ap])\.?m\.?)?\s?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?$/i;
const YEAR_FIRST = /^(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)$/;
const DOTTED = /^(?:(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4})|\d\d\.\d\d\.\d\d)$/;
const NAMED = [
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[- /]?(?<month>[a-z]{3,9})\.?,?[- /]?(?<year>\d{4}|\d\d)$/i,
  /^(?<month>[a-z]{3,9})\.?[- ](?<day>\d\d?)(?:st|nd|rd|th)?,?[- ](?<year>\d{4}|\d\d)$/i,
];
const BY_ORDER = {
  dmy: /^(?<day>\d\d?)[-/](?<month>\d\d?)[-/](?<year>\d{4}|\d\d)$/,
  mdy: /^(?<month>\d\d?)[-/](?<day>\d\d?)[-/](?<year>\d{4}|\d\d)$/,
};

/** What stands for a date whose year does not say its century. */
export const SHORT_YEAR = 'short year';

/** The number as JSON would have it, but for leading zeros, or undefined if it is none under this mark. */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const [, sign, whole, fraction, exponent = ''] =
    NUMBERS[mark].exec(text) ?? NUMBERS[mark].exec(respelt(text)) ?? [];
  if (whole === undefined) return undefined;
  return `${sign === '' || sign === '+' ? '' : '-'}${whole.replace(/\D/g, '') || '0'}${fraction ? `.${fraction}` : ''}${exponent}`;
}

/** Accountants' negative amounts, and full-width digits. */
function respelt(text: string): string {
  return text
    .replace(/[\uff0c-\uff19]/g, (wide) => wide.normalize('NFKC'))
    .replace(/^\((.*[.,]\d+)\)$|^(.*[.,]\d+)-$/, '-$1$2');
}

/** The date, or the date and time, in ISO 8601. Undefined if it is none in this order. */
export function isoDate(text: string, order: DateOrder): string | undefined {
  const time = TIME.exec(text);
  const date = text.slice(0, time?.index).replace(WEEKDAY, '');
  const match = [YEAR_FIRST, DOTTED, BY_ORDER[order], ...NAMED].reduce<RegExpExecArray | null>(
    (found, pattern) => found ?? pattern.exec(date),
    null,
  );
  if (!match) return undefined;
  const { year = '', month: named = '1', day = '1' } = match.groups!;
  const month = Number(named) || MONTHS.findIndex((name) => name.startsWith(named.toLowerCase())) + 1;
  if (month < 1 || month > 12 || Number(day) < 1 || Number(day) > 31) return undefined;
  if (year.length < 4) return SHORT_YEAR;
  const iso = `${year}-${String(month).padStart(2, '0')}-${day.padStart(2, '0')}`;
  if (!time) return iso;
  const [, hours, minutes, seconds = '00', half, zone = 'Z'] = time;
  const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
  return `${iso}T${String(hour).padStart(2, '0')}:${minutes}:${seconds}${/^[+-]/.test(zone) ? zone : 'Z'}`;
}
