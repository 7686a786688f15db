import { RecordError, type InputRow } from '@laketender/table-format/record/change';
import { isInputRow, parseJson } from '@laketender/table-format/record/json';
import type { Input, LocaleOptions } from './input.ts';
import { linesIn } from './text-file.ts';

export function jsonLinesIn(file: string, { encoding }: LocaleOptions): Input {
  async function* rows(): Input['rows'] {
    let number = 0;
    for await (const line of linesIn(file, encoding)) {
      number++;
      if (/\S/.test(line)) yield { place: `line ${number}`, read: () => objectIn(line) };
    }
  }
  return { columns: undefined, rows: rows() };
}

export function objectIn(json: string): InputRow {
  const row = parseJson(json);
  if (isInputRow(row)) return row;
  throw new RecordError('It is not a JSON object.');
}
