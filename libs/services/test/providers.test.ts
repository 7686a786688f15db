import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseLockSpec } from '@laketender/locks/lock-spec';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, vi } from 'vitest';
import { comparableRows, readRows } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { filesOf } from '../../../testing/stand-in-service.ts';
import { lockedKeys } from '../../../testing/storage/example-lock.ts';
import { copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';

// Each of these mocks stands for the one line that adds a provider to its registry.
vi.mock('@laketender/storage/registry', async (original) => {
  const { memoryProvider } = await import('../../../testing/storage/memory-provider.ts');
  return { STORAGE_PROVIDERS: [...(await original()).STORAGE_PROVIDERS, memoryProvider] };
});
vi.mock('@laketender/locks/registry', async (original) => {
  const { exampleLock } = await import('../../../testing/storage/example-lock.ts');
  return { LOCK_PROVIDERS: [...(await original()).LOCK_PROVIDERS, exampleLock] };
});

const TABLE = 'v9_mor_backlog';

async function copyInMemory() {
  const folder = copyOfTable(TABLE);
  const storage = openWritableStorage(`memory://lake/${randomUUID()}`);
  for (const file of filesOf(folder)) await storage.write(file, readFileSync(join(folder, file)));
  return storage.location;
}

async function expectCompaction(location, lock) {
  const logsOf = async () =>
    (await inspectTable(await openTable(location))).fileSlices.flatMap(({ logFiles }) => logFiles);
  expect(await logsOf()).not.toEqual([]);

  await compactTable(location, { lock });

  expect(await logsOf()).toEqual([]);
  expect(await readRows(location, { readOptimized: true })).toEqual(comparableRows(expectedLinesOf(TABLE)));
}

it.each(['storage', 'none'])(
  'compacts a table on an added storage under the lock %s, and keeps its rows',
  async (provider) => expectCompaction(await copyInMemory(), { provider }),
);

it('compacts a table under an added lock, and keeps its rows', async () => {
  await expectCompaction(copyOfTable(TABLE), parseLockSpec('ex://locks:1/trips'));

  expect([...lockedKeys]).toEqual(['trips']);
});
