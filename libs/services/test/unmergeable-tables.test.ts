import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UnsupportedError } from '@laketender/common/errors';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { readText } from '../../../testing/rows.ts';
import { archiveTable, cleanTable, compactTable } from '../../../testing/services.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { NO_LOCK } from '../../../testing/writing.ts';

const setting = (line: string) => (path: string) =>
  appendFileSync(join(path, '.hoodie/hoodie.properties'), `\n${line}\n`);

function addUnion(path: string) {
  for (const name of readdirSync(join(path, '.hoodie')).filter((each) => /\.(delta)?commit$/.test(each))) {
    const file = join(path, '.hoodie', name);
    const commit = JSON.parse(readFileSync(file, 'utf8'));
    const schema = JSON.parse(commit.extraMetadata.schema);
    schema.fields.push({ name: 'either', type: ['null', 'int', 'string'], default: null });
    commit.extraMetadata.schema = JSON.stringify(schema);
    writeFileSync(file, JSON.stringify(commit));
  }
}

it.each([
  ['a custom payload', setting('hoodie.compaction.payload.class=com.example.Mine')],
  ['bootstrapped files', setting('hoodie.bootstrap.base.path=/elsewhere')],
  ['a union of several types', addUnion],
])('cleans, archives and inspects a table with %s', async (_, spoil) => {
  const path = copyOfTable('v6_mor_metadata_indexes');
  await compactTable(path, NO_LOCK);
  spoil(path);
  await expect(readText(path)).rejects.toThrow(UnsupportedError);
  const inspect = async () => inspectTable(await openTable(path, { readsNoRows: true }));
  const before = await inspect();

  expect(await cleanTable(path, { ...NO_LOCK, keepVersions: 1 })).toMatchObject({ status: 'done' });
  expect(await archiveTable(path, { ...NO_LOCK, keepMin: 2, keepMax: 2 })).toMatchObject({ status: 'done' });

  const after = await inspect();
  expect(after.fileSlices).toEqual(before.fileSlices);
  expect(after.timeline[0].time).not.toBe(before.timeline[0].time);
});
