import { expect, it } from 'vitest';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  expirePartitions,
} from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { endOfPartitionDate } from '../src/expiry/partition-date.ts';
import { ALONE, timelineOf } from './undone-tables.ts';

const expired = async (path, options) =>
  (await expirePartitions(path, { ...ALONE, olderThanDays: 2, dryRun: true, ...options })).plans.flatMap(
    ({ partitions }) => partitions.map(({ partition, lastWrite }) => [partition, lastWrite]),
  );

it.each([6, 9])(
  'takes no compaction or clustering for a write on table version %i, archived or not',
  async (version) => {
    const table = new SyntheticTable({ version });
    table.upsert([{ id: 'a', ts: 1n }]);
    const { time } = table.upsert([{ id: 'b', ts: 1n }]);
    await compactTable(table.path, ALONE);
    expect(await expired(table.path, {})).toEqual([['p', time]]);

    for (const sortBy of [['id'], ['ts'], ['id', 'ts']]) await clusterTable(table.path, { ...ALONE, sortBy });
    await cleanTable(table.path, { ...ALONE, keepVersions: 1 });
    const young = new SyntheticTable({ version, partition: 'q', path: table.path }).catchUp();
    for (const id of ['c', 'd']) young.upsert([{ id, ts: 1n }]);
    await archiveTable(table.path, { ...ALONE, keepMin: 2, keepMax: 2 });
    expect((await timelineOf(table.path)).isArchived(time)).toBe(true);
    expect(await expired(table.path, {})).toEqual([['p', time]]);
  },
);

it('goes by the date in a path, however recent the last write', async () => {
  const by = 'partition-date';
  const today = new Date().toISOString().slice(0, 10);
  const [old, young] = ['dt=2020-01-31', `dt=${today}`].map((partition) => new SyntheticTable({ partition }));
  const { time } = old.catchUp().upsert([{ id: 'a', ts: 1n }]);
  young.upsert([{ id: 'a', ts: 1n }]);

  expect([await expired(old.path, {}), await expired(old.path, { by })]).toEqual([
    [],
    [['dt=2020-01-31', time]],
  ]);
  expect(await expired(young.path, { by })).toEqual([]);
  await expect(expired(copyOfTable('v9_mor_backlog'), { by })).rejects.toThrow(
    /no partition's path names a date/,
  );
});

it.each([
  ['2024-02-29', '2024-03-01T00'],
  ['2024/3/9', '2024-03-10T00'],
  ['eu/dt=20241231', '2025-01-01T00'],
  ['year=2024/month=12', '2025-01-01T00'],
  ['year=2024/month=03/day=01/hour=23/region=eu', '2024-03-02T00'],
  ['dt=2024-03-01/hr=05', '2024-03-01T06'],
  ['dt=2024-03-01/bucket=05', '2024-03-02T00'],
  ['dt=2024%2F03%2F01', '2024-03-02T00'],
  ['ts=2024-03-01 10%3A00%3A00', '2024-03-01T11'],
  ['year=2024/store=3', '2025-01-01T00'],
  ['made=2020-01-01/due=2030-01-01', '2030-01-02T00'],
  ['store=2001', null],
  ['2023-02-29', null],
  ['01/03/2024', null],
  ['__HIVE_DEFAULT_PARTITION__', null],
  ['year=2024/month=3/weekday=2', '2024-04-01T00'],
  ['2024/3/9', '2024-03-10T00', 'year,month,day'],
  ['2024/1', '2025-01-01T00', 'year,quarter'],
  ['2024/2/12', '2025-01-01T00', 'year,day,month'],
  ['2024/2/12', '2025-01-01T00', 'year,day_of_month,month'],
  ['2024/03/7', '2024-04-01T00', 'period,store'],
  ['2024-03-01/7', '2024-03-02T00', 'dt,store'],
  ['2001', '2002-01-01T00', 'year'],
  ['2001', null, 'store'],
  ['2001/3', null, 'store,till'],
])('ends the date of %s at %s', (partition, end, fields = 'dt') => {
  expect(endOfPartitionDate(partition, fields.split(','))).toBe(end && Date.parse(`${end}:00:00Z`));
});
