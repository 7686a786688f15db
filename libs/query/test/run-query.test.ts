import { createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { inLongForm, sampleOf } from '../../../testing/proof/form.ts';
import { ask } from '../../../testing/queries.ts';
import { readRows } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, scratchFolder } from '../../../testing/tables.ts';
import { NO_LOCK } from '../../../testing/writing.ts';

const on = (name) => ({ t: { location: copyOfTable(name) } });

it.each([
  ...inLongForm('v6_mor_backlog'),
  'v9_mor_backlog',
  'v9_mor_dropped_partition_columns',
  'v9_cow_no_meta_fields',
])('gives the rows of %s as `read` does', async (name) => {
  const sources = on(name);
  const { columns, rows } = await ask('SELECT * FROM t', sources);
  const found = rows.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
  // A float is given as the double that it is, and a huge long as a string.
  const plain = (row) =>
    JSON.stringify(row, (key, value) => {
      if (['_hoodie_file_name', '_hoodie_commit_seqno'].includes(key)) return undefined;
      if (typeof value === 'number' && !Number.isInteger(value)) return Math.fround(value);
      return /^-?\d{16,}n?$/.test(value) ? String(value).replace('n', '') : value;
    });

  expect(found.map(plain).sort()).toEqual((await readRows(sources.t.location)).map(plain).sort());
});

it.each(
  sampleOf(['v6_mor_backlog', 'v8_mor_evolved', 'v9_mor_backlog', 'v9_mor_no_meta_fields'], 1, 'limits'),
)('gives merged rows of %s for a limit, from the start of a base file', async (name) => {
  const sources = on(name);
  const all = (await ask('FROM t', sources)).rows;

  for (const limit of [1, 2, 3, all.length]) {
    const { rows } = await ask(`FROM t LIMIT ${limit}`, sources);
    expect(new Set(rows.map((row) => JSON.stringify(row))).size).toBe(limit);
    for (const row of rows) expect(all).toContainEqual(row);
  }
});

it('takes a sample', async () => {
  const sources = on('v9_mor_backlog');
  for (const sql of ['FROM t USING SAMPLE 3 ROWS', 'FROM t TABLESAMPLE reservoir(3 ROWS)'])
    expect((await ask(sql, sources)).rows).toHaveLength(3);
});

it('goes on past the first rows of a base file if they are deleted, and merges those that are updated', async () => {
  const table = new SyntheticTable();
  const ids = Array.from({ length: 40 }, (_, n) => `k${n}`);
  table.upsert(ids.map((id) => ({ id, ts: 1n })));
  await compactTable(table.path, NO_LOCK);
  const sources = { t: { location: table.path } };
  const stored = (await ask('SELECT id FROM t', sources)).rows.flat();
  table.catchUp().upsert(ids.map((id) => ({ id, ts: 2n })));
  expect((await ask('SELECT ts FROM t LIMIT 2', sources)).rows).toEqual([[2], [2]]);

  table.begin().deletes(stored.slice(1, 39)).commit();

  expect((await ask('SELECT id FROM t LIMIT 2', sources)).rows.flat().sort()).toEqual(
    [stored[0], stored[39]].sort(),
  );
});

it('joins tables, whatever their names', async () => {
  const [a, b] = [new SyntheticTable(), new SyntheticTable({ version: 6 })];
  a.upsert([
    { id: 'x', ts: 1n },
    { id: 'y', ts: 2n },
  ]);
  b.upsert([{ id: 'y', ts: 2n ** 60n }]);
  const sources = { a: { location: a.path }, 'b"; --': { location: b.path } };

  const { rows } = await ask(
    `SELECT id, a.ts, o.ts FROM a LEFT JOIN "b""; --" o USING (id) ORDER BY id`,
    sources,
  );

  expect(rows).toEqual([
    ['x', 1, null],
    ['y', 2, '1152921504606846976'],
  ]);
});

it('reads one table by two spellings, and refuses two tables whose names differ by case', async () => {
  const [a, b] = [new SyntheticTable(), new SyntheticTable()];
  a.upsert([{ id: 'x', ts: 1n }]);
  const [t, sql] = [{ location: a.path }, 'SELECT count(*) FROM t a, "T" b'];

  expect((await ask(sql, { t, T: { ...t } })).rows).toEqual([[1]]);
  await expect(ask(sql, { t, T: { location: b.path } })).rejects.toThrow('differ only by case');
});

