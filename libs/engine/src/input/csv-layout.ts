import { RefusedError } from '@laketender/common/errors';
import { topColumnOf } from '@laketender/table-format/properties/table-config';
import { quoted } from '@laketender/table-format/record/change';
import { columnNameOf, positionOfColumn } from '@laketender/table-format/record/column-types';
import { parse } from 'csv-parse/sync';
import type { InputOptions } from './input.ts';
import { linesIn } from './text-file.ts';

export interface CsvLayout {
  separator: string;
  /** The header's line number, counted from 1. Any lines above it are a title. */
  headerLine: number;
  /** The columns' names. A column without a name has an empty string. */
  names: string[];
  /** Whether cells are padded with spaces, judging by the header. */
  isPadded: boolean;
}

const SEPARATORS = [',', ';', '\t', '|'];
const SEARCHED_LINES = 100;

/**
 * Finds the header: the first line that names the key's columns, split by the separator that yields the most
 * cells.
 */
export async function layoutOf(file: string, { key, encoding }: InputOptions): Promise<CsvLayout> {
  const wanted = key.map((name) => ({ name: topColumnOf(name) }));
  let headerLine = 0;
  let first = '';
  for await (const line of linesIn(file, encoding)) {
    if (++headerLine > SEARCHED_LINES) break;
    first ||= line.trim();
    const [best] = SEPARATORS.map((separator) => ({ separator, cells: cellsOf(line, separator) }))
      .filter(({ cells }) =>
        wanted.every((column) => cells.some((cell) => positionOfColumn([column], cell) === 0)),
      )
      .sort((a, b) => b.cells.length - a.cells.length);
    if (!best) continue;
    const isPadded = best.cells.length > 1 && best.cells.slice(1).every((cell) => /^ | $/.test(cell));
    const names = (isPadded ? cellsOf(line, best.separator, true) : best.cells).map((cell) => cell.trim());
    return { separator: best.separator, headerLine, names: inCaseOfKey(names, wanted), isPadded };
  }
  throw new RefusedError(
    `${file}: no line names the key ${key.join(', ')}, so it has no header, or another separator than a comma, a semicolon, ` +
      `a tab or a bar. It begins with ${quoted(first)}.`,
  );
}

function cellsOf(line: string, delimiter: string, trim = false): string[] {
  return parse(line, { delimiter, trim, relax_quotes: true, skip_records_with_error: true })[0] ?? [];
}

/** Lower-cases all names if the header has the key in another case, such as `ID` for `id`. */
function inCaseOfKey(names: string[], key: { name: string }[]): string[] {
  const isRecased = key.some(
    ({ name }) => name === name.toLowerCase() && !names.map(columnNameOf).includes(name),
  );
  return isRecased ? names.map((name) => name.toLowerCase()) : names;
}
