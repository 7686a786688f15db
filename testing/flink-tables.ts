import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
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

function parseLines(text: string) {
  return text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** Makes a version 6 table what it would be on HDFS, where each commit appends to its slice's first log file. */
export function appendLogsAsOnHdfs(path: string) {
  const timeline = join(path, '.hoodie');
  for (const name of readdirSync(timeline)
    .filter((each) => each.endsWith('.deltacommit'))
    .sort()) {
    const commit = JSON.parse(readFileSync(join(timeline, name), 'utf8'));
    for (const stat of Object.values<Record<string, unknown>[]>(commit.partitionToWriteStats).flat()) {
      const own = join(path, String(stat.path));
      const first = String(stat.path).replace(/\.log\.\d+/, '.log.1');
      if (first === stat.path) continue;
      const logOffset = statSync(join(path, first)).size;
      appendFileSync(join(path, first), readFileSync(own));
      rmSync(own);
      const fileSizeInBytes = statSync(join(path, first)).size;
      Object.assign(stat, {
        path: first,
        logVersion: 1,
        logOffset,
        fileSizeInBytes,
        logFiles: [basename(first)],
      });
    }
    writeFileSync(join(timeline, name), JSON.stringify(commit));
  }
  return path;
}
