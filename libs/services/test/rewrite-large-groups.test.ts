import { join } from 'node:path';
import { writeBaseFiles } from '@laketender/engine/base-file/write-base-file';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { parseSchema } from '@laketender/table-format/avro/table-schema';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { scratchFolder } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };
const MEMORY = { memoryBytes: 2 ** 30 };

/** One file for each count of rows. */
async function written(values, counts, threads) {
  const db = await DuckDbSession.open({ memoryBytes: 2 ** 28, threads });
  onTestFinished(() => db.close());
  const fields = values.map((_, i) => ({ name: `f${i}`, type: ['null', 'string'] }));
  const schema = parseSchema(JSON.stringify({ type: 'record', name: 'r', fields }), 'a test');
  const columns = values.map((value, i) => `${value} AS c${i}`).join(', ');
  const outputs = counts.map((count) => ({
    rows: `SELECT ${columns}, 0 AS change FROM range(${count}) t(n)`,
    name: 'f',
    path: join(scratchFolder(), 'f'),
    codec: 'GZIP',
  }));
  return writeBaseFiles(db, outputs, { schema, hasKeys: false }, 'write');
}

it('gives each of several files its own rows and ranges, an empty one too', async () => {
  const long = 'z'.repeat(1000);
  const files = await written([`if(n = 2, '${long}', 'k' || n)`, `if(n = 1, 'one', NULL)`], [1, 0, 3], 1);

  expect(
    files.map(({ rows, columns }) => [
      rows,
      ...columns.map(({ min, max, nullCount }) => [min, max, nullCount]),
    ]),
  ).toEqual([
    [1, ['k0', 'k0', 0], [null, null, 1]],
    [0, [null, null, 0], [null, null, 0]],
    [3, ['k0', long, 0], ['one', 'one', 2]],
  ]);
  expect(new Set(files.map(({ checksum }) => checksum)).size).toBe(3);
});

it.each([1, 2])(
  'gives the exact range of strings over several row groups, on %i threads',
  async (threads) => {
    const long = `repeat('é', 400)`;
    const [{ columns, rows }] = await written(
      [
        `'k' || (1000000 + n * 7919 % 250000)`,
        `if(n > 240000, 'late' || n, NULL)`,
        `if(n = 5, 'a' || ${long}, if(n = 200000, 'z' || ${long}, 'm'))`,
        `if(n = 5, 'a' || ${long}, 'm')`,
        `if(n % 2 = 0, '', '🚲')`,
      ],
      [250_000],
      threads,
    );

    expect(rows).toBe(250_000);
    expect(columns.map(({ min, max, nullCount }) => [min, max, nullCount])).toEqual([
      ['k1000000', 'k1249999', 0],
      ['late240001', 'late249999', 240_001],
      [`a${'é'.repeat(400)}`, `z${'é'.repeat(400)}`, 0],
      [`a${'é'.repeat(400)}`, 'm', 0],
      ['', '🚲', 0],
    ]);
  },
);

it('merges a change with each base row that has its key', async () => {
  const table = new SyntheticTable();
  const twice = (ts) => ['updated', 'split', 'deleted'].map((id) => ({ id, ts }));
  table.begin(undefined, { fileId: 'one-0' }).rows(twice(1n)).commit();
  table.begin(undefined, { fileId: 'two-0' }).rows(twice(5n)).commit();
  await clusterTable(table.path, NO_LOCK);
  const [{ fileId }] = await latestSlices(await openTable(table.path));
  const changes = [
    { id: 'updated', ts: 9n },
    { id: 'split', ts: 3n },
    { id: 'new', ts: 0n },
  ];
  table.catchUp().begin(undefined, { fileId }).rows(changes).deletes(['deleted']).commit();

  const { receipts } = await compactTable(table.path, NO_LOCK);

  const rows = (await readValues(table.path)).map(({ id, ts }) => `${id} ${ts}`);
  expect(rows.sort()).toEqual(['new 0', 'split 3', 'split 5', 'updated 9', 'updated 9']);
  expect(receipts[0].fileGroups[0]).toMatchObject({ inserts: 1, updates: 3, deletes: 2 });
});

it('raises the failure of work that went on beside the last item', async () => {
  const failing = () => new Promise((_, reject) => setTimeout(reject, 50, new Error('The upload failed.')));
  await expect(onDuckDbPool([1], MEMORY, (db) => db.startInBackground(failing))).rejects.toThrow(
    'The upload',
  );
});

it('waits for work beside the items before it raises a failure', async () => {
  let isDone = false;
  const failed = onDuckDbPool([1], MEMORY, async (db) => {
    await db.startInBackground(() =>
      new Promise((resolve) => setTimeout(resolve, 50)).then(() => (isDone = true)),
    );
    throw new Error('The merge failed.');
  });
  await expect(failed).rejects.toThrow('The merge failed.');
  expect(isDone).toBe(true);
});
