import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { scratchFolder } from '../../../testing/tables.ts';
import { openStorage } from '../src/open-storage.ts';

it('lists the sizes in a large folder, without a link to nothing, and names a file that it cannot stat', async () => {
  const folder = scratchFolder();
  const files = Array.from({ length: 100 }, (_, size) => ({ name: `f${100 + size}`, isFolder: false, size }));
  for (const { name, size } of files) writeFileSync(join(folder, name), Buffer.alloc(size));
  mkdirSync(join(folder, 'sub'));
  symlinkSync('nothing', join(folder, 'dangling'));
  const storage = openStorage(folder);
  expect(await storage.list('')).toMatchObject([...files, { name: 'sub', isFolder: true }]);
  expect(await storage.list('sub')).toEqual([]);

  symlinkSync('loop', join(folder, 'loop'));
  await expect(storage.list('')).rejects.toThrow(join(folder, 'loop'));
});
