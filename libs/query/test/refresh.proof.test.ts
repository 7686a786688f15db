import { parseColumnType } from '@laketender/table-format/record/column-types';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { ask } from '../../../testing/queries.ts';
import {
  cleanTable,
  clusterTable,
  compactTable,
  createSavepoint,
  deleteSavepoint,
  restoreTable,
} from '../../../testing/services.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { newPath, NO_LOCK, write } from '../../../testing/writing.ts';
import { derive } from './deriving.ts';

const ROWS = Array.from({ length: 30 }, (_, id) => ({
  id,
  part: `p${id % 3}`,
  kind: id % 2,
  n: id,
  x: id / 2 + 0.25,
}));
const TOTALS = 'SELECT kind, count(*) AS rows, min(n) AS least, sum(x) AS total FROM t GROUP BY kind';
const sorted = (rows) => rows.map((row) => JSON.stringify(row)).sort();

async function built(sql, options, design = {}) {
  const t = newPath();
  await write(t, ROWS, { partitionBy: ['part'], ...design });
  const derived = await derive({ t }, sql, options);
  await derived.refresh();
  /** Refreshes it, and holds it to its SQL. */
  const follows = async (expected, more) => {
    const receipt = await derived.refresh(more);
    expect(receipt).toMatchObject(expected);
    expect(sorted(await derived.rows())).toEqual(sorted((await ask(sql, { t: { location: t } })).rows));
    return receipt;
  };
  return { ...derived, t, follows };
}

