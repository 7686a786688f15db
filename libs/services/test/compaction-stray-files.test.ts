import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { inspectTable } from '@laketender/table-format/file-system-view/inspect';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { comparableRows, readRows, readValues } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };

/** Leaves a copy of the oldest base file, as a task would that outlived its job. */
async function leaveStray(path, rename) {
  const { fileSlices } = await inspectTable(await openTable(path));
  const [slice] = fileSlices.sort((a, b) => a.baseInstant.localeCompare(b.baseInstant));
  copyFileSync(
    join(path, slice.partition, slice.baseFile),
    join(path, slice.partition, rename(slice.baseFile)),
  );
  return slice;
}

const asTwin = (name) => name.replace(/_[\d-]+_/, '_9-9-9_');
const asNewGroup = (name) => name.replace(/^[^_]+/, 'stray-0');

function archive(path, folder, time) {
  for (const name of readdirSync(join(path, folder)))
    if (name.startsWith(time)) rmSync(join(path, folder, name));
}

it.each([
  ['a file group', asNewGroup, false],
  ['a twin', asTwin, false],
  ['a file group', asNewGroup, true],
  ['a twin', asTwin, true],
])('ignores %s that its commit did not write (%#)', async (_, rename, isArchived) => {
  const path = copyOfTable('v9_mor_backlog');
  const { baseInstant } = await leaveStray(path, rename);
  if (isArchived) archive(path, '.hoodie/timeline', baseInstant);

  expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf('v9_mor_backlog')));
});

it('picks a twin by its commit without a metadata table, and refuses once that commit is archived', async () => {
  const path = copyOfTable('v6_mor_no_mdt');
  const { baseFile, baseInstant } = await leaveStray(path, asTwin);
  expect((await inspectTable(await openTable(path))).fileSlices).toContainEqual(
    expect.objectContaining({ baseFile }),
  );

  archive(path, '.hoodie', baseInstant);

  await expect(readRows(path)).rejects.toThrow(RefusedError);
});

it("skips an archived commit's torn block if its retry follows, and calls it damage if not", async () => {
  const table = new SyntheticTable({ version: 6 });
  const first = table.upsert([{ id: 'a', ts: 1n }]);
  table.upsert([{ id: 'b', ts: 1n }]);
  archive(table.path, '.hoodie', first.time);
  const whole = readFileSync(first.log);

  writeFileSync(first.log, Buffer.concat([whole.subarray(0, -20), whole]));
  expect(await readValues(table.path)).toHaveLength(2);
  writeFileSync(first.log, whole.subarray(0, -20));
  await expect(readValues(table.path)).rejects.toThrow('is torn');
});

it('does not miss the folded logs of an upgraded table whose old commits seem to have completed late', async () => {
  const table = new SyntheticTable({ version: 6 });
  table.upsert([{ id: 'a', ts: 1n }]);
  const second = table.upsert([{ id: 'b', ts: 1n }]);
  await compactTable(table.path, NO_LOCK);
  upgrade(table.path, { [`${second.time}.deltacommit`]: `${second.time}_29990101000000000.deltacommit` });

  expect(await readValues(table.path)).toHaveLength(2);
});

it('keeps the logs that an upgraded table has behind a pending compaction', async () => {
  const path = copyOfTable('v6_mor_pending');
  upgrade(path);

  expect(await readRows(path)).toEqual(comparableRows(expectedLinesOf('v6_mor_pending')));
});

/** Moves a version 6 table's timeline to where version 8 has it, and leaves its data files as they are. */
function upgrade(path, newNames = {}) {
  mkdirSync(join(path, '.hoodie/timeline'));
  for (const name of readdirSync(join(path, '.hoodie')).filter((each) => /^\d/.test(each))) {
    renameSync(join(path, '.hoodie', name), join(path, '.hoodie/timeline', newNames[name] ?? name));
  }
  new SyntheticTable({ version: 8, path });
}
