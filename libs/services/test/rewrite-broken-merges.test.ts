import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { text } from '@laketender/engine/duckdb/sql';
import * as rules from '@laketender/engine/merge/merge-rule';
import { Versions } from '@laketender/engine/merge/versions';
import * as merge from '@laketender/engine/merge/whole-rows';
import * as selecting from '@laketender/engine/rewrite/select-rows';
import { parseSchema } from '@laketender/table-format/avro/table-schema';
import * as schemas from '@laketender/table-format/file-system-view/resolve-schema';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { decodeValues, shrinkLimits, watchRewrites } from '../../../testing/rewrite-paths.ts';
import { readValues } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { builtOnce, copyOfTable, filesOf } from '../../../testing/tables.ts';

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC' };
const NOTE = { name: 'note', type: ['null', 'string'], default: null };
const SERVICES = {
  compaction: (path) => compactTable(path, ALONE),
  clustering: (path) => clusterTable(path, { ...ALONE, sortBy: ['id'] }),
};
const row = (id, ts) => ({ id, ts: BigInt(ts), note: 'text' });

afterEach(() => void vi.restoreAllMocks());

/** Its base file has a to f. Its log updates a, has a late version of b, deletes c, and inserts g. */
async function backlog(write = () => {}) {
  const table = new SyntheticTable({ fields: [...ID_AND_TS, NOTE] });
  table.upsert([...'abcdef'].map((id) => row(id, 5)));
  await compactTable(table.path, ALONE);
  table.catchUp();
  table
    .begin()
    .rows([row('a', 6), row('b', 4), row('g', 1)])
    .deletes(['c'])
    .commit();
  await write(table);
  return table.path;
}

const plainBacklog = builtOnce(backlog);

/** Has the rewrite decode values, and changes the query for the merged rows. */
function changeRows(change) {
  decodeValues();
  const { wholeRows } = merge;
  vi.spyOn(merge, 'wholeRows').mockImplementation(async (...args) => change(`(${await wholeRows(...args)})`));
}

/** Changes the numbers of the rows whose pages are moved. Those of the plain backlog are of b, d, e, f, a and g. */
function changeSelection(change) {
  const { selectRows } = selecting;
  vi.spyOn(selecting, 'selectRows').mockImplementation(async (...args) =>
    (await selectRows(...args)).map((slice, i) => ({
      ...slice,
      selection: Int32Array.from(change([...slice.selection], i)),
    })),
  );
}

async function rewriteBaseFile({ path }, columns, options = '') {
  const file = join(
    path,
    'p',
    readdirSync(join(path, 'p')).find((name) => name.endsWith('.parquet')),
  );
  const db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
  await db.run(
    'rewrite',
    `COPY (SELECT ${columns} FROM ${text(file)}) TO ${text(`${file}.new`)} (FORMAT parquet ${options})`,
  );
  await db.close();
  renameSync(`${file}.new`, file);
}

const BREAKS = {
  'lets the older version win': [
    () => vi.spyOn(rules, 'isNewer').mockImplementation((a, b) => rules.greater(b.ordering, a.ordering)),
    '2 keys kept a version that loses',
  ],
  'lets a late version win': [
    () => vi.spyOn(rules, 'isNewer').mockReturnValue('false'),
    '1 key kept a version that loses',
  ],
  'ignores deletes': [
    () => {
      const { tombstones } = Versions.prototype;
      vi.spyOn(Versions.prototype, 'tombstones').mockImplementation(function (...args) {
        return `(${tombstones.apply(this, args)} LIMIT 0)`;
      });
    },
    '1 key outlived a delete that wins',
  ],
  'loses a row that no log names': [
    () => changeRows((rows) => `FROM ${rows} WHERE c2 <> 'e'`),
    'rows that no log names were lost, added or changed',
  ],
  'loses an insert': [
    () => changeRows((rows) => `FROM ${rows} WHERE c2 <> 'g'`),
    '1 key went without a delete that wins',
  ],
  'doubles an update': [
    () => changeRows((rows) => `FROM ${rows} UNION ALL FROM ${rows} WHERE c2 = 'a'`),
    '1 key came out doubled',
  ],
  'selects no row of a key that no log names': [
    () => changeSelection((rows) => rows.toSpliced(2, 1)),
    'rows that no log names were lost, added or changed',
  ],
  'selects the deleted row in place of its neighbour': [
    () => changeSelection((rows) => rows.with(1, rows[1] - 1)),
    'rows that no log names were lost, added or changed; 1 key outlived a delete that wins',
  ],
  'selects no insert': [
    () => changeSelection((rows) => rows.slice(0, -1)),
    '1 key went without a delete that wins',
  ],
  'selects an update twice': [
    () => changeSelection((rows) => rows.toSpliced(4, 0, rows[4])),
    '1 key came out doubled',
  ],
  'empties a column': [
    () => changeRows((rows) => `SELECT * REPLACE (NULL::VARCHAR AS c7) FROM ${rows}`),
    '3 or more values in the column note',
  ],
  'leaves a column out': [
    () => {
      const { resolveSchema } = schemas;
      vi.spyOn(schemas, 'resolveSchema').mockImplementation(async (...args) => {
        const schema = JSON.parse((await resolveSchema(...args)).text);
        return parseSchema(JSON.stringify({ ...schema, fields: ID_AND_TS }), 'schema');
      });
    },
    'has the column note, which the new file lacks',
  ],
};

