import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, vi } from 'vitest';
import { copyOfTable } from '../../../testing/tables.ts';
import { openTable } from '../src/table/hudi-table.ts';

async function withEmptyPlan() {
  const path = copyOfTable('v8_mor_pending');
  const { timeline, storage } = await openTable(path);
  const [instant] = timeline.pendingCompactions;
  const file = join(path, timeline.pathOf(instant, 'requested'));
  const bytes = readFileSync(file);
  writeFileSync(file, '');
  return { storage, file, bytes, readPlan: () => timeline.compactionPlan(instant) };
}

it('reads a plan whose file a writer has created and is about to fill', async () => {
  const { storage, file, bytes, readPlan } = await withEmptyPlan();
  vi.spyOn(storage, 'read').mockImplementationOnce(() => {
    writeFileSync(file, bytes);
    return Promise.resolve(Buffer.alloc(0));
  });
  expect((await readPlan()).operations).not.toEqual([]);
});

it('calls a plan damaged whose file has stayed empty', async () => {
  const { file, readPlan } = await withEmptyPlan();
  utimesSync(file, 0, 0);
  await expect(readPlan()).rejects.toThrow('the file is empty');
});
