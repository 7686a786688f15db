import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { openStorage } from '@laketender/storage/open-storage';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it, onTestFinished } from 'vitest';
import { sharedCluster } from '../../../../testing/hadoop/test-cluster.ts';
import { expirePartitions } from '../../../../testing/services.ts';
import { glueForThisFile } from '../../../../testing/storage/glue.ts';
import { copyOfTable } from '../../../../testing/tables.ts';
import { GlueCatalog } from '../../src/glue-catalog.ts';
import { HiveMetastore } from '../../src/hive-metastore.ts';
import { hudiTablesIn, pathIn } from '../../src/hudi-entries.ts';
import { syncTable } from '../../src/sync/sync-table.ts';

const { metastoreUris: uris } = sharedCluster();
const glue = glueForThisFile();

const CATALOGS = {
  Hive: () => new HiveMetastore({ uris }),
  Glue: () => new GlueCatalog({ region: 'eu-west-1' }),
};
const EXPIRE_EAST = {
  lock: { provider: 'filesystem' },
  timezone: 'UTC',
  olderThanDays: 1e-6,
  partitions: ['east'],
};

describe.each(Object.keys(CATALOGS))('%s', (kind) => {
  function setUp(fixture = 'v9_mor_rolled_back') {
    const metastore = CATALOGS[kind]();
    onTestFinished(() => metastore.close());
    const path = copyOfTable(fixture);
    const database = `d${randomUUID().slice(0, 8)}`;
    const request = {
      storage: openStorage(path),
      database,
      table: 'trips',
      creates: true,
      isOwn: async (url) => pathIn(url) === path,
    };
    const entry = (name = 'trips_rt') => metastore.find(database, name);
    const partitions = async (name?) =>
      (await metastore.partitionsOf(await entry(name))).map(({ values }) => values.join()).sort();
    return {
      metastore,
      path,
      database,
      entry,
      partitions,
      sync: (other = {}, to = metastore) => syncTable(to, { ...request, ...other }),
    };
  }

  it('gets the three entries of a merge-on-read table, which are discovered as one', async () => {
    const { metastore, path, database, entry, partitions, sync } = setUp();

    const instant = await sync();

    expect(instant).toBe((await openTable(path)).timeline.completedWrites.at(-1).time);
    for (const [name, isReadOptimized] of [
      ['trips', false],
      ['trips_rt', false],
      ['trips_ro', true],
    ]) {
      expect(await entry(name)).toMatchObject({
        inputFormat: expect.stringMatching(
          isReadOptimized ? /\.HoodieParquetInputFormat$/ : /RealtimeInputFormat$/,
        ),
        serdeParameters: { 'hoodie.query.as.ro.table': String(isReadOptimized) },
        partitionKeys: [{ name: 'region', type: 'string' }],
        parameters: { EXTERNAL: 'TRUE', last_commit_time_sync: instant },
      });
      expect(await partitions(name)).toEqual(['east', 'west']);
    }
    expect(await hudiTablesIn(metastore, database)).toEqual([
      { database, table: 'trips', location: `file://${path}` },
    ]);
  });

  it('loses an expired partition, and keeps its files and what others have put in the entry', async () => {
    const { metastore, path, entry, partitions, sync } = setUp();
    await sync();
    await metastore.alter(await entry(), ({ parameters }) => ({
      parameters: { ...parameters, steward: 'finance' },
    }));
    await expirePartitions(path, EXPIRE_EAST);

    const instant = await sync({ creates: false });

    expect([await partitions(), await partitions('trips_ro')]).toEqual([['west'], ['west']]);
    expect((await entry()).parameters).toMatchObject({ steward: 'finance', last_commit_time_sync: instant });
    expect(await openStorage(path).listNames('east')).not.toEqual([]);
  });

  it('gets a missing column and partition back, and keeps its comments', async () => {
    const { metastore, entry, partitions, sync } = setUp();
    await sync();
    const whole = await entry();
    const columns = whole.columns.map((column) => ({ ...column, comment: `about ${column.name}` }));
    await metastore.alter(whole, ({ parameters }) => ({ parameters, columns: columns.slice(0, -1) }));
    await metastore.dropPartitions(whole, [{ values: ['east'] }]);

    await sync({ creates: false });

    const { columns: synced, parameters } = await entry();
    expect(synced).toEqual([...columns.slice(0, -1), whole.columns.at(-1)]);
    expect(parameters['spark.sql.sources.schema.part.0']).toContain('"comment":"about id"');
    expect(await partitions()).toEqual(['east', 'west']);
  });

  it("never changes another table's entry", async () => {
    const { entry, sync } = setUp('v9_cow_small_files');
    await sync();
    const before = await entry('trips');
    const other = { storage: openStorage(copyOfTable('v9_mor_rolled_back')), isOwn: async () => false };

    await expect(sync(other)).rejects.toThrow('is the entry of another table');
    await expect(sync({ ...other, creates: false })).rejects.toThrow('The catalog has no entry');

    expect([await entry('trips'), await entry('trips_rt')]).toEqual([before, undefined]);
  });

  it('keeps a partition that a writer fills again while it is being dropped', async () => {
    const { metastore, path, partitions, sync } = setUp();
    await sync();
    await expirePartitions(path, EXPIRE_EAST);
    const { timeline, storage } = await openTable(path);
    const expiry = timeline.completedWrites.at(-1);
    const racing = Object.create(metastore);
    racing.dropPartitions = async (...given) => {
      rmSync(storage.describe(timeline.pathOf(expiry)), { force: true });
      await metastore.dropPartitions(...given);
    };

    await sync({}, racing);

    expect(await partitions('trips')).toEqual(['east', 'west']);
  });
});

it('pages through Glue, and waits out its throttling', async () => {
  const direct = new GlueCatalog({});
  const database = 'paged';
  await syncTable(direct, {
    storage: openStorage(copyOfTable('v9_mor_rolled_back')),
    database,
    table: 'trips',
    creates: true,
    isOwn: async () => true,
  });
  const { port, calls } = await startPagingGlue(glue.port);

  const names = [];
  for await (const { name } of new GlueCatalog({ endpoint: `http://127.0.0.1:${port}` }).entriesIn(database))
    names.push(name);

  expect([names.sort(), calls()]).toEqual([['trips', 'trips_ro', 'trips_rt'], 4]);
});

/** moto neither pages nor throttles. This refuses the first request, and then gives its tables one at a time. */
async function startPagingGlue(motoPort) {
  let calls = 0;
  const server = createServer(async (request, response) => {
    const { NextToken = '0', ...query } = await json(request);
    if (calls++ === 0) return response.writeHead(400).end('{"__type": "ThrottlingException"}');
    const headers = Object.entries(request.headers).filter(([name]) => name !== 'content-length');
    const answer = await fetch(`http://127.0.0.1:${motoPort}/`, {
      method: 'POST',
      headers,
      body: JSON.stringify(query),
    });
    const { TableList } = await answer.json();
    const at = Number(NextToken);
    response.end(
      JSON.stringify({
        TableList: [TableList[at]],
        ...(at + 1 < TableList.length && { NextToken: String(at + 1) }),
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { port: server.address().port, calls: () => calls };
}