describe('a refresh', () => {
  it.each(sampleOf([9, 6], 1, 'a refresh'))(
    'reads only what has changed, and nothing after services, on version %i',
    async (tableVersion) => {
      const { t, follows, ask } = await built(TOTALS, {}, { tableVersion });
      // One group's base file, and its log.
      const files = 2;
      await write(t, [{ ...ROWS[0], n: 50 }]);
      await follows({ mode: 'incremental', upserted: 1, deleted: 0, read: { files } });

      await compactTable(t, NO_LOCK);
      await clusterTable(t, { ...NO_LOCK, sortBy: ['n'] });
      expect((await ask(TOTALS)).verdicts).toMatchObject([{ outcome: 'used' }]);
      const { sources } = await follows({ mode: 'none', instant: null });
      await cleanTable(t, { ...NO_LOCK, keepVersions: 1, keepFrom: sources[0].keepFrom });
      await write(t, [{ ...ROWS[1], kind: 7 }]);
      await follows({ mode: 'incremental', upserted: 2, read: { files } });
    },
  );

  it('reads a group again only once its kept extremes are gone, or its sum of floats is in doubt', async () => {
    const { t, follows } = await built(TOTALS, { key: ['kind'] });
    await write(t, ROWS.slice(0, 14), { operation: 'delete' });
    await follows({ reason: '14 versions of rows came or went.' });
    await write(t, [ROWS[14]], { operation: 'delete' });
    await follows({ reason: expect.stringContaining('1 group was read again') });
    await write(t, [{ ...ROWS[29], x: 2.5e30 }]);
    await follows({ mode: 'incremental' });
    await write(t, [ROWS[29]]);
    await follows({ reason: expect.stringContaining('1 group was read again') });
  });

  it('builds anew after a restore, a clean that took its past, a wider column or a foreign write', async () => {
    const { t, path, follows, ask } = await built('SELECT id, n FROM t WHERE kind = 0', { key: ['id'] });
    const { instant: savepoint } = await write(t, [{ ...ROWS[0], n: 1 }]);
    await createSavepoint(t, { ...NO_LOCK, instant: savepoint });
    await write(t, [{ ...ROWS[0], n: 2 }]);
    await follows({ mode: 'incremental' });
    await restoreTable(t, { ...NO_LOCK, savepoint });
    await follows({ mode: 'full', reason: expect.stringContaining('restore'), upserted: 1 });

    await deleteSavepoint(t, { ...NO_LOCK, instant: savepoint });
    await write(t, [{ ...ROWS[0], n: 3 }]);
    await compactTable(t, NO_LOCK);
    await cleanTable(t, { ...NO_LOCK, keepVersions: 1 });
    await follows({ mode: 'full', reason: expect.stringContaining('cleaned away') });
    await write(t, [{ ...ROWS[0], n: 0.5 }]);
    await follows({ mode: 'full', reason: 'A source has other columns.' });
    await write(path, [{ id: 99, n: 1 }]);
    await follows({ mode: 'full', reason: 'Something else has written to its table.', deleted: 1 });
    expect((await ask('SELECT n FROM t')).verdicts).toMatchObject([{ outcome: 'stale' }]);
  });

  it.each(sampleOf([[[]], [['part']]], 1, 'repeated keys'))(
    'refuses two rows with one key until they are corrected, partitioned by %j',
    async (partitionBy) => {
      const { t, follows, refresh } = await built('SELECT n, id, part FROM t', { key: ['n'], partitionBy });
      await write(t, [{ ...ROWS[1], n: 2 }]);
      await expect(refresh()).rejects.toThrow('Several rows of the result have the key "2"');
      await write(t, [{ ...ROWS[2], n: 1 }]);
      await follows({ mode: 'incremental', upserted: 2 });
    },
  );

  it('takes out the very row that won a tie, and moves a row between partitions', async () => {
    const winners = '(FROM t QUALIFY row_number() OVER (PARTITION BY kind ORDER BY part) = 1)';
    const { t, refresh, rows } = await built(`SELECT kind, sum(n) AS n FROM ${winners} GROUP BY kind`, {
      key: ['kind'],
      partitionBy: ['n'],
    });
    await write(t, [ROWS[0], ROWS[3]], { operation: 'delete' });
    await refresh();
    expect(sorted(await rows())).toEqual(['[0,6]', '[1,9]']);
  });

  it('ends at the point that it is given', async () => {
    const { t, refresh, rows, sources } = await built('SELECT sum(n) AS n FROM t', {});
    const { instant: time } = await write(t, [{ ...ROWS[0], n: 1000 }]);
    await write(t, [{ ...ROWS[0], n: 2000 }]);
    await refresh({ sources: [{ ...sources[0], until: { time, by: 'request' } }] });
    expect(await rows()).toEqual([[1435]]);
  });

  it.each(['v6_mor_evolved_nested', ...inLongForm('v8_mor_replaced', 'v9_mor_backlog')])(
    'copies %s, which Hudi wrote, write by write',
    async (name) => {
      const t = copyOfTable(name);
      const sql = 'SELECT *, _hoodie_partition_path || _hoodie_record_key AS place FROM t';
      const { refresh, rows, sources, columns } = await derive({ t }, sql, { key: ['place'] });
      const modes = [];
      for (const { time } of (await openTable(t)).timeline.completedWrites)
        modes.push((await refresh({ sources: [{ ...sources[0], until: { time, by: 'request' } }] })).mode);
      expect(modes).toContain('incremental');
      expect(sorted(await rows())).toEqual(
        sorted((await ask(`SELECT ${columns} FROM (${sql})`, { t: { location: t } })).rows),
      );
    },
  );
});