it('reads a table without commits, and says when rows are left out', async () => {
  const table = new SyntheticTable();
  const sources = { t: { location: table.path } };
  expect((await ask('SELECT count(*) FROM t', sources)).rows).toEqual([[0]]);
  table.upsert(['a', 'b', 'c'].map((id) => ({ id, ts: 1n })));

  expect(await ask('FROM t', sources, { maxRows: 2 })).toMatchObject({
    truncated: true,
    rows: { length: 2 },
  });
  expect(await ask('FROM t', sources, { maxRows: 3 })).toMatchObject({
    truncated: false,
    rows: { length: 3 },
  });
  expect(await ask('FROM t', sources, { maxBytes: 10 })).toMatchObject({ truncated: true, rows: [] });
});

it('raises an error that comes late in a long result', async () => {
  const sql = `SELECT CASE WHEN range = 90000 THEN error('late') END FROM range(100000)`;

  await expect(ask(sql, {}, { maxRows: 100_000 })).rejects.toThrow('late');
});

describe('pruning', () => {
  /** No condition of this form is used to rule anything out. */
  const opaque = (filter) => `coalesce(${filter}, false)`;

  it.each(sampleOf(['v6_mor_backlog', 'v9_mor_backlog'], 1, 'pruning'))(
    'changes no answer on %s, with its logs and clustered',
    async (name) => {
      const sources = on(name);
      const { columns, types, rows } = await ask('FROM t ORDER BY id', sources);
      const filters = columns.flatMap((column, i) => {
        const value = rows
          .map((row) => row[i])
          .filter((each) => each !== null)
          .at(17);
        if (/STRUCT|MAP|\[\]|BLOB|FLOAT|DOUBLE/.test(types[i]) || column.startsWith('_hoodie_commit'))
          return [];
        const literal = `'${String(value).replaceAll("'", "''")}'`;
        return [`"${column}" = ${literal}`, `${literal} ${i % 2 ? '<' : '>='} "${column}"`];
      });
      const compare = async (some) => {
        for (const filter of some) {
          const [pruned, whole] = await Promise.all(
            [filter, opaque(filter)].map((each) =>
              ask(`SELECT id FROM t WHERE ${each} ORDER BY id`, sources),
            ),
          );
          expect(pruned.rows, filter).toEqual(whole.rows);
        }
      };
      await compare(filters.filter((filter) => /region|"id"/.test(filter)));
      await compactTable(sources.t.location, NO_LOCK);
      await clusterTable(sources.t.location, { ...NO_LOCK, sortBy: ['id'], quietMinutes: 0 });
      await compare(
        sampleOf(
          filters.filter((filter) => !filter.includes('file_name')),
          3,
          'filters',
        ),
      );
      expect(filters.length).toBeGreaterThan(14);
    },
  );

  it.each([
    ...inLongForm(['v9_cow_small_files', 'SELECT region FROM t', 'region']),
    ['v9_cow_small_files', 'SELECT max(ts) FROM t', 'ts'],
    ...inLongForm(['v6_cow_small_files', 'SELECT max(id) FROM t', 'id']),
    ['v9_mor_record_index', 'SELECT max(id) FROM t', 'id'],
    ['v9_mor_backlog', 'SELECT region FROM t', 'region'],
  ])('skips files of %s for the value of `%s`', async (name, query, column) => {
    const sources = on(name);
    const [[value]] = (await ask(query, sources)).rows;
    const filter = `${column} = '${value}'`;

    const [pruned, whole] = await Promise.all(
      [filter, opaque(filter)].map((each) => ask(`SELECT id FROM t WHERE ${each} ORDER BY id`, sources)),
    );

    expect(pruned.rows).toEqual(whole.rows);
    expect(pruned.rows).not.toEqual([]);
    expect(whole.files.skipped).toBe(0);
    expect(pruned.files.skipped).toBeGreaterThan(0);
    expect(pruned.files.read + pruned.files.skipped).toBe(whole.files.read);
  });

  it("skips by Hudi's bloom filter a key that is within a file's range", async () => {
    const sources = on('v6_cow_small_files');
    const [[least]] = (await ask('SELECT min(id) FROM t', sources)).rows;

    expect(
      (await ask(`FROM t WHERE id > '${least}' AND id < '${least}b'`, sources)).files.read,
    ).toBeGreaterThan(0);
    expect((await ask(`FROM t WHERE id = '${least}a'`, sources)).files.read).toBe(0);
  });

  const SEEMINGLY_PRUNABLE = [
    `SELECT count(*) FROM t a, t b WHERE a.ts = 1`,
    `SELECT count(*) FROM t a LEFT JOIN t b ON a.ts < b.ts WHERE b.ts = 2`,
    `SELECT count(*) FROM t a ANTI JOIN t b ON a.ts < b.ts WHERE ts = 1`,
    `SELECT count(*) FROM t a ASOF JOIN t b ON a.ts >= b.ts WHERE b.ts = 1 AND a.ts = 3`,
    `SELECT count(*) FROM t WHERE ts = 1 AND EXISTS (FROM t WHERE ts = 3)`,
    `SELECT count(*) FROM t WHERE ts = 1 OR id = 'k3'`,
    `WITH t AS (SELECT ts + 1 AS ts FROM t) SELECT count(*) FROM t WHERE ts = 2`,
    `SELECT count(*) FROM t AS x(a, b, c, d, e, ts, id) WHERE id = 1`,
    `SELECT count(*) FROM t WHERE length(to_json(t)) > 100`,
    `SELECT count(DISTINCT id.upper()) FROM t`,
    `SELECT count(*) FROM (FROM t LIMIT 2) WHERE ts > 0`,
    `FROM unnest((SELECT [count(*)] FROM t)) LIMIT 1`,
    `SELECT count(*) FROM (SELECT '01' AS ts) JOIN t USING (ts) WHERE ts < '1'`,
  ];

  it('skips no rows or columns that a query only seems not to need', async () => {
    const table = new SyntheticTable();
    for (const ts of [1n, 2n, 3n])
      table
        .begin(undefined, { fileId: `g${ts}-0` })
        .rows([{ id: `k${ts}`, ts }])
        .commit();
    await compactTable(table.path, NO_LOCK);
    const sources = { source: { location: table.path }, t: { location: table.path } };

    for (const sql of sampleOf(SEEMINGLY_PRUNABLE, 6, 'seemingly prunable')) {
      const whole = await ask(`WITH t AS MATERIALIZED (FROM source) FROM (${sql})`, {
        source: sources.source,
      });
      expect((await ask(sql, sources)).rows, sql).toEqual(whole.rows);
    }
  });
});

