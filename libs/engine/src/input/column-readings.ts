import { RefusedError } from '@laketender/common/errors';
import type { DataType } from '@laketender/table-format/avro/table-schema';
import { quoted } from '@laketender/table-format/record/change';
import { columnNameOf, TIMESTAMP } from '@laketender/table-format/record/column-types';
import { typeHolding, typeOfNumerals } from '@laketender/table-format/record/wanted-types';
import { NO_VALUE, NOT_FINITE, type Cell, type ColumnProfile } from './column-profile.ts';
import type { LocaleOptions } from './input.ts';
import { isoDate, SHORT_YEAR, type DateOrder, type DecimalMark } from './locale-formats.ts';

/** How a column's cells become values. */
export interface Reading {
  type: DataType;
  /** The location of the first cell for which the table's type is too narrow. */
  widenedAt?: string | undefined;
  valueOf(cell: string): string | null;
}

type Refuse = (cell: Cell, problem: string) => never;

/**
 * Decides how to read each column. An ambiguous column takes the decimal mark or date order that the other
 * columns show, and is refused if none shows one.
 */
export function readingsOf(
  file: string,
  profiles: ColumnProfile[],
  given: LocaleOptions & { separator: string },
): Reading[] {
  const usualMark = given.decimalMark ?? agreed(profiles.map(({ numbers }) => numbers.shown));
  const usualOrder = given.dateOrder ?? agreed(profiles.map(({ dates }) => dates.shown));
  return profiles.map((profile) => {
    const { name, known, numbers, dates, booleans, first } = profile;
    const refuse: Refuse = ({ cell, line }, problem) => {
      const canBeText = !known || known.kind === 'string';
      const asText = canBeText ? ` If it is text, add --column ${columnNameOf(name)}:string.` : '';
      throw new RefusedError(
        `${file}, line ${line}. The column ${name}: ${quoted(cell)} ${problem}.${asText}`,
      );
    };
    if (!first) return readingOf(known ?? { kind: 'string' });
    checkKeys(profile, refuse);
    for (const [kind, formats] of Object.entries({
      'a number': numbers,
      'a date': dates,
      'true or false': booleans,
    }))
      if (formats.isDominant && formats.misfit)
        refuse(formats.misfit, `is not ${kind} like the column's other cells`);
    if (numbers.isDominant) {
      const { ambiguousCell } = numbers;
      // Where semicolons separate cells, a point usually groups digits.
      const isOpen = ambiguousCell && (ambiguousCell.cell.includes(',') || given.separator === ';');
      const mark = given.decimalMark ?? numbers.shown ?? usualMark ?? (isOpen ? undefined : '.');
      // In a comma-separated file, "1,2" is as likely to be a list as a number.
      if (!mark || (mark === ',' && given.separator === ',' && !given.decimalMark && !known))
        return refuse(ambiguousCell ?? first, 'may have a decimal comma or not. Give --decimal-mark');
      return numberReading(profile, mark);
    }
    if (dates.isDominant) return dateReading(profile, given.dateOrder ?? dates.shown ?? usualOrder, refuse);
    // A cell that does not fit the table's type is refused by the table, with its line.
    if (known)
      return readingOf(known, known.kind === 'float' || known.kind === 'double' ? notFinite : undefined);
    return readingOf({ kind: booleans.isDominant ? 'boolean' : 'string' });
  });
}

function agreed<Format>(shown: (Format | undefined)[]): Format | undefined {
  const formats = new Set(shown.filter((format) => format !== undefined));
  return formats.size === 1 ? [...formats][0] : undefined;
}

/**
 * Refuses keys that a spreadsheet or a data frame has reformatted, if they would match another row or add a
 * new one.
 */
function checkKeys({ known, shortenedKey, keyEndings }: ColumnProfile, refuse: Refuse): void {
  if (shortenedKey) refuse(shortenedKey, 'is a key that has lost digits. Save the column as text');
  const [, withFraction] = [...keyEndings].find(([ending]) => ending) ?? [];
  if (!withFraction || keyEndings.has(null)) return;
  if (known?.kind === 'string')
    refuse(withFraction, "looks like a whole number saved with a fraction, and the table's keys are text");
  if (!known && keyEndings.size > 1)
    refuse(withFraction, 'is a key with a fraction, and other keys are spelt otherwise');
}

/** Reads a column of numbers. An int or long column of the table is widened if the cells need it. */
function numberReading({ known, numbers, hasInfinity }: ColumnProfile, mark: DecimalMark): Reading {
  const values = numbers.valuesUnder(mark);
  const numerals = values.map(({ value }) => value);
  const needed = hasInfinity ? { kind: 'double' as const } : typeOfNumerals(numerals);
  const type = known && numerals.reduce((have, value) => typeHolding(value, have), known);
  const widening = known && values.find(({ value }) => typeHolding(value, known).kind === type?.kind);
  return {
    ...readingOf(type ?? needed, (cell) => numbers.read(cell, mark) ?? notFinite(cell)),
    widenedAt: widening && type !== known ? `line ${widening.line}` : undefined,
  };
}

function dateReading({ known, dates }: ColumnProfile, shown: DateOrder | undefined, refuse: Refuse): Reading {
  const forms = [...dates.left.values()];
  const shortYear = forms.find((each) => each.has(SHORT_YEAR))?.get(SHORT_YEAR);
  if (shortYear) refuse(shortYear, 'is among dates whose years have two digits. Give four');
  if (!shown && dates.ambiguousCell)
    refuse(dates.ambiguousCell, 'can be day first or month first. Give --date-order dmy or mdy');
  const hasTimes = forms.some((each) => each.has('true'));
  return readingOf(known ?? (hasTimes ? TIMESTAMP : { kind: 'date' }), (cell) =>
    isoDate(cell, shown ?? 'dmy'),
  );
}

function notFinite(cell: string): string | undefined {
  if (!NOT_FINITE.test(cell)) return undefined;
  return /nan/i.test(cell) ? 'NaN' : cell.startsWith('-') ? '-Infinity' : 'Infinity';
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
