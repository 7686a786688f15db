import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { IS_LONG } from './proof/form.ts';

const FIXTURES = fileURLToPath(new URL('../fixtures/tables', import.meta.url));

/** The names of the tables that stock Hudi wrote for our tests. */
export const TABLES = readdirSync(FIXTURES).filter((name) => /^v\d/.test(name));

/** For a test that needs only some compaction to run. The quick form's table is narrow, and has no metadata table. */
export const DUE_TABLE = IS_LONG ? 'v9_mor_backlog' : 'v9_mor_order_none';

/** An empty folder that is removed when the current test ends. */
export function scratchFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'laketender-test-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Unpacks a private copy of a test table, and gives its path. */
export function copyOfTable(name: string, folder = scratchFolder()) {
  execFileSync('tar', ['xzf', join(FIXTURES, name, 'table.tar.gz'), '-C', folder]);
  return join(folder, 'table');
}

/** The same for a table that Hudi has left with wrong rows. */
export function copyOfDamagedTable(name: string, folder = scratchFolder()) {
  execFileSync('tar', ['xzf', join(FIXTURES, '../sick-tables', `${name}.tar.gz`), '-C', folder]);
  return join(folder, 'table');
}

/** What Hudi said of the table: its options, timeline and file slices. */
export function caseOf(name: string) {
  return JSON.parse(readFileSync(join(FIXTURES, name, 'case.json'), 'utf8'));
}

/** The snapshot as Hudi read it, in JSON Lines. */
export function expectedLinesOf(name: string) {
  return readFileSync(join(FIXTURES, name, 'expected.jsonl'), 'utf8')
    .split('\n')
    .filter(Boolean);
}

/** Each file under a folder, with a hash of its content. */
export function filesOf(folder: string) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const paths = files.map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(
    paths.map((path) => [path, createHash('md5').update(readFileSync(path)).digest('hex')]),
  );
}

/** Has `make` build a table only once. Each call of the returned function gives the path of a private copy. */
export function builtOnce(make: () => Promise<string>) {
  let archive: Promise<Buffer> | undefined;
  return async () => {
    archive ??= make().then((path) =>
      execFileSync('tar', ['cf', '-', '-C', path, '.'], { maxBuffer: Infinity }),
    );
    const copy = scratchFolder();
    execFileSync('tar', ['xf', '-', '-C', copy], { input: await archive });
    return copy;
  };
}