describe('a guard', () => {
  const hashKey = 'ab'.repeat(32);
  const fields = [
    { name: 'id', type: 'string' },
    { name: 'ts', type: 'long' },
    { name: 'card', type: ['null', 'string'] },
  ];
  const cards = () => {
    const table = new SyntheticTable({ fields });
    table.upsert([
      { id: 'a', ts: 1n, card: '4111222233334444' },
      { id: 'b', ts: 1n, card: 'é1234' },
      { id: 'c', ts: 1n, card: null },
    ]);
    return table;
  };
  const hmac = (text) => createHmac('sha256', Buffer.from(hashKey, 'hex')).update(text).digest('hex');

  it.each([
    ['redact', [null, null, null]],
    ['hash', [hmac('4111222233334444'), hmac('é1234'), null]],
    ['partial', ['****4444', '****', null]],
    [{ partial: { first: 1, last: 1 } }, ['4****4', 'é****4', null]],
    [{ sql: `length(card) + ts -- a comment` }, [17, 6, null]],
  ])('masks by %j', async (mask, expected) => {
    const t = { location: cards().path, guard: { masks: { CARD: mask }, hashKey } };

    expect((await ask('SELECT card FROM t ORDER BY id', { t })).rows.flat()).toEqual(expected);
  });

  it('masks a key in its meta column, and both images of a change', async () => {
    const table = cards();
    table.upsert([{ id: 'a', ts: 2n, card: '5555666677778888' }]);
    const t = {
      location: table.path,
      guard: { masks: { card: 'partial', id: { sql: 'upper(id)' } }, hashKey },
    };

    expect((await ask(`SELECT DISTINCT _hoodie_record_key FROM t`, { t })).rows).toEqual([[null]]);
    expect(
      (await ask(`SELECT before, after, _hoodie_partition_path FROM changes('t', '0') WHERE op = 'u'`, { t }))
        .rows,
    ).toEqual([[{ id: 'A', ts: 1, card: '****4444' }, { id: 'A', ts: 2, card: '****8888' }, 'p']]);
  });

  it.each([
    `true) OR (true`,
    `1, 2`,
    `card FROM t`,
    `(SELECT 1)`,
    `current_setting('threads')`,
    `true; SELECT 1`,
    `*`,
    `true WHERE false`,
  ])('refuses the expression `%s`', async (filter) => {
    const t = {
      location: cards().path,
      guard: { masks: {}, view: { columns: null, filter, masks: {} }, hashKey },
    };

    await expect(ask('FROM t', { t })).rejects.toThrow(
      /does not parse|not one expression|not allowed|one SELECT/,
    );
  });
});

it('cannot read a file even where the check of the syntax would let it', async () => {
  const file = join(scratchFolder(), 'secret.csv');
  writeFileSync(file, 'a\nsecret\n');

  // The inner clause makes the name one that no table need have.
  const sql = `FROM "${file}", (WITH "${file}" AS (SELECT 1) SELECT 2)`;

  await expect(ask(sql, {})).rejects.toThrow(/Permission Error|does not exist/);
});
