import { RefusedError } from '@laketender/common/errors';
import { openCsv } from './csv.ts';
import type { Input, InputOptions } from './input.ts';
import { jsonLinesIn } from './json-lines.ts';
import { openParquet } from './parquet.ts';
import { startOf, textIn } from './text-file.ts';

const OTHER_FORMATS = [
  ['504b0304', 'a ZIP archive, such as a workbook'],
  ['d0cf11e0', 'an Excel workbook'],
  ['1f8b', 'compressed with gzip'],
  ['4f626a01', 'an Avro container'],
] as const;

/** Opens a CSV, JSON Lines or Parquet file. The format is detected from the content, not the file name. */
export async function openInput(file: string, options: InputOptions): Promise<Input> {
  const start = await startOf(file);
  if (start.toString('latin1') === 'PAR1') return openParquet(file, options);
  const [, other] = OTHER_FORMATS.find(([magic]) => start.toString('hex').startsWith(magic)) ?? [];
  if (other) throw new RefusedError(`${file} is ${other}. Give CSV, JSON Lines or Parquet.`);
  for await (const text of textIn(file, options.encoding)) {
    if (/^\s*\[\s*[{\]]/.test(text))
      throw new RefusedError(`${file} is one JSON array. Give one object on each line.`);
    if (/^\s*\{/.test(text)) return jsonLinesIn(file, options);
    if (/\S/.test(text)) return openCsv(file, options);
  }
  throw new RefusedError(`${file} is empty.`);
}
