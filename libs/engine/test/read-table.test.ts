import { RefusedError } from '@laketender/common/errors';
import { expect, it, onTestFinished, vi } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { caseOf, copyOfTable, expectedLinesOf, TABLES } from '../../../testing/tables.ts';
import { DuckDbSession } from '../src/duckdb/session.ts';
import * as repeatedKeys from '../src/merge/repeated-keys.ts';

// These have a twin on each of the other table versions.
const TWINS = TABLES.filter((name) => /^v8_mor_(order|payload)_/.test(name));
const READ = [...TABLES.filter((name) => !TWINS.includes(name)), ...sampleOf(TWINS, 4, 'twins')];

it.each(READ.filter((name) => !caseOf(name).refused))('reads %s as Hudi does', async (name) => {
  expect(await readRows(copyOfTable(name))).toEqual(comparableRows(expectedLinesOf(name)));
});

it.each(TABLES.filter((name) => caseOf(name).refused))('refuses %s by name', async (name) => {
  const failure = readRows(copyOfTable(name));
  await expect(failure).rejects.toThrow(RefusedError);
  await expect(failure).rejects.toThrow(caseOf(name).refused);
});

it.each(['v9_mor_backlog', 'v6_mor_payload_partial', 'v9_mor_merge_into'])(
  'reads %s the same when its log must be folded in several passes',
  async (name) => {
    const open = DuckDbSession.open.bind(DuckDbSession);
    vi.spyOn(DuckDbSession, 'open').mockImplementation(async (options) =>
      Object.assign(await open(options), { memoryBytes: 40_000 }),
    );
    const run = vi.spyOn(DuckDbSession.prototype, 'run');
    onTestFinished(() => void vi.restoreAllMocks());

    expect(await readRows(copyOfTable(name))).toEqual(comparableRows(expectedLinesOf(name)));
    expect(run).toHaveBeenCalledWith(expect.anything(), expect.stringContaining('INSERT INTO folded'));
  },
);

it.each(
  sampleOf(
    TABLES.filter((name) => name.includes('_mor_') && !caseOf(name).refused),
    5,
    'long logs',
  ),
)('reads %s the same when only repeated keys are folded, as in a long log', async (name) => {
  vi.spyOn(repeatedKeys, 'isWorthSplitting').mockReturnValue(true);
  onTestFinished(() => void vi.restoreAllMocks());
  expect(await readRows(copyOfTable(name))).toEqual(comparableRows(expectedLinesOf(name)));
});
