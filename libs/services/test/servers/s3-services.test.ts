import { readdirSync } from 'node:fs';
import { relative } from 'node:path';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, onTestFinished, vi } from 'vitest';
import { sampleOf } from '../../../../testing/proof/form.ts';
import { ask } from '../../../../testing/queries.ts';
import { comparableRows, readRows, readValues } from '../../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  createSavepoint,
  deleteSavepoint,
  maintainMetadata,
  restoreTable,
  rollBackTable,
} from '../../../../testing/services.ts';
import { Minio } from '../../../../testing/storage/minio.ts';
import { startRelay } from '../../../../testing/storage/relay.ts';
import { copyOfTable, expectedLinesOf, filesOf, scratchFolder } from '../../../../testing/tables.ts';
import { write } from '../../../../testing/writing.ts';
import { exportTable } from '../../src/export/export-table.ts';
import { runService } from '../../src/registry.ts';
import { listSavepoints } from '../../src/savepoint/list-savepoints.ts';
import { openReadHandle } from '../../src/service/table-handle.ts';

const minio = Minio.forThisFile();
const OPTIONS = { lock: { provider: 'none' }, timezone: 'UTC' };

const latestWrite = async (location) => (await openTable(location)).timeline.completedWrites.at(-1).time;
const SERVICES = {
  rollback: (location, options) => rollBackTable(location, options),
  compact: (location, options) => compactTable(location, options),
  cluster: (location, options) => clusterTable(location, { ...options, sortBy: ['id'] }),
  savepoint: (location, options) => createSavepoint(location, options),
  async restore(location, options) {
    const { instant } = (await listSavepoints(openReadHandle({ location }))).at(-1);
    return restoreTable(location, { ...options, savepoint: instant });
  },
  release: async (location, options) =>
    deleteSavepoint(location, { ...options, instant: await latestWrite(location) }),
  clean: (location, options) => cleanTable(location, { ...options, keepVersions: 1 }),
  metadata: (location, options) => maintainMetadata(location, { ...options, force: true }),
  archive: (location, options) => archiveTable(location, { ...options, keepMin: 2, keepMax: 3 }),
};

/** The names of a table's files, without what differs between two runs, such as the logs that new keys hash to. */
function shapeOf(paths) {
  return paths
    .filter(
      (path) =>
        !/\.crc$|\.laketender-lock$|^\.hoodie\/metadata\/(bloom_filters|column_stats)\/.*\.log\./.test(path),
    )
    .map((path) =>
      path.replace(/\d{17,}/g, 'TIME').replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'ID'),
    )
    .sort();
}

it('compacts with few requests, and downloads no file twice', async () => {
  const location = await minio.copyOf('v9_mor_backlog');
  const { port, calls } = await startRelay(minio.port);
  const table = { storage: minio.openVia(port, location), lock: minio.lock, writer: { timezone: 'UTC' } };

  const { receipts } = await runService('compaction', table, { timing: { beatMs: 1e9 } });

  expect(receipts).toMatchObject([{ verified: true, before: { files: 21 }, after: { files: 6 } }]);
  const pathsOf = (wanted, pattern) =>
    calls.flatMap(({ method, url }) => (method === wanted && pattern.exec(url.split('?')[0])?.input) || []);
  const downloads = pathsOf('GET', /\.(parquet|hfile|deltacommit|requested)$|\.log\./);
  expect([downloads.length, new Set(downloads).size]).toEqual([40, 40]);
  // Files that are ready together share an announcement, and a slow batch checks its fence again.
  const announcements = pathsOf('PUT', /\/changes\//).length;
  expect(announcements).toBeLessThanOrEqual(4 + 6);
  expect(calls.length - 2 * announcements - pathsOf('HEAD', /\.crc\/$/).length).toBeLessThanOrEqual(233);
});

it('queries a table on S3, reads its changes, and exports it there', async () => {
  const [local, remote] = [copyOfTable('v9_mor_backlog'), await minio.copyOf('v9_mor_backlog')];
  const sql =
    "SELECT op, count(*), (SELECT sum(ts) FROM t WHERE region = 'emea') FROM changes('t', '0') GROUP BY op ORDER BY op";
  const path = minio.newLocation();

  const [here, there] = await Promise.all([local, remote].map((location) => ask(sql, { t: { location } })));
  await exportTable(await openTable(remote), { kind: 'snapshot' }, { path, format: 'hudi', name: 'copy' });

  expect(there).toEqual(here);
  expect(here.rows).toHaveLength(3);
  expect(await readValues(path)).toEqual(await readValues(local));
  expect(Object.keys(await minio.filesOf(path)).filter((name) => name.includes('_laketender'))).toEqual([]);
});

it.each(
  sampleOf(
    [
      ['v6_mor_failed_write', 'rollback compact cluster clean metadata archive'],
      ['v8_mor_failed_write', 'rollback savepoint cluster restore release compact clean metadata archive'],
      ['v9_mor_metadata_indexes', 'compact cluster clean metadata archive'],
      ['v9_mor_hive_partitions', 'compact clean'],
      ['v9_cow_small_files', 'savepoint cluster restore release cluster clean'],
    ],
    1,
    'services on S3',
  ),
)('leaves %s the same on S3 as on a local disk: %s', async (name, services) => {
  const [local, remote] = [copyOfTable(name), await minio.copyOf(name)];
  const scratch = scratchFolder();
  vi.stubEnv('TMPDIR', scratch);
  onTestFinished(() => void vi.unstubAllEnvs());

  for (const service of services.split(' ')) {
    const before = await minio.filesOf(remote);
    expect((await SERVICES[service](remote, { ...OPTIONS, dryRun: true })).status, service).toBe('dry-run');
    expect(await minio.filesOf(remote), service).toEqual(before);

    for (const location of [local, remote]) {
      expect((await SERVICES[service](location, OPTIONS)).status, service).toBe('done');
    }
    expect(shapeOf(Object.keys(await minio.filesOf(remote))), service).toEqual(
      shapeOf(Object.keys(filesOf(local)).map((file) => relative(local, file))),
    );
  }

  expect(await readRows(remote)).toEqual(comparableRows(expectedLinesOf(name)));
  expect(readdirSync(scratch)).toEqual([]);
});

it('creates a table on S3, and updates its keys there', async () => {
  const location = minio.newLocation();
  const options = { lock: { provider: 'storage' }, partitionBy: ['region'] };
  await write(location, 'id,region,n\n1,a b,1\n2,c,1\n', options);
  expect(await write(location, 'id,region,n\n1,a b,2\n3,c,2\n', options)).toMatchObject({
    inserted: 1,
    updated: 1,
  });
  expect((await readValues(location)).map(({ id, n }) => [id, n])).toEqual([
    [1, 2],
    [2, 1],
    [3, 2],
  ]);
});

it('keeps a returning key in a file that it has already uploaded', async () => {
  const location = await minio.copyOf('v8_mor_pending');

  const { receipts } = await compactTable(location, {
    ...OPTIONS,
    lock: { provider: 'storage' },
    pendingOnly: true,
  });

  expect(receipts[0].fileGroups.flatMap(({ returningKeys }) => returningKeys ?? [])).toEqual([1, 1]);
  expect(await readRows(location)).toEqual(comparableRows(expectedLinesOf('v8_mor_pending')));
  expect((await readValues(location, { readOptimized: true })).map(({ id }) => id)).toContain('k0070');
});
