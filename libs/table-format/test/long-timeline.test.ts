import { mkdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FORMAT_CHECKS } from '@laketender/services/doctor/format-checks';
import { runChecks } from '@laketender/services/doctor/run-checks';
import { openStorage } from '@laketender/storage/open-storage';
import { expect, it } from 'vitest';
import { copyOfTable, scratchFolder } from '../../../testing/tables.ts';
import { avroTypeOf } from '../src/avro/avro-type.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { zoneOffsets } from '../src/timeline/time-zones.ts';

// The short cuts that an observation of a large table takes.

it('reads each long of a timeline file as the nearest number, however large', () => {
  const values = [
    0n,
    1n,
    2n ** 31n,
    2n ** 50n - 1n,
    2n ** 50n,
    2n ** 52n + 1n,
    2n ** 53n + 1n,
    2n ** 63n - 1n,
  ];
  const longs = [...values, ...values.map((value) => -value), -(2n ** 63n)];
  const schema = { type: 'array', items: ['null', 'long'] };
  expect(avroTypeOf(schema, 'number').fromBuffer(avroTypeOf(schema).toBuffer(longs))).toEqual(
    longs.map(Number),
  );
});

it.each([
  ['Europe/Berlin', '2024-03-31T01:00:00Z', 60, 120],
  ['Australia/Lord_Howe', '2024-10-05T15:30:00Z', 630, 660],
])('follows %s across a change of its offset', (zone, change, before, after) => {
  const offsetAt = zoneOffsets(zone);
  const minutes = [-7_200_000, -1, 0, 7_200_000, -1].map((ms) => offsetAt(Date.parse(change) + ms) / 60_000);
  expect(minutes).toEqual([before, before, after, after, before]);
});

it('lists the sizes in a large folder, without a link to nothing, and names a file that it cannot look at', async () => {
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

it('finds an empty commit among writes that a look has read', async () => {
  const path = copyOfTable('v9_mor_backlog');
  const { storage, timeline } = await openTable(path);
  const subject = timeline.pathOf(timeline.completedWrites[1]!);
  writeFileSync(join(path, subject), '');
  utimesSync(join(path, subject), 1e9, 1e9);
  const checks = FORMAT_CHECKS.filter(({ rule }) => rule === 'unreadable-instant');
  const { violations } = await runChecks(storage, checks, { writesWereRead: true });
  expect(violations).toMatchObject([{ subject, severity: 'critical' }]);
});
