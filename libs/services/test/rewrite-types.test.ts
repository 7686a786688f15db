import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { BloomFilter } from '@laketender/table-format/bloom/bloom-filter';
import fc from 'fast-check';
import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { describe, expect, it } from 'vitest';
import { sampleOf } from '../../../testing/proof/form.ts';
import { typeAndValues } from '../../../testing/random-types.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { ID_AND_TS, SyntheticTable } from '../../../testing/synthetic-table.ts';

const NO_LOCK = { lock: { provider: 'none' } };
const logical = (type, logicalType, more = {}) => ({ type, logicalType, ...more });
const fixed = (name, size, more = {}) => ({ type: 'fixed', name, size, ...more });
const hex = (text) => Buffer.from(text, 'hex');

/** Compacts the table, and gives the bytes of its one new base file. */
async function compactedFile(table) {
  const { receipts } = await compactTable(table.path, NO_LOCK);
  return new Uint8Array(readFileSync(join(table.path, table.partition, receipts[0].fileGroups[0].baseFile)))
    .buffer;
}

it.each([
  [
    'long',
    'long',
    [-(2n ** 63n), 2n ** 63n - 1n, 2n ** 31n, -1n],
    ['-9223372036854775808n', '9223372036854775807n', 2 ** 31, -1],
  ],
  ['int', 'int', [-(2 ** 31), 2 ** 31 - 1], [-(2 ** 31), 2 ** 31 - 1]],
  ['double', 'double', [NaN, Infinity, -Infinity, -0, 5e-324], ['NaN', 'Infinity', '-Infinity', -0, 5e-324]],
  ['float', 'float', [0.1, NaN], [0.1, 'NaN']],
  ['string', 'string', ['', 'a\0b', '🚲', 'x'.repeat(3_000_000)], ['', 'a\0b', '🚲', 'x'.repeat(3_000_000)]],
  ['enum', { type: 'enum', name: 'E', symbols: ['on', 'off'] }, ['off', 'on'], ['off', 'on']],
  ['fixed', fixed('F', 3), [hex('00ff00')], ['AP8A']],
  [
    'decimal on bytes',
    logical('bytes', 'decimal', { precision: 20, scale: 2 }),
    [hex('ff'), hex('0080'), hex('00')],
    ['-0.01', '1.28', '0.00'],
  ],
  [
    'decimal without whole digits',
    fixed('D', 1, { logicalType: 'decimal', precision: 2, scale: 2 }),
    [hex('ce')],
    ['-0.50'],
  ],
  [
    'decimal in a roomy fixed',
    fixed('D', 12, { logicalType: 'decimal', precision: 5, scale: 1 }),
    [hex('ff'.repeat(12))],
    ['-0.1'],
  ],
  ['timestamp-millis', logical('long', 'timestamp-millis'), [-1n], ['1969-12-31T23:59:59.999000Z']],
  ['local-timestamp-micros', logical('long', 'local-timestamp-micros'), [1n], ['1970-01-01T00:00:00.000001']],
  ['local-timestamp-millis', logical('long', 'local-timestamp-millis'), [1n], ['1970-01-01T00:00:00.001000']],
  ['time-millis', logical('int', 'time-millis'), [61_001], ['00:01:01.001']],
  ['time-micros', logical('long', 'time-micros'), [1n], ['00:00:00.000001']],
  ['date', logical('int', 'date'), [-719_162], ['0001-01-01']],
])(
  'keeps the values of type %s: required, in a union with null last, and in a list in a map',
  async (_, type, written, shown) => {
    // Avro defines a named type once, and refers to it by name afterwards.
    const again = type.name ?? type;
    const fields = [
      { name: 'required', type },
      { name: 'optional', type: [again, 'null'] },
      { name: 'nested', type: { type: 'map', values: { type: 'array', items: ['null', again] } } },
    ];
    const rowsOf = (values, ts) =>
      values.map((value, i) => ({
        id: `k${i}`,
        ts,
        required: value,
        optional: value,
        nested: { k: [null, value], e: [] },
      }));
    const table = new SyntheticTable({ fields: [...ID_AND_TS, ...fields] });
    table.upsert(rowsOf(written, 1n));

    expect(await readValues(table.path)).toEqual(rowsOf(shown, 1));
    await compactTable(table.path, NO_LOCK);
    expect(await readValues(table.path, { readOptimized: true })).toEqual(rowsOf(shown, 1));
  },
);

const NESTED_TYPES = fc
  .sample(typeAndValues(3, { next: 0 }), { seed: 7, numRuns: 30 })
  .map((each, seed) => [seed, ...each]);

it.each(sampleOf(NESTED_TYPES, 5, 'nested types'))(
  'writes random nested schema %i so that another Parquet reader finds the same values',
  async (seed, type, values) => {
    const rows = fc
      .sample(values, { seed, numRuns: 1 + seed * 20 })
      .map((value, i) => ({ id: `k${1000 + i}`, ts: 1n, value }));
    const table = new SyntheticTable({ fields: [...ID_AND_TS, { name: 'value', type }] });
    table.upsert(rows);

    const found = await parquetReadObjects({
      file: await compactedFile(table),
      columns: ['id', 'ts', 'value'],
      compressors: { GZIP: (bytes) => new Uint8Array(gunzipSync(bytes)) },
    });

    const canonical = (list) =>
      JSON.stringify(
        list.toSorted((a, b) => a.id.localeCompare(b.id)),
        (_, value) => (typeof value === 'bigint' ? `${value}n` : (value ?? null)),
      );
    expect(canonical(found)).toBe(canonical(rows));
  },
);

