import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readText } from './rows.ts';
import { scratchFolder } from './tables.ts';

const FIXTURES = fileURLToPath(new URL('../fixtures/flink-tables', import.meta.url));

/** The names of the tables that Flink wrote for our tests. */
export const FLINK_TABLES = readdirSync(FIXTURES).filter((name) => /^v\d/.test(name));

/** Unpacks a private copy of a table that Flink wrote, and gives its path. */
export function copyOfFlinkTable(name: string, folder = scratchFolder()) {
  execFileSync('tar', ['xzf', join(FIXTURES, name, 'table.tar.gz'), '-C', folder]);
  return join(folder, 'table');
}

/** The snapshot as Flink read it. */
export function flinkRowsOf(name: string) {
  return valuesOf(parseLines(readFileSync(join(FIXTURES, name, 'expected.jsonl'), 'utf8')));
}

/** The table's rows as we read them, in the form of `flinkRowsOf`. */
export async function readAsFlink(path: string, options = {}) {
  return valuesOf(parseLines(await readText(path, options)));
}

/** Rows without their meta columns, sorted by `id`. */
export function valuesOf(rows) {
  const isData = ([name]) => !name.startsWith('_hoodie');
  return rows
    .map((row) => Object.fromEntries(Object.entries(row).filter(isData)))
    .sort((a, b) => a.id - b.id);
}

export function parseLines(text: string) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
