import { DateTime, FixedOffsetZone, type Zone } from 'luxon';

// The numeric part of Joda-Time's patterns, in which Hudi's timestamp key generator is configured.

type Unit = 'year' | 'month' | 'day' | 'hour' | 'minute' | 'second' | 'millisecond';

type Token =
  | { kind: 'text'; text: string }
  | { kind: 'number'; unit: Unit; width: number; isHalfDay: boolean }
  | { kind: 'offset'; separator: string };

const UNITS = new Map<string, Unit>([
  ['y', 'year'],
  ['Y', 'year'],
  ['M', 'month'],
  ['d', 'day'],
  ['H', 'hour'],
  ['h', 'hour'],
  ['m', 'minute'],
  ['s', 'second'],
  ['S', 'millisecond'],
]);
const SUPPORTED = /^(yyyy|YYYY|MM?|dd?|HH?|hh?|mm?|ss?|SSS)$/;
const PARTS = /'[^']+'|([A-Za-z])\1*|[^]/g;

export class TimePattern {
  private readonly expression: RegExp;

  /** Returns null if the pattern has a part that is not supported, such as the name of a month. */
  static of(pattern: string): TimePattern | null {
    const tokens = pattern.includes("''") ? [null] : (pattern.match(PARTS) ?? []).map(tokenOf);
    return tokens.length > 0 && tokens.every((token) => token !== null) ? new TimePattern(tokens) : null;
  }

  private constructor(private readonly tokens: Token[]) {
    this.expression = new RegExp(`^${tokens.map((token) => `(${expressionOf(token)})`).join('')}$`);
  }

  get hasOffset(): boolean {
    return this.tokens.some(({ kind }) => kind === 'offset');
  }

  format(time: DateTime): string {
    const textOf = (token: Token): string => {
      if (token.kind === 'text') return token.text;
      if (token.kind === 'offset') return time.toFormat(token.separator ? 'ZZ' : 'ZZZ');
      const value = token.isHalfDay ? time.hour % 12 || 12 : time[token.unit];
      return String(value).padStart(token.width, '0');
    };
    return this.tokens.map(textOf).join('');
  }

  /**
   * Returns null if the text does not have this pattern, and an invalid time if it names no time, such as one
   * that a change of the clocks skips. Text without an offset of its own is in `zone`.
   */
  parse(text: string, zone: Zone): DateTime | null {
    const parts = this.expression.exec(text)?.slice(1);
    if (!parts) return null;
    const values: Partial<Record<Unit, number>> = { year: 1970 };
    let ownZone = zone;
    for (const [i, token] of this.tokens.entries()) {
      const number = Number(parts[i]);
      if (token.kind === 'offset') ownZone = offsetOf(parts[i]!);
      if (token.kind !== 'number') continue;
      if (token.isHalfDay && (number < 1 || number > 12)) return DateTime.invalid('hour');
      values[token.unit] = token.isHalfDay ? number % 12 : number;
    }
    const time = DateTime.fromObject(values, { zone: ownZone });
    if (time.hour !== (values.hour ?? 0) || time.minute !== (values.minute ?? 0))
      return DateTime.invalid('skipped');
    // Of a time that the clocks show twice, Joda-Time takes the first.
    return DateTime.min(time, ...time.getPossibleOffsets());
  }
}

function tokenOf(part: string): Token | null {
  if (part === 'Z' || part === 'ZZ') return { kind: 'offset', separator: part === 'ZZ' ? ':' : '' };
  if (part.startsWith("'")) return part.length > 2 ? { kind: 'text', text: part.slice(1, -1) } : null;
  if (!/[A-Za-z]/.test(part)) return { kind: 'text', text: part };
  const unit = SUPPORTED.test(part) && UNITS.get(part[0]!);
  return unit ? { kind: 'number', unit, width: part.length, isHalfDay: part.startsWith('h') } : null;
}

function expressionOf(token: Token): string {
  if (token.kind === 'text') return token.text.replace(/[^\w]/g, '\\$&');
  if (token.kind === 'offset') return String.raw`Z|[+-]\d\d(?::?\d\d)?`;
  return token.width === 1 ? String.raw`\d\d?` : String.raw`\d{${token.width}}`;
}

function offsetOf(text: string): Zone {
  const digits = text.replace(/\D/g, '');
  const minutes = Number(digits.slice(0, 2)) * 60 + Number(digits.slice(2));
  return FixedOffsetZone.instance(text.startsWith('-') ? -minutes : minutes);
}
