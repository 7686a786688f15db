import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { ask } from '../../../testing/queries.ts';
import { readValues } from '../../../testing/rows.ts';
import { newPath, write } from '../../../testing/writing.ts';
import { derive } from './deriving.ts';

const NANOS = '1700000000000000001';

describe('a step', () => {
  const textsOf = async (location, values) =>
    (await ask(`SELECT ${values.map((each) => `${each}::VARCHAR`)} FROM t ORDER BY id`, { t: { location } }))
      .rows;

  it('follows a zero that changes its sign', async () => {
    const t = newPath();
    const rows = (first, second) =>
      `{"id": 1, "x": ${first}, "list": [0.0]}\n{"id": 2, "x": 0.0, "list": [${second}]}`;
    await write(t, rows('0.0', '0.0'));
    const { refresh, path } = await derive({ t }, 'FROM t', { key: ['id'] });
    await refresh();
    await write(t, rows('-0.0', '-0.0'));
    expect(await refresh()).toMatchObject({ mode: 'incremental', upserted: 2 });
    expect(await textsOf(path, ['x', 'list'])).toEqual([
      ['-0.0', '[0.0]'],
      ['0.0', '[-0.0]'],
    ]);
    expect(await refresh({ rebuilds: true })).toMatchObject({ upserted: 0 });
  });

  it('keeps infinite dates and times', async () => {
    const t = newPath();
    await write(t, [
      { id: 1, end: 'infinity' },
      { id: 2, end: '-infinity' },
    ]);
    const sql = 'SELECT id, t.end::DATE AS day, t.end::TIMESTAMP AS moment FROM t';
    const { refresh, rows, path } = await derive({ t }, sql, { key: ['id'] });
    await refresh();
    expect((await rows()).sort()).toEqual([
      [1, 'infinity', 'infinity'],
      [2, '-infinity', '-infinity'],
    ]);
    expect(await readValues(path)).toContainEqual({ id: 1, day: 'infinity', moment: 'infinity' });
    expect(await refresh({ rebuilds: true })).toMatchObject({ upserted: 0 });
  });

  it('keeps an empty partition value where Hudi can, and fails on what its table would change', async () => {
    const t = newPath();
    await write(t, `{"id": 1, "p": "", "big": ${NANOS}}`);
    const design = { key: ['id'], partitionBy: ['p'] };
    const old = await derive({ t }, 'SELECT id, p FROM t', { ...design, version: 6 });
    await old.refresh();
    expect(await old.rows()).toEqual([[1, '']]);
    const { refresh } = await derive({ t }, 'SELECT id, p FROM t', design);
    await expect(refresh()).rejects.toThrow('Hudi would read the partition "" as null');
    const halves = await derive({ t }, 'SELECT id, id / 2 AS n FROM t', { key: ['id'] });
    await expect(halves.refresh({ sql: 'SELECT id, big AS n FROM t' })).rejects.toThrow('would round');
    expect((await openTable(halves.path)).timeline.completedWrites).toEqual([]);
  });
});
