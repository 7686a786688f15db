import { describe, expect, it } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { commit, newPath, NO_LOCK, write } from '../../../testing/writing.ts';
import { TableWriter } from '../src/write/table-writer.ts';

const NANOS = '1700000000000000001';

describe('a column of longs', () => {
  it('does not become a double if that would round a value of the table or of the file', async () => {
    const path = newPath();
    const large = `{"id": 1, "ts": ${NANOS}, "list": [{"big": ${NANOS}, "small": 1}]}\n`;
    await expect(write(path, `${large}{"id": 2, "ts": 1.5}`)).rejects.toThrow(
      /line 2\. The column ts .* would round/,
    );
    await write(path, large, { ordering: 'ts' });
    await expect(write(path, '{"id": 2, "ts": 1.5}')).rejects.toThrow(
      /line 1\. The column ts .* would round/,
    );
    await expect(write(path, 'id,ts,list\n2,1,\n3,1.5,\n')).rejects.toThrow(
      /line 3\. The column ts .* would round/,
    );
    await expect(write(path, '{"id": 2, "ts": 1, "list": [{"big": 1.5}]}')).rejects.toThrow(
      /list\.big .* would round/,
    );
    const columns = [{ name: 'ts', type: { kind: 'double' } }];
    await expect(write(path, [{ id: 2, ts: 1 }], { columns })).rejects.toThrow(/would round/);
    await write(path, [{ id: 2, ts: 1, list: [{ small: 1.5 }] }]);
    expect(await readValues(path)).toEqual([
      { id: 1, ts: `${NANOS}n`, list: [{ big: `${NANOS}n`, small: 1 }] },
      { id: 2, ts: 1, list: [{ big: null, small: 1.5 }] },
    ]);
  });

  it('takes no value that it would round once it is a double, whoever widened it', async () => {
    const path = newPath();
    await write(path, [{ id: 1, n: 1 }]);
    const writer = await TableWriter.open(path, NO_LOCK);
    await write(path, [{ id: 2, n: 1.5 }]);
    const stale = commit(writer, [{ op: 'upsert', row: { id: 3, n: BigInt(NANOS) } }]);
    await expect(stale.finally(() => writer.close())).rejects.toThrow(/would round/);
    for (const numeral of [NANOS, '1234567890123456.78'])
      await expect(write(path, `{"id": 3, "n": ${numeral}}`)).rejects.toThrow(/would be rounded/);
  });
});

it('refuses a key or a partition that Hudi would take for another', async () => {
  const path = newPath();
  const design = { key: ['a', 'b'], partitionBy: ['p'] };
  const rows = [
    { a: '', b: 'z', p: null },
    { a: 'x', b: 'y,b:z', p: null },
  ];
  await write(path, rows, design);
  for (const [row, cause] of [
    [{ a: 'x,b:y' }, /line 1\. The column a: "x,b:y" cannot be part of a key/],
    [{ a: '__empty__' }, /cannot be part of a key/],
    [{ b: '__null__' }, /cannot be part of a key/],
    [{ p: '' }, /The column p: Hudi would read the partition "" as null/],
    [{ p: '__HIVE_DEFAULT_PARTITION__' }, /as null/],
  ])
    await expect(write(path, [{ ...rows[0], ...row }], design)).rejects.toThrow(cause);
  expect((await readValues(path)).sort((x, y) => x.a.localeCompare(y.a))).toEqual(rows);
});

it('refuses a row that could not be read again, and names its largest cell', async () => {
  const content = `id,note,text\n1,a,b\n2,a,${'x'.repeat(17 * 2 ** 20)}\n`;
  await expect(write(newPath(), content)).rejects.toThrow(
    /line 3\. It holds 18 MiB, most of all in the column text/,
  );
});
