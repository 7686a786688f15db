import * as format from '@laketender/table-format';
import type { DataType } from '@laketender/table-format';
import type { Spellings } from './input.ts';
import { isoDate, plainNumber, SHORT_YEAR, type DateOrder, type DecimalMark } from './spellings.ts';

/** How a column's cells become values. */
export interface Reading {
  type: DataType;
  valueOf(cell: string): string | null;
}

/** In a column that is not of text, these stand for no value. */
const NO_VALUE = /^(null|\\N|#?N\/A|NA|None)?$/i;
const NOT_FINITE = /^(NaN|-?Infinity)$/;
const NUMBER_KINDS = ['int', 'long', 'float', 'double', 'decimal'];

/** Of two ways to read a column, those that every cell so far allows. */
class Ways<Way extends string> {
  /** The first cell that they read differently. */
  dispute: { cell: string; line: number } | undefined;
  /** One value of each form, for each way that is left. */
  readonly left: Map<Way, Map<string, string>>;

  constructor(
    ways: Way[],
    readonly read: (text: string, way: Way) => string | undefined,
    private readonly formOf: (value: string) => string,
  ) {
    this.left = new Map(ways.map((way) => [way, new Map<string, string>()]));
  }

  /** With `isLenient`, a cell that neither reads is left for the table to refuse, by its line. */
  note(cell: string, line: number, isLenient: boolean): void {
    if (this.left.size === 0) return;
    const found = [...this.left.keys()].map((way) => [way, this.read(cell, way)] as const);
    if (isLenient && found.every(([, value]) => value === undefined)) return;
    for (const [way, value] of found) {
      if (value === undefined) this.left.delete(way);
      else this.left.get(way)!.set(this.formOf(value), value);
    }
    if (this.left.size === 2 && found[0]![1] !== found[1]![1]) this.dispute ??= { cell, line };
  }

  /** The one way that the cells allow. */
  get shown(): Way | undefined {
    return this.left.size === 1 ? [...this.left.keys()][0] : undefined;
  }

  valuesUnder(way: Way): string[] {
    return [...(this.left.get(way)?.values() ?? [])];
  }
}

/** What the cells of one column can be. */
export class ColumnSurvey {
  readonly numbers = new Ways<DecimalMark>(['.', ','], plainNumber, formOfNumber);
  readonly dates = new Ways<DateOrder>(['dmy', 'mdy'], isoDate, (iso) =>
    iso === SHORT_YEAR ? iso : String(iso.length > 10),
  );
  first: { cell: string; line: number } | undefined;
  isBoolean = true;
  hasInfinity = false;

  constructor(
    readonly name: string,
    /** The table's type for it, if it has one. */
    readonly known: DataType | undefined,
    private readonly isKey: boolean,
  ) {
    if (known && !NUMBER_KINDS.includes(known.kind)) this.numbers.left.clear();
    if (known && known.kind !== 'date' && known.kind !== 'timestamp') this.dates.left.clear();
  }

  note(padded: string, line: number): void {
    const cell = padded.trim();
    if (NO_VALUE.test(cell)) return;
    this.first ??= { cell, line };
    this.isBoolean &&= /^(true|false)$/i.test(cell);
    // Codes and telephone numbers are text.
    if (!this.known && (this.isKey ? !/^(0|-?[1-9]\d*)$/.test(cell) : /^(-?0\d|\+\d{7})/.test(cell)))
      this.numbers.left.clear();
    if (NOT_FINITE.test(cell)) this.hasInfinity = true;
    else this.numbers.note(cell, line, this.known !== undefined);
    this.dates.note(cell, line, this.known !== undefined);
  }
}

/** A column that can be read in two ways takes the way that other columns show, and is refused if none does. */
export function readingsOf(
  file: string,
  surveys: ColumnSurvey[],
  given: Spellings & { separator: string },
): Reading[] {
  const agreed = <Way>(shown: (Way | undefined)[]): Way | undefined => {
    const ways = new Set(shown.filter((way) => way !== undefined));
    return ways.size === 1 ? [...ways][0] : undefined;
  };
  const usualMark = given.decimalMark ?? agreed(surveys.map(({ numbers }) => numbers.shown));
  const usualOrder = given.dateOrder ?? agreed(surveys.map(({ dates }) => dates.shown));
  return surveys.map((survey) => {
    const { name, known, numbers, dates, first } = survey;
    const refuse = ({ cell, line }: { cell: string; line: number }, doubt: string): never => {
      const asText = known ? '' : ` If it is text, add --column ${format.columnNameOf(name)}:string.`;
      throw new format.RefusedError(
        `${file}, line ${line}. The column ${name}: ${format.quoted(cell)} ${doubt}.${asText}`,
      );
    };
    if (!first) return readingOf(known ?? { kind: 'string' });
    if (numbers.left.size > 0) {
      const { dispute } = numbers;
      const mark =
        given.decimalMark ?? numbers.shown ?? usualMark ?? (dispute?.cell.includes(',') ? undefined : '.');
      // Between commas, "1,2" is as likely a list.
      if (!mark || (mark === ',' && given.separator === ',' && !given.decimalMark && !known))
        return refuse(dispute ?? first, 'may have a decimal comma or not. Give --decimal-mark');
      return numberReading(survey, mark);
    }
    if (dates.left.size > 0) {
      if ([...dates.left.values()].some((forms) => forms.has(SHORT_YEAR)))
        refuse(first, 'begins dates whose years have two digits. Give four');
      const order =
        given.dateOrder ??
        dates.shown ??
        usualOrder ??
        (dates.dispute
          ? refuse(dates.dispute, 'can be day first or month first. Give --date-order dmy or mdy')
          : 'dmy');
      const hasTimes = [...dates.left.values()].some((forms) => forms.has('true'));
      return readingOf(known ?? (hasTimes ? format.TIMESTAMP : { kind: 'date' }), (cell) =>
        isoDate(cell, order),
      );
    }
    return readingOf(known ?? { kind: survey.isBoolean ? 'boolean' : 'string' });
  });
}

/** An int or a long that the table has is widened if the cells need it. */
function numberReading({ known, numbers, hasInfinity }: ColumnSurvey, mark: DecimalMark): Reading {
  const values = numbers.valuesUnder(mark);
  const needed = hasInfinity ? { kind: 'double' as const } : format.typeOfNumerals(values);
  const type = known && values.reduce((have, value) => format.typeHolding(value, have), known);
  return readingOf(type ?? needed, (cell) => plainNumber(cell, mark));
}

function readingOf(type: DataType, plain: (cell: string) => string | undefined = () => undefined): Reading {
  if (type.kind === 'string') return { type, valueOf: (cell) => cell || null };
  return {
    type,
    valueOf(padded) {
      const cell = padded.trim();
      return NO_VALUE.test(cell) ? null : (plain(cell) ?? cell);
    },
  };
}

/** Numbers of one form need the same type. */
function formOfNumber(numeral: string): string {
  const whole = Number(numeral);
  const kind = numeral.length > 15 ? format.typeOfNumerals([numeral]).kind : (whole | 0) === whole;
  return `${numeral.length} ${numeral.search(/[.eE]/)} ${/e/i.test(numeral)} ${kind}`;
}
