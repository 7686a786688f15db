import type { DataType } from '@laketender/table-format/avro/table-schema';
import { survivesDouble, typeOfNumerals } from '@laketender/table-format/record/wanted-types';
import { isoDate, plainNumber, SHORT_YEAR, type DateOrder, type DecimalMark } from './locale-formats.ts';

export interface Cell {
  cell: string;
  line: number;
}

interface ReadCell extends Cell {
  value: string;
}

/** In a column that is not text, these cells mean null. */
export const NO_VALUE = /^(null|\\N|#?N\/A|NA|None)?$/i;
export const NOT_FINITE = /^(nan|[+-]?(inf(inity)?|∞))$/i;
/** A spreadsheet's error value, such as `#DIV/0!`, or the `####` of a narrow column. */
const SPREADSHEET_ERROR = /^(#[\p{Lu}/0_]+[!?]|#{3,}|Err:\d+)$/u;
const CODE = /^(-?0\d|\+\d{7})/;
const WHOLE_KEY = /^(0|-?[1-9]\d*)([.,]0+)?$/;
const NUMBER_KINDS = ['int', 'long', 'float', 'double', 'decimal'];
/**
 * A kind of value is ruled out for a column once the cells that fail outnumber those that fit by this many.
 */
const MAX_EXCESS_MISFITS = 1000;

/**
 * Tracks which formats of one kind of value, such as day first or month first for dates, fit all of a column's cells so far.
 */
export class CandidateFormats<Format extends string> {
  /** The first cell that the remaining formats read differently. */
  ambiguousCell: Cell | undefined;
  /** The first cell that none of the remaining formats can read. */
  misfit: Cell | undefined;
  /** For each remaining format, the first value of each form, as `formOf` classifies values. */
  readonly left: Map<Format, Map<string, ReadCell>>;
  private fits = 0;
  private misfits = 0;
  /**
   * Counts the misfits that do not suggest a text column: spreadsheet errors, and values in a format that was
   * ruled out.
   */
  private errors = 0;

  constructor(
    private readonly formats: Format[],
    readonly read: (text: string, format: Format) => string | undefined,
    private readonly formOf: (value: string) => string,
  ) {
    this.left = new Map(formats.map((format) => [format, new Map<string, ReadCell>()]));
  }

  /** The only format that fits every cell, or undefined if there is not exactly one. */
  get shown(): Format | undefined {
    return this.left.size === 1 && !this.misfit ? [...this.left.keys()][0] : undefined;
  }

  /** Whether the column is of this kind, except perhaps for a few cells. */
  get isDominant(): boolean {
    return this.left.size > 0 && this.fits > this.misfits - this.errors;
  }

  note(cell: string, line: number): void {
    if (this.left.size === 0) return;
    const found = [...this.left.keys()].map((format) => [format, this.read(cell, format)] as const);
    if (found.every(([, value]) => value === undefined)) return this.noteMisfit(cell, line);
    this.fits++;
    for (const [format, value] of found) {
      const forms = this.left.get(format)!;
      const form = value === undefined ? undefined : this.formOf(value);
      if (form === undefined) this.left.delete(format);
      else if (!forms.has(form)) forms.set(form, { cell, line, value: value! });
    }
    if (this.left.size === 2 && found[0]![1] !== found[1]![1]) this.ambiguousCell ??= { cell, line };
  }

  /** Returns the first value of each form under this way, in line order. */
  valuesUnder(format: Format): ReadCell[] {
    return [...(this.left.get(format)?.values() ?? [])];
  }

  private noteMisfit(cell: string, line: number): void {
    this.misfit ??= { cell, line };
    this.misfits++;
    if (SPREADSHEET_ERROR.test(cell) || this.formats.some((format) => this.read(cell, format) !== undefined))
      this.errors++;
    if (this.misfits - this.errors > this.fits + MAX_EXCESS_MISFITS) this.left.clear();
  }
}

/** Collects evidence about the type of one column from its cells. */
export class ColumnProfile {
  readonly numbers: CandidateFormats<DecimalMark>;
  readonly dates = new CandidateFormats<DateOrder>(['dmy', 'mdy'], isoDate, (iso) =>
    iso === SHORT_YEAR ? iso : String(iso.length > 10),
  );
  readonly booleans = new CandidateFormats(
    ['words'],
    (cell) => /^(true|false)$/i.exec(cell)?.[0],
    () => '',
  );
  first: Cell | undefined;
  hasInfinity = false;
  /** The first key that a spreadsheet has shortened, such as to 1.23457E+11. */
  shortenedKey: Cell | undefined;
  /**
   * The first key with each ending: none, `.0`, `.00`. The first key that is not a whole number is under
   * null.
   */
  readonly keyEndings = new Map<string | null, Cell>();

  constructor(
    readonly name: string,
    /** The column's type in the table, if the table has the column. */
    readonly known: DataType | undefined,
    private readonly isKey: boolean,
  ) {
    const read = isKey && !known ? (cell: string) => WHOLE_KEY.exec(cell)?.[1] : plainNumber;
    this.numbers = new CandidateFormats<DecimalMark>(['.', ','], read, formOfNumber);
    if (known) this.booleans.left.clear();
    if (known && !NUMBER_KINDS.includes(known.kind)) this.numbers.left.clear();
    if (known && known.kind !== 'date' && known.kind !== 'timestamp') this.dates.left.clear();
  }

  note(padded: string, line: number): void {
    const cell = padded.trim();
    if (NO_VALUE.test(cell)) return;
    this.first ??= { cell, line };
    if (this.isKey) this.noteKey(cell, line);
    // Codes and telephone numbers are text.
    if (!this.known && CODE.test(cell)) this.numbers.left.clear();
    if (NOT_FINITE.test(cell) && !this.isKey) this.hasInfinity = true;
    else this.numbers.note(cell, line);
    this.dates.note(cell, line);
    this.booleans.note(cell, line);
  }

  private noteKey(cell: string, line: number): void {
    if (/^\d([.,]\d+)?E\+\d+$/i.test(cell)) this.shortenedKey ??= { cell, line };
    const whole = WHOLE_KEY.exec(cell);
    const ending = whole && (whole[2] ?? '');
    if (!this.keyEndings.has(ending)) this.keyEndings.set(ending, { cell, line });
  }
}

/** Classifies a number, so that all numbers of one form need the same type. */
function formOfNumber(numeral: string): string {
  const whole = Number(numeral);
  const kind =
    numeral.length > 15
      ? `${typeOfNumerals([numeral]).kind} ${survivesDouble(numeral)}`
      : (whole | 0) === whole;
  return `${numeral.length} ${numeral.search(/[.eE]/)} ${/e/i.test(numeral)} ${kind}`;
}
