import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import fc from 'fast-check';
import { afterEach, expect, it, vi } from 'vitest';
import { inLongForm, IS_LONG, sampleOf, SEED } from '../../../testing/proof/form.ts';
import { typeAndValues, UNNAMED_TYPES } from '../../../testing/random-types.ts';
import { decodeValues, shrinkLimits, watchRewrites } from '../../../testing/rewrite-paths.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';
import { caseOf, copyOfTable, scratchFolder, TABLES } from '../../../testing/tables.ts';

// Moving pages and decoding values give the same files, as DuckDB reads them.

const ALONE = { lock: { provider: 'none' }, timezone: 'UTC' };
const duckdb = await (await DuckDBInstance.create(':memory:', { threads: '1' })).connect();

afterEach(() => void vi.restoreAllMocks());

/** Runs a service, and describes the files that it writes. */
async function resultOf(path, service, choosePath) {
  choosePath();
  const watch = watchRewrites();
  await service(path);
  const [moves, written] = [watch.moves(), watch.files()];
  vi.restoreAllMocks();
  const files = [];
  for (const { partition, fileName, footer, columns, inserts, updates, rows } of written) {
    const copy = join(scratchFolder(), 'file.parquet');
    cpSync(join(path, partition, fileName), copy);
    const query = `SELECT t::VARCHAR FROM (SELECT * REPLACE (_hoodie_file_name = '${fileName}' AS _hoodie_file_name) FROM '${copy}') t`;
    const ranges = columns
      .filter(({ name }) => name !== '_hoodie_file_name')
      // DuckDB gives either zero as the bound of a column that has both.
      .map(({ name, valueCount, nullCount, min, max }) => [
        name,
        valueCount,
        nullCount,
        min === 0 ? 0 : min,
        max === 0 ? 0 : max,
      ]);
    const values = (await duckdb.runAndReadAll(query)).getRows().flat();
    files.push({ partition, footer, ranges, inserts, updates, rows, values });
  }
  return { moves, files };
}

/** Returns the calls that moved pages. The table at `path` gets their result. */
async function expectSameOnBothPaths(path, service, { isOrdered = false, limits } = {}) {
  const twin = join(scratchFolder(), 'twin');
  cpSync(path, twin, { recursive: true, preserveTimestamps: true });
  const decoded = await resultOf(twin, service, decodeValues);
  const moved = await resultOf(path, service, () => limits && shrinkLimits(limits));
  const comparable = ({ files }) =>
    files
      .map((file) => ({ ...file, values: isOrdered ? file.values : file.values.toSorted() }))
      .sort((a, b) => `${a.partition} ${a.values[0]}`.localeCompare(`${b.partition} ${b.values[0]}`));
  expect(decoded.moves).toEqual([]);
  expect(comparable(moved)).toEqual(comparable(decoded));
  return moved.moves;
}

const PRICE = { type: 'fixed', name: 'price', size: 6, logicalType: 'decimal', precision: 12, scale: 2 };
const prices = fc.integer({ min: -(10 ** 12) + 1, max: 10 ** 12 - 1 }).map((cents) => {
  const bytes = Buffer.alloc(6);
  bytes.writeIntBE(cents, 0, 6);
  return bytes;
});

/** Writes to a run of keys, or to keys all over the table. An ordering value can be too old to win. */
const writes = fc.record({
  first: fc.nat(400),
  count: fc.integer({ min: 1, max: 150 }),
  step: fc.constantFrom(1, 1, 7),
  ts: fc.bigInt(0n, 4n),
  isDelete: fc.constantFrom(false, false, false, true),
});
const histories = fc.record({
  columns: fc.array(typeAndValues(2, { next: 0 }, UNNAMED_TYPES), { minLength: 4, maxLength: 6 }),
  rounds: fc.array(fc.array(writes, { minLength: 1, maxLength: 3 }), { minLength: 2, maxLength: 3 }),
  limits: fc.record({ maxRows: fc.constantFrom(24, 90, 10_000), spanBytes: fc.constantFrom(3000, 2 ** 26) }),
  version: fc.constantFrom(6, 9),
});

it.each(fc.sample(histories, { seed: SEED, numRuns: IS_LONG ? 100 : 3 }).map((history, i) => [i, history]))(
  'writes the same files on both paths, for random schema and history %i',
  async (seed, { columns, rounds, limits, version }) => {
    const all = [...columns, [['null', PRICE], fc.option(prices)]];
    const fields = all.map(([type], i) => ({ name: `f${i}`, type }));
    const table = new SyntheticTable({ version, fields: [...ID_AND_TS, ...fields] });
    let clock = 0;
    table.tick = () => new Date((clock = Math.max(clock + 1, Date.now()))).toISOString().replace(/\D/g, '');
    const values = fc.tuple(...all.map(([, arbitrary]) => arbitrary));
    let draws = seed * 1000;
    const write = ({ first, count, step, ts, isDelete }, place) => {
      const ids = Array.from({ length: count }, (_, i) => `k${1000 + ((first + i * step) % 450)}`);
      const rows = fc.sample(values, { seed: draws++, numRuns: count, unbiased: seed % 2 === 0 });
      const begun = table.begin(undefined, place);
      if (isDelete) return begun.deletes(ids).commit();
      const valuesOf = (row) => Object.fromEntries(row.map((value, at) => [`f${at}`, value]));
      return begun.rows(rows.map((row, i) => ({ id: ids[i], ts, ...valuesOf(row) }))).commit();
    };
    const latest = {};
    const compact = async (path) => {
      latest.baseInstant = (await compactTable(path, ALONE)).receipts[0].instant;
    };

    write({ first: 0, count: 300, step: 1, ts: 2n });
    for (const round of rounds) {
      for (const each of round) write(each, { ...latest });
      expect(await expectSameOnBothPaths(table.path, compact, { limits })).toHaveLength(1);
      // A column that the writers add is null in the rows from before.
      table.fields.push({
        name: `added${table.fields.length}`,
        type: ['null', { type: 'array', items: 'int' }],
        default: null,
      });
    }
    write(rounds[0][0], { ...latest });
    const sort = (path) => clusterTable(path, { ...ALONE, sortBy: ['ts', 'id'] });
    expect(await expectSameOnBothPaths(table.path, sort, { limits, isOrdered: true })).not.toEqual([]);
  },
);

// A pending write keeps a table of version 6 from being compacted.
const SERVED = TABLES.filter((name) => !caseOf(name).refused && name !== 'v6_mor_failed_write');

it.each(
  sampleOf(
    SERVED.filter((name) => name.includes('_mor_')),
    4,
    'paths',
  ),
)('compacts %s alike on both paths', (name) =>
  expectSameOnBothPaths(copyOfTable(name), (path) => compactTable(path, ALONE)),
);

it.each(['v6_cow_small_files', ...inLongForm('v9_cow_small_files'), 'v9_mor_backlog'])(
  'moves the pages that Hudi wrote in %s, as an unsorted clustering of their values would',
  async (name) => {
    expect(await expectSameOnBothPaths(copyOfTable(name), (path) => clusterTable(path, ALONE))).not.toEqual(
      [],
    );
  },
);
