import { copyFileSync, cpSync, mkdirSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { expect, it } from 'vitest';
import { Released } from '../../../testing/service/released.ts';
import { scratchFolder } from '../../../testing/tables.ts';
import { openDurably } from '../src/embedded/durable-database.ts';

it('has every commit after a power cut, which keeps only what was synced', async () => {
  const live = join(new Released('embedded').folder, 'data/database');
  const disk = scratchFolder();
  cpSync(live, disk, { recursive: true });
  const db = await openDurably(live, (path) => {
    if (statSync(path).isDirectory()) return;
    const copy = join(disk, relative(live, path));
    mkdirSync(dirname(copy), { recursive: true });
    copyFileSync(path, copy);
  });
  await db.exec("CREATE TABLE notes AS SELECT 'before the checkpoint' AS note");
  await db.exec('CHECKPOINT');
  await db.exec("INSERT INTO notes VALUES ('only in the log')");
  const afterCut = scratchFolder();
  cpSync(disk, afterCut, { recursive: true });
  await db.close();

  const recovered = await openDurably(afterCut, () => undefined);
  const { rows } = await recovered.query('SELECT note FROM notes ORDER BY note');
  await recovered.close();
  expect(rows).toEqual([{ note: 'before the checkpoint' }, { note: 'only in the log' }]);
});
