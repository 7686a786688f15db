import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { META_FIELDS } from '@laketender/table-format/avro/table-schema';
import { describe, expect, it } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import { clusterTable, compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';

const NO_LOCK = { lock: { provider: 'none' } };

async function duckdb(sql) {
  const connection = await (await DuckDBInstance.create()).connect();
  return (await connection.runAndReadAll(sql)).getRows().flat();
}

async function codecsWrittenBy(path, service) {
  const baseFiles = () => Object.keys(filesOf(path)).filter((name) => name.endsWith('.parquet'));
  const known = baseFiles();
  await service();
  const added = baseFiles().filter((name) => !known.includes(name));
  const list = added.map((name) => `'${name}'`).join();
  return duckdb(`SELECT DISTINCT compression FROM parquet_metadata([${list}])`);
}

describe.each([
  ['v9_mor_backlog', 'GZIP'],
  ['v6_mor_snappy', 'SNAPPY'],
  ['v9_mor_zstd', 'ZSTD'],
])('%s', (name, codec) => {
  it.each([
    ['compaction', (path) => compactTable(path, NO_LOCK)],
    ...inLongForm(['clustering', (path) => clusterTable(path, { ...NO_LOCK, sortBy: ['ts'] })]),
  ])(`stays in ${codec} through a %s`, async (_, service) => {
    const path = copyOfTable(name);
    const rows = await readValues(path);
    expect(await codecsWrittenBy(path, () => service(path))).toEqual([codec]);
    expect(await readValues(path, { readOptimized: true })).toEqual(rows);
  });
});

it('gives a group with logs alone the codec of the base files beside it', async () => {
  const table = new SyntheticTable({ version: 9 });
  const { time } = table
    .begin()
    .rows([{ id: 'a', ts: 2n }])
    .commit();
  const meta = META_FIELDS.map((name) => `'${name === '_hoodie_record_key' ? 'b' : time}' AS ${name}`);
  const base = join(table.path, table.partition, `group-0_0-0-0_${time}.parquet`);
  await duckdb(`COPY (SELECT ${meta}, 'b' AS id, 1::BIGINT AS ts) TO '${base}' (COMPRESSION zstd)`);
  table
    .begin(table.tick(), { fileId: 'group-1' })
    .rows([{ id: 'c', ts: 1n }])
    .commit();

  expect(await codecsWrittenBy(table.path, () => compactTable(table.path, NO_LOCK))).toEqual(['ZSTD']);
  const rows = await readValues(table.path, { readOptimized: true });
  expect(rows.map(({ id }) => id).sort()).toEqual(['a', 'b', 'c']);
});
