import { pipeline, Readable } from 'node:stream';
import { RefusedError } from '@laketender/common/errors';
import { quoted, type InputRow } from '@laketender/table-format/record/change';
import { columnNameOf, positionOfColumn } from '@laketender/table-format/record/column-types';
import { CsvError, parse, type Options } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { ColumnProfile } from './column-profile.ts';
import { readingsOf } from './column-readings.ts';
import { layoutOf, type CsvLayout } from './csv-layout.ts';
import type { Input, InputOptions } from './input.ts';
import { textIn } from './text-file.ts';

const TOTALS = /^\s*(grand )?totals?:?\s*$/i;
/**
 * A cell may contain a quote, as in `5" disk`. But a cell that matches this pattern may have an unclosed
 * quote that runs over later rows, or backslash escapes.
 */
const MISQUOTED = /^".*([\r\n]|\\")/;
const QUOTE_FAULTS: Partial<Record<CsvError['code'], string>> = {
  CSV_QUOTE_NOT_CLOSED: 'A quote is never closed.',
  CSV_INVALID_CLOSING_QUOTE:
    'A quote is not closed at the end of its cell. Inside quotes, write a quote twice.',
};

/** Reads the file twice, because a column's type and format are inferred from all its cells. */
export async function openCsv(file: string, options: InputOptions): Promise<Input> {
  const layout = await layoutOf(file, options);
  const named = namedColumnsOf(file, layout.names);
  const isKey = (name: string): boolean =>
    positionOfColumn(
      options.key.map((each) => ({ name: each })),
      name,
    ) >= 0;
  const profiles = named.map(({ name }) => {
    const known = options.known[positionOfColumn(options.known, name)]?.type;
    const isText = options.declared[positionOfColumn(options.declared, name)]?.type.kind === 'string';
    return new ColumnProfile(name, known, isKey(name) && !isText);
  });
  const keys = named.filter(({ name }) => isKey(name));
  let totalsLine: number | undefined;
  for await (const { cells, line } of recordsOf(file, layout, options)) {
    for (const [i, { position }] of named.entries()) profiles[i]!.note(cells[position]!, line);
    if (keys.some(({ position }) => TOTALS.test(cells[position]!))) totalsLine = line;
    // A footer of one cell can follow the totals.
    else if (totalsLine && (cells.length === 1 || cells.filter(Boolean).length > 1)) totalsLine = undefined;
  }
  if (totalsLine)
    throw new RefusedError(
      `${file}, line ${totalsLine}. It looks like a row of totals. Remove it, or move it up if it is a record.`,
    );
  const readings = readingsOf(file, profiles, { ...options, separator: layout.separator });

  const rowOf = (cells: string[]): InputRow =>
    Object.fromEntries(named.map(({ name, position }, i) => [name, readings[i]!.valueOf(cells[position]!)]));
  async function* rows(): Input['rows'] {
    for await (const { cells, line } of recordsOf(file, layout, options))
      yield { place: `line ${line}`, read: () => rowOf(cells) };
  }
  return {
    columns: named.map(({ name }, i) => ({
      name,
      type: readings[i]!.type,
      widenedAt: readings[i]!.widenedAt,
    })),
    rows: rows(),
  };
}

function namedColumnsOf(file: string, names: string[]): { name: string; position: number }[] {
  const named = names.map((name, position) => ({ name, position })).filter(({ name }) => name !== '');
  const seen = new Map<string, string>();
  for (const { name } of named) {
    const column = columnNameOf(name).toLowerCase();
    const earlier = seen.get(column);
    if (earlier !== undefined)
      throw new RefusedError(
        `${file}: ${quoted(earlier)} and ${quoted(name)} in its header are the same column.`,
      );
    seen.set(column, name);
  }
  return named;
}

/**
 * Yields the data rows, skipping the header, repetitions of the header, and rows whose cells are all empty.
 */
async function* recordsOf(
  file: string,
  layout: CsvLayout,
  { encoding }: InputOptions,
): AsyncGenerator<{ cells: string[]; line: number }> {
  const { separator, headerLine, names, isPadded } = layout;
  const dialect = { delimiter: separator, record_delimiter: ['\r\n', '\n', '\r'], trim: isPadded };
  const parser = parse({ ...dialect, relax_column_count: true, relax_quotes: true, raw: true });
  const header = names.map((name) => name.toLowerCase());
  // A failure of either stream ends the other, and is raised by the loop below.
  pipeline(Readable.from(afterLines(textIn(file, encoding), headerLine)), parser, () => undefined);
  const width = names.findLastIndex((name) => name !== '') + 1;
  let next = headerLine + 1;
  try {
    for await (const { record: cells, raw } of parser as AsyncIterable<{ record: string[]; raw: string }>) {
      if (cells.some((cell) => MISQUOTED.test(cell))) checkQuotes(raw, dialect);
      const line = next;
      next += cells.reduce((lines, cell) => lines + (cell.match(/\r\n|\n|\r/g)?.length ?? 0), 1);
      if (cells.every((cell) => cell.trim() === '')) continue;
      if (cells.length > 1 && header.includes(cells[0]!.trim().toLowerCase())) {
        const words = cells.map((cell) => cell.trim().toLowerCase());
        if (header.every((name, i) => words[i] === name)) continue;
        if (header.every((name) => words.includes(name)))
          throw new RefusedError(
            `${file}, line ${line}. It repeats the header in another order. Write what follows as a file of its own.`,
          );
      }
      const stray = cells.findIndex((cell, i) => !names[i] && cell.trim() !== '');
      if (cells.length < width || stray >= 0) {
        const fault =
          stray >= 0
            ? `a value in its cell ${stray + 1}, for which the header has no name`
            : `${cells.length} of the header's ${width} cells`;
        throw new RefusedError(`${file}, line ${line}. It has ${fault}.`);
      }
      yield { cells, line };
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const cause = QUOTE_FAULTS[error.code] ?? error.message;
    throw new RefusedError(`${file}, from line ${next} on. ${cause}`, { cause: error });
  }
}

/** Throws a `CsvError` unless the record's quotes pair. */
function checkQuotes(record: string, dialect: Options): void {
  parseText(record, dialect);
}

/** Skips the first `count` lines, so that the parser never sees a title, which can hold unpaired quotes. */
async function* afterLines(texts: AsyncIterable<string>, count: number): AsyncGenerator<string> {
  const skipped = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\n|\\r(?=[^\\n]))){${count}}`);
  let head: string | null = '';
  for await (const text of texts) {
    if (head === null) yield text;
    else if (skipped.test((head += text))) {
      yield head.replace(skipped, '');
      head = null;
    }
  }
}
