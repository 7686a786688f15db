import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { encodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import { expect, it } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { AlteredTable } from '../../../testing/schema-on-read.ts';
import { compactTable } from '../../../testing/services.ts';
import { begun, NO_LOCK, write } from '../../../testing/writing.ts';

function schedule(table: AlteredTable) {
  const time = table.tick();
  const operation = {
    partition: 'p',
    fileId: 'group-0',
    baseInstant: '0',
    baseFile: null,
    logFiles: [],
    metrics: {},
  };
  writeFileSync(
    join(table.timeline, `${time}.compaction.requested`),
    encodeCompactionPlan({ operations: [operation], extraMetadata: {} }),
  );
  return time;
}

it('follows swapped, nested and re-added columns through base files and logs', async () => {
  const table = new AlteredTable({ a: 7, b: 8, car: [9, { x: 10, y: 11, z: 12 }], tag: 13 });
  const old = { a: 'a', b: 'b', car: { x: 'x', y: 'y', z: 'z' }, tag: 'tag' };
  table.put({ id: 'base', ...old });
  schedule(table);
  await compactTable(table.path, NO_LOCK);
  table.put({ id: 'log', ...old });
  // The new schema has the same text as the old one.
  table.alter({ a: 8, b: 7, car: [9, { x: 11, y: 10, z: 14 }], tag: 15 }).put({ id: 'new', ...old });
  const moved = { ts: 1, a: 'b', b: 'a', car: { x: 'y', y: 'x', z: null }, tag: null };
  const expected = [
    { id: 'base', ...moved },
    { id: 'log', ...moved },
    { id: 'new', ts: 1, ...old },
  ];

  expect(await readValues(table.path)).toEqual(expected);
  await compactTable(table.path, NO_LOCK);
  expect(await readValues(table.path, { readOptimized: true })).toEqual(expected);
});

it('runs a plan that is older than a rename under the schema of its own time', async () => {
  const table = new AlteredTable({ note: 7 });
  const first = table.put({ id: 'a', note: 'kept' });
  const plan = schedule(table);
  table.alter({ remark: 7 }).put({ id: 'b', remark: 'new' });

  await compactTable(table.path, { ...NO_LOCK, pendingOnly: true });

  const { timeline } = await openTable(table.path);
  const [before, after] = await Promise.all(
    [first.time, plan].map((time) => timeline.commitMetadata(timeline.writeAt(time))),
  );
  expect(after.extraMetadata).toMatchObject(before.extraMetadata);
  expect(await readValues(table.path, { readOptimized: true })).toEqual([{ id: 'a', ts: 1, remark: 'kept' }]);
});

it('does not commit a compaction after a write dated before it has renamed a column', async () => {
  const table = new AlteredTable({ note: 7 });
  table.put({ id: 'a', note: 'kept' });
  const time = table.tick();
  schedule(table);
  const finish = await begun(compactTable, table.path, { pendingOnly: true });
  table.alter({ remark: 7 }, time).commit(table.begin(time).rows([]));

  await expect(finish()).rejects.toThrow(`the write ${time} has changed the schema`);
  expect(await readValues(table.path)).toEqual([{ id: 'a', ts: 1, remark: 'kept' }]);
});

it('refuses old names once a writer without schema-on-read has committed', async () => {
  const table = new AlteredTable({ note: 7 });
  table.put({ id: 'a', note: 'kept' });
  table.alter({ remark: 7 }).put({ id: 'b' });
  table.upsert([{ id: 'c', ts: 1n }]);

  await expect(compactTable(table.path, NO_LOCK)).rejects.toThrow(
    /note was renamed.*hoodie.schema.on.read.enable/,
  );
});

it('refuses a file whose names are not those of its instant', async () => {
  const table = new AlteredTable({ note: 7 });
  const since = table.tick();
  table.put({ id: 'a', note: 'kept' });
  table.alter({ remark: 7 }, since).put({ id: 'b' });

  await expect(readValues(table.path)).rejects.toThrow('the column note had another name');
});

it("repeats the history in our own write, so that it outlasts the archival of Hudi's", async () => {
  const table = new AlteredTable({ note: 7 }, '');
  table.put({ id: 'a', note: 'kept' });

  await write(table.path, [{ id: 'a', ts: 2, note: 'ours' }], { index: 'simple' });

  const folder = join(table.path, '.hoodie/.schema');
  const [theirs, ours] = readdirSync(folder).sort();
  expect(ours).toContain((await openTable(table.path)).timeline.completedWrites.at(-1).time);
  expect(readFileSync(join(folder, ours))).toEqual(readFileSync(join(folder, theirs)));
});

it('passes over the history that a failed ALTER TABLE has left', async () => {
  const table = new AlteredTable({ note: 7 });
  table.upsert([{ id: 'a', ts: 1n, note: 'kept' }]);
  const failed = table.tick();
  table.alter({ remark: 7 }, failed).writeHistory(failed);
  table.alter({ note: 7 }).upsert([{ id: 'b', ts: 1n, note: 'later' }]);

  expect((await readValues(table.path)).map(({ note }) => note)).toEqual(['kept', 'later']);
});