it("indexes every key, and orders the key range as Java's strings do", async () => {
  const keys = ['\u{1F6B2}', '\uFFFD', 'clé', 'a', ...Array.from({ length: 500 }, (_, i) => `key-${i}`)];
  const table = new SyntheticTable();
  table.upsert(keys.map((id) => ({ id, ts: 1n })));

  const footer = Object.fromEntries(
    parquetMetadata(await compactedFile(table)).key_value_metadata.map(({ key, value }) => [key, value]),
  );

  expect(footer).toMatchObject({ hoodie_min_record_key: 'a', hoodie_max_record_key: '\uFFFD' });
  const filter = BloomFilter.parse(footer['org.apache.hudi.bloomfilter']);
  expect(keys.filter((key) => !filter.mightContain(key))).toEqual([]);
  expect(filter.mightContain('another')).toBe(false);
});

it("treats names of columns and partitions as text, even where they are the engine's own", async () => {
  const names = [
    'pos',
    'key',
    'c0',
    'C0',
    'change',
    'file_row_number',
    'file_index',
    'item',
    'base',
    'select',
  ];
  const nested = {
    type: 'record',
    name: 'N',
    fields: [{ name: 'item', type: logical('long', 'timestamp-millis') }],
  };
  const fields = [
    ...ID_AND_TS,
    ...names.map((name) => ({ name, type: 'string' })),
    { name: 'event', type: { type: 'array', items: nested } },
  ];
  const table = new SyntheticTable({ fields, partition: `it's [a] *"test"?=%41\\` });
  const texts = Object.fromEntries(names.map((name) => [name, `${name}'`]));
  table.upsert(['j', 'k'].map((id) => ({ id, ts: 1n, ...texts, event: [] })));
  await compactTable(table.path, NO_LOCK);
  table.catchUp().upsert([{ id: 'k', ts: 2n, ...texts, event: [{ item: 0n }] }]);
  await compactTable(table.path, NO_LOCK);
  await clusterTable(table.path, { ...NO_LOCK, sortBy: ['file_index'] });

  expect((await readValues(table.path)).toSorted((a, b) => a.ts - b.ts)).toEqual([
    { id: 'j', ts: 1, ...texts, event: [] },
    { id: 'k', ts: 2, ...texts, event: [{ item: '1970-01-01T00:00:00.000000Z' }] },
  ]);
});

describe('text formats', () => {
  function tableOf(notes) {
    const table = new SyntheticTable({ fields: [...ID_AND_TS, { name: 'note', type: ['null', 'string'] }] });
    table.upsert(notes.map((note, i) => ({ id: `k${i}`, ts: -1n, note })));
    return table.path;
  }

  it('tells null from empty text in CSV, and keeps formulas from running', async () => {
    const csv = await readText(tableOf([null, '', 'a,"b"', '=1+1', '-5']), { format: 'csv' });
    const tails = csv
      .trimEnd()
      .split('\n')
      .map((line) => line.split(',').slice(5).join(','));
    expect(tails.sort()).toEqual([
      'id,ts,note',
      'k0,-1,',
      'k1,-1,""',
      'k2,-1,"a,""b"""',
      "k3,-1,'=1+1",
      'k4,-1,-5',
    ]);
  });

  it('keeps control characters away from the terminal', async () => {
    const text = await readText(tableOf(['\x1b[2J\n']), { format: 'table' });
    expect(text).toContain('\\x1b[2J\\x0a\n(1 row)');
  });

  it('gives one JSON document', async () => {
    expect(JSON.parse(await readText(tableOf(['a', 'b']), { format: 'json' }))).toHaveLength(2);
  });
});

describe('a timestamp labelled as microseconds, in a table whose schema has milliseconds,', () => {
  const fieldsIn = (unit) => [
    { name: 'at', type: logical('long', `timestamp-${unit}`) },
    { name: 'all', type: { type: 'array', items: logical('long', `timestamp-${unit}`) } },
  ];
  function tableWith(count) {
    const table = new SyntheticTable({ fields: [...ID_AND_TS, ...fieldsIn('micros')] });
    table.upsert([{ id: 'a', ts: 1n, at: count, all: [count] }]);
    table.fields.splice(ID_AND_TS.length, 2, ...fieldsIn('millis'));
    table.upsert([]);
    return table;
  }

  it('counts milliseconds', async () => {
    const table = tableWith(1_700_000_000_123n);
    const at = '2023-11-14T22:13:20.123000Z';

    await compactTable(table.path, NO_LOCK);

    expect(await readValues(table.path, { readOptimized: true })).toEqual([
      { id: 'a', ts: 1, at, all: [at] },
    ]);
  });

  it('is not rewritten if it can only count microseconds', async () => {
    await expect(compactTable(tableWith(1_700_000_000_123_000n).path, NO_LOCK)).rejects.toThrow(
      'after the year 9999',
    );
  });
});