async function expectStopped(service, path, reason) {
  const files = Object.keys(filesOf(path));
  const failure = SERVICES[service](path);
  await expect(failure).rejects.toThrow(VerificationError);
  await expect(failure).rejects.toThrow(reason);
  expect(Object.keys(filesOf(path))).toEqual(files);
}

describe.each(Object.keys(SERVICES))('a %s', (service) => {
  it('commits a merge that is right', async () => {
    const path = await plainBacklog();
    expect((await SERVICES[service](path)).receipts).toHaveLength(1);
    const rows = await readValues(path, { readOptimized: true });
    expect(rows.map(({ id, ts }) => `${id}${ts}`).join(' ')).toBe('a6 b5 d5 e5 f5 g1');
  });

  // Both services verify a merge by the same code.
  const breaks = service === 'compaction' ? Object.keys(BREAKS) : sampleOf(Object.keys(BREAKS), 2, 'breaks');

  it.each(breaks)('commits nothing if the merge %s', async (name) => {
    const [sabotage, reason] = BREAKS[name];
    const path = await plainBacklog();
    sabotage();
    await expectStopped(service, path, reason);
  });

  it.each([
    ['the column extra', '*, 1 AS extra', ''],
    ['the type UINT_64 in the column ts', '* REPLACE (ts::UBIGINT AS ts)', ''],
    ['the footer mark acme.units', '*', ", KV_METADATA {'acme.units': 'cents'}"],
  ])('commits nothing if it would lose %s', async (reason, columns, options) => {
    await expectStopped(service, await backlog((table) => rewriteBaseFile(table, columns, options)), reason);
  });

  it('leaves out a column that the writers have dropped', async () => {
    const path = await backlog((table) => Object.assign(table, { fields: ID_AND_TS }).upsert([row('h', 1)]));
    await SERVICES[service](path);
    expect((await readValues(path, { readOptimized: true }))[0]).toEqual({ id: 'a', ts: 6 });
  });
});

it.each([
  ['decoded', () => changeRows((rows) => `FROM ${rows} WHERE slice <> 1 OR change = 0`)],
  ['moved', () => changeSelection((rows, slice) => (slice === 1 ? rows.slice(0, -1) : rows))],
])(
  'names the one file group whose merge is wrong, among those whose values are %s together',
  async (_, sabotage) => {
    const path = copyOfTable('v9_mor_backlog');
    sabotage();
    await expectStopped('compaction', path, /^The merge of \S+\.parquet does not agree/);
  },
);

it('commits nothing if a key is doubled by a row group that is copied', async () => {
  const table = new SyntheticTable({ fields: [...ID_AND_TS, NOTE] });
  shrinkLimits({ maxRows: 3 });
  table.upsert([...'abcdef'].map((id) => row(id, 5)));
  await compactTable(table.path, ALONE);
  table.catchUp().upsert([row('a', 6)]);
  changeSelection((rows) => [0, ...rows]);
  const watch = watchRewrites();
  await expectStopped('compaction', table.path, '1 key came out doubled');
  expect(watch.moves()[0].files[0].groups[0]).toMatchObject({ from: 0, isIntact: true });
});
