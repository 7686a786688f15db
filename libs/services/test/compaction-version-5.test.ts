import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError } from '@laketender/common/errors';
import { int32 } from '@laketender/table-format/big-endian';
import { decodeDeletedKeys, deletesOfKeys } from '@laketender/table-format/log/delete-block';
import { decodeKryoDeletes } from '@laketender/table-format/log/kryo-deletes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { NO_LOCK, write } from '../../../testing/writing.ts';
import { guardsFor } from '../src/spark/guards.ts';

const bytesOf = (lines: string[]) => Buffer.from(lines.join(''), 'base64');
const blockOf = (list: Buffer, version = 2) => Buffer.concat([int32(version), int32(list.length), list]);

// These three arrays were serialized by Hudi 0.15.0's SerializationUtils.
const EVERY_CLASS = bytesOf([
  'AQBbTG9yZy5hcGFjaGUuaHVkaS5jb21tb24ubW9kZWwuRGVsZXRlUmVjb3JkuwENAQFvcmcuYXBhY2hlLmh1ZGkuY29tbW9uLm1v',
  'ZGVsLkRlbGV0ZVJlY29y5AEBAm9yZy5hcGFjaGUuaHVkaS5jb21tb24ubW9kZWwuSG9vZGllS2X5AQFlYXP0AWuwAgABAQEBAgEF',
  'AWuxAt/FCAEBAQECAQUBa7IJ////////////AQEBAQIBBQFrswmAoKv++WIBAQEBAgEFAWu0BD/AAAABAQEBAgEFAWu1CsACAAAA',
  'AAAAAQEBAQIBBQFrtgUBAQEBAQIBBQFrtwMFAQEBAQIBBQFruAEDamF2YS5tYXRoLkJpZ0RlY2ltYewBA/seBAEBAQECAQUBa7kB',
  'BGphdmEudGltZS5Mb2NhbERhdOUB6A8DAQEBAQECAQUBazGwAQVqYXZhLnNxbC5UaW1lc3RhbfAB+9CV/7wxAQEBAQIBBQFrMbEA',
]);
const KEYS_ALONE = bytesOf([
  'AQBbTG9yZy5hcGFjaGUuaHVkaS5jb21tb24ubW9kZWwuSG9vZGllS2V5uwEEAQFvcmcuYXBhY2hlLmh1ZGkuY29tbW9uLm1vZGVs',
  'Lkhvb2RpZUtl+QEBgQGCYQEBAQABhcOp4oKs7aC97biAAQEBAWVhc/QBxwF4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4',
  'eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4eHh4',
]);
/** The keys `kept` and `gone`, both ordered by the Utf8 `b`. Hudi 0.15.0 gives that class the number 28. */
const BY_UTF8 = bytesOf([
  'AQBbTG9yZy5hcGFjaGUuaHVkaS5jb21tb24ubW9kZWwuRGVsZXRlUmVjb3JkuwEDAQFvcmcuYXBhY2hlLmh1ZGkuY29tbW9uLm1v',
  'ZGVsLkRlbGV0ZVJlY29y5AEBAm9yZy5hcGFjaGUuaHVkaS5jb21tb24ubW9kZWwuSG9vZGllS2X5AQGCcAFrZXD0HgECYgEBAQEC',
  'AQUBZ29u5R4H',
]);

it("decodes each class of ordering value in Kryo's deletes, and encodes them again", () => {
  const valuesIn = (list: Buffer) =>
    decodeKryoDeletes(list, 'log').map(({ key, partition, ordering }) => [key, partition, ordering?.value]);
  const values = [
    0,
    -70_000,
    -(2n ** 63n),
    1_700_000_000_000n,
    1.5,
    -2.25,
    true,
    'east',
    -1250n,
    19_783,
    1_700_000_000_123_000n,
    undefined,
  ];
  const expected = values.map((value, i) => [`k${i}`, 'east', value]);
  const keys = expected.map(([key]) => key);

  expect(valuesIn(EVERY_CLASS)).toEqual(expected);
  expect(decodeDeletedKeys(blockOf(EVERY_CLASS), 'log')).toEqual(keys);
  expect(valuesIn(deletesOfKeys(blockOf(EVERY_CLASS), new Set(keys.slice(1)), 'log').subarray(8))).toEqual(
    expected.slice(1),
  );
});

it('decodes the keys of a delete block of version 1, and keeps them when it is filtered', () => {
  const keys = ['a', 'é€😀', 'x'.repeat(70)];
  const filtered = deletesOfKeys(blockOf(KEYS_ALONE, 1), new Set(keys), 'log');
  expect(decodeDeletedKeys(filtered, 'log')).toEqual(keys);
});

it('takes a Kryo array that is cut short for damage, and refuses an unknown class by name', () => {
  for (let length = 0; length < EVERY_CLASS.length; length++)
    expect(() => decodeKryoDeletes(EVERY_CLASS.subarray(0, length), 'log')).toThrow(DamagedFileError);
  expect(() => decodeKryoDeletes(BY_UTF8, 'log')).toThrow('the Java class 28');
});

it.each([10, 27])(
  'compares a delete that is ordered by a Utf8 of class %i with the row before it',
  async (type) => {
    const table = new SyntheticTable({ version: 5, fields: [ID_AND_TS[0], { name: 'ts', type: 'string' }] });
    table.upsert([
      { id: 'kept', ts: 'c' },
      { id: 'gone', ts: 'a' },
    ]);
    const list = Buffer.from(BY_UTF8.map((byte) => (byte === 28 + 2 ? type + 2 : byte)));
    table.begin().block('delete', blockOf(list)).commit();

    await compactTable(table.path, NO_LOCK);

    expect(await readValues(table.path, { readOptimized: true })).toEqual([{ id: 'kept', ts: 'c' }]);
  },
);

it('writes its own deletes on table version 5 with Kryo', async () => {
  const table = new SyntheticTable({ version: 5, partition: '' });
  table.upsert([
    { id: 'kept', ts: 1n },
    { id: 'gone', ts: 1n },
  ]);

  await write(table.path, [{ id: 'gone' }], { index: 'simple', operation: 'delete' });

  const log = readdirSync(table.path).find((name) => name.includes('.log.2'));
  expect(readFileSync(join(table.path, log), 'latin1')).toContain(
    '[Lorg.apache.hudi.common.model.DeleteRecord',
  );
  expect(await readValues(table.path)).toEqual([{ id: 'kept', ts: 1 }]);
});

it('refuses on table version 5 the Spark engine, and a rewrite under column statistics', async () => {
  const path = copyOfTable('v6_mor_metadata_indexes');
  for (const folder of ['.hoodie', '.hoodie/metadata/.hoodie'])
    appendFileSync(join(path, folder, 'hoodie.properties'), '\nhoodie.table.version=5\n');

  await expect(guardsFor(await openTable(path))).rejects.toThrow('would upgrade it from table version 5');
  await expect(compactTable(path, NO_LOCK)).rejects.toThrow('is not supported on table version 5');
});