it('says of any SQL whether it is incremental, and keeps it right either way', async () => {
  const t = newPath();
  await write(
    t,
    ROWS.map((row) => ({ ...row, tags: [row.n, 1], place: { zone: row.kind } })),
  );
  const all = [
    [
      "SELECT id || tag AS id FROM (SELECT id::TEXT || '-' AS id, tags FROM t WHERE n > 1), unnest(tags) u(tag)",
      null,
    ],
    [
      'SELECT place.zone AS id, sum(list_sum(list_transform(tags, lambda e: e + n))) AS n FROM t GROUP BY 1',
      null,
    ],
    ["SELECT id, label FROM t NATURAL JOIN (VALUES (0, 'even'), (1, 'odd')) v(kind, label)", null],
    ['WITH t(id, m) AS (SELECT id, n FROM t) SELECT id, m + 1 AS up, up * 2 AS more FROM t', null],
    [
      'SELECT id, NULL AS nothing, to_json(doc)::TEXT AS doc FROM (SELECT id, to_json(tags) AS doc FROM t)',
      null,
    ],
    ["SELECT 'all' AS id, count(DISTINCT n) AS n, string_agg(part, '' ORDER BY id) AS parts FROM t", null],
    ['SELECT kind AS id, avg(to_days(n::INT))::TEXT AS wait FROM t GROUP BY 1', null],
    ["FROM (SELECT kind AS id, part, n FROM t) PIVOT (sum(n) FOR part IN ('p0', 'p1'))", 'PIVOT'],
    [
      'SELECT a.id, b.most FROM t a, LATERAL (SELECT max(n) AS most FROM t WHERE kind = a.kind) b',
      'depends on another',
    ],
    ['SELECT a.id, b.id AS earlier FROM t a ASOF JOIN t b ON a.id > b.id', 'ASOF'],
    ['SELECT coalesce(kind, 9) AS id, count(*) AS n FROM t GROUP BY ROLLUP (kind)', 'ROLLUP'],
    ['SELECT id FROM t EXCEPT SELECT n * 2 FROM t', 'EXCEPT'],
    [
      'WITH RECURSIVE r(id) AS (SELECT min(n) FROM t UNION SELECT id + 1 FROM r WHERE id < 9) FROM r',
      'recursive',
    ],
    ['FROM (SELECT kind AS id, sum(x) AS x FROM t GROUP BY 1) WHERE x > 0', 'of floats'],
  ];
  const cases = sampleOf(all, 6, 'SQL to design');
  const steps = [];
  for (const [sql] of cases) steps.push(await derive({ t }, sql, { key: ['id'] }));
  expect(steps.map(({ whyFull }) => whyFull)).toEqual(
    cases.map(([, why]) => why && expect.stringMatching(why)),
  );
  const chosen = sampleOf([...cases.keys()], 2, 'kinds of SQL');
  for (const i of chosen) await steps[i].refresh();
  await write(t, [{ ...ROWS[0], n: 77, kind: 1, tags: [5], place: { zone: 4 } }]);
  for (const i of chosen) {
    const [sql, why] = cases[i];
    expect((await steps[i].refresh()).mode, sql).toBe(why ? 'full' : 'incremental');
    expect(sorted(await steps[i].rows()), sql).toEqual(sorted((await ask(sql, { t: { location: t } })).rows));
  }
});

const MERGES = [
  ['ordered', { ordering: 'n' }],
  ['partially updated', { ordering: 'n', partialUpdates: true, tableVersion: 6 }],
];

it.each(sampleOf(MERGES, 1, 'merges'))(
  'takes the changes of a large %s file group from the keys in its new logs',
  async (_, design) => {
    const t = newPath();
    const row = (id, n, rest = {}) => ({
      id: `é${id}`,
      n,
      kind: id % 2,
      ts: '2024-01-01T00:00:00Z',
      price: '1.50',
      ...rest,
    });
    const columns = [
      { name: 'ts', type: parseColumnType('timestamp') },
      { name: 'price', type: parseColumnType('decimal(5,2)') },
    ];
    await write(
      t,
      Array.from({ length: 6000 }, (_, id) => row(id, 5)),
      { ...design, columns },
    );
    await write(t, [row(1, 6, { kind: 5 }), row(2, 6, { kind: 6 }), row(3, 6, { kind: 7 })]);
    const sql = 'SELECT kind, count(*) AS rows, sum(price) AS total, max(ts) AS latest FROM t GROUP BY kind';
    const { refresh, rows } = await derive({ t }, sql, { key: ['kind'] });
    const { sources } = await refresh();
    // One loses to its base row, and one to an earlier log.
    await write(t, [
      row(0, 1, { kind: 9 }),
      row(1, 5, { kind: 9 }),
      row(2, 7, { kind: 8, price: null }),
      row(4, 7, { price: '2.25' }),
    ]);
    await write(t, [row(3, 9), row(5, 9)], { operation: 'delete' });
    expect(await refresh()).toMatchObject({ reason: '6 versions of rows came or went.' });
    const source = { t: { location: t } };
    expect(sorted(await rows())).toEqual(sorted((await ask(sql, source)).rows));
    const feed = await ask(
      `SELECT op, before.id, before.kind, after.kind FROM changes('t', '${sources[0].instant}') WHERE before.n <> after.n OR op = 'd' ORDER BY 2`,
      source,
    );
    expect(feed.rows).toEqual([
      ['u', 'é2', 6, 8],
      ['d', 'é3', 7, null],
      ['u', 'é4', 0, 0],
      ['d', 'é5', 1, null],
    ]);
  },
);
