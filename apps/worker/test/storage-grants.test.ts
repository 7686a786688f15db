import { readSettingsFrom } from '@laketender/storage/settings';
import { afterAll, beforeEach, expect, it } from 'vitest';
import { StorageGrants } from '../src/process/storage-grants.ts';

let entries;

beforeEach(() => {
  entries = ['s3://lake', 's3://lake/finance', 's3://lake/sales', 'hdfs://locks'].map((prefix) => ({
    prefix,
    settings: { key: prefix },
  }));
  readSettingsFrom(async () => entries);
});
afterAll(() => readSettingsFrom(async () => []));

const prefixesOf = async (grants) => (await grants.current()).map(({ prefix }) => prefix);

it("gives a job only the settings of its table and of its lock's folder", async () => {
  const lock = { provider: 'filesystem', path: 'hdfs://locks/ledger' };

  expect(await prefixesOf(new StorageGrants('job', { path: 's3://lake/finance/ledger', lock }))).toEqual([
    's3://lake/finance',
    'hdfs://locks',
  ]);
  expect(await prefixesOf(new StorageGrants('job', { path: '/data/trips', lock: null }))).toEqual([]);
});

it('gives a batch only the settings of its table', async () => {
  const grants = new StorageGrants('batch', { path: 's3://lake/finance/ledger' });
  expect(await prefixesOf(grants)).toEqual(['s3://lake/finance']);
});

it('gives a query the settings of each table once its worker has let it read that', async () => {
  const grants = new StorageGrants('query', { order: { kind: 'sql', sql: "FROM 's3://lake/finance'" } });
  expect(await prefixesOf(grants)).toEqual([]);

  grants.addNamedIn({ sources: [{ location: 's3://lake/sales/trips' }, null], offers: [] });

  expect(await prefixesOf(grants)).toEqual(['s3://lake/sales']);
});

it('gives a running ingestion a key that has been replaced', async () => {
  const grants = new StorageGrants('ingestion', {
    path: 's3://lake/sales/trips',
    lock: { provider: 'storage' },
  });

  entries = [{ prefix: 's3://lake/sales', settings: { key: 'new' } }];

  expect(await grants.current()).toEqual(entries);
});
