import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { freePort } from '../../../testing/service/free-port.ts';
import { Ingesting } from '../../../testing/sources/ingesting.ts';

const closed = `127.0.0.1:${await freePort()}`;
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OUTBOUND_HOSTS: closed });
const kafka = { kind: 'kafka', brokers: [closed], topic: 'orders' };

it('makes a table that its profile looks after, and that stays when the ingestion goes', async () => {
  const source = { kind: 'sample', recordsPerSecond: 100, records: 2500 };
  const target = { key: 'id', ordering: 'version', overrides: { compaction: { deltaCommits: 1 } } };
  const sample = await Ingesting.start(service, 'sample', source, target);
  await sample.becomes({ state: 'running', records: 2500, lag: { records: 0 }, lastError: null });
  const { id } = sample.created.table;
  await eventually(async () =>
    expect(await service.api.all(`/jobs?table=${id}`)).toContainEqual(
      expect.objectContaining({ service: 'compaction', state: 'succeeded' }),
    ),
  );
  expect((await service.api.query('SELECT count(*), max(version) FROM sample')).rows).toEqual([[2000, 2499]]);
  expect((await service.api.expecting(409, 'DELETE', `/tables/${id}`)).detail).toContain('ingestion');

  expect((await service.api.expecting(422, 'POST', `${sample.route}/copy`)).detail).toContain(
    'from a database',
  );

  await sample.remove();
  expect(await readValues(sample.path)).toHaveLength(2000);
});

it('shows why a source fails, and never its secrets', async () => {
  const sasl = { mechanism: 'PLAIN', username: 'reader', password: 'hunter2' };
  const broken = await Ingesting.start(service, 'broken', { ...kafka, sasl }, { key: 'id' });
  await broken.failsWith('ECONNREFUSED');
  await eventually(async () =>
    expect(JSON.stringify(await service.api.all('/alerts'))).toContain('ECONNREFUSED'),
  );
  const shown = [
    broken.created,
    await service.api.all('/ingestions'),
    await service.api.all('/audit'),
    service.worker.output,
  ];
  expect(JSON.stringify(shown)).not.toContain('hunter2');

  const operator = await service.api.issue('operator', 'operator');
  await operator.expecting(403, 'GET', `${broken.route}/dead-letters`);
  await operator.expecting(403, 'PATCH', broken.route, { source: { skipGaps: true } });
  await service.api.expecting(422, 'PATCH', broken.route, { source: { topic: 'other' } });
  await operator.expecting(204, 'DELETE', broken.route);
});

it("lets a topic's table be named more exactly, and its Avro schema change only with an id", async () => {
  const schemaOf = (name) => ({ type: 'record', name, fields: [{ name: 'id', type: 'int' }] });
  const source = { ...kafka, envelope: 'debezium', table: 'orders', format: 'avro', framing: 'confluent' };
  const pinned = await Ingesting.start(
    service,
    'pinned',
    { ...source, avroSchema: schemaOf('A') },
    { key: 'id' },
    { paused: true },
  );
  for (const refused of [{ table: 'sales.items' }, { avroSchema: schemaOf('B') }])
    await service.api.expecting(422, 'PATCH', pinned.route, { source: refused });
  await pinned.change({ source: { table: 'sales.orders', avroSchema: schemaOf('B'), schemaId: 2 } });
  const registry = { url: `http://${closed}`, username: 'reader', password: 'hunter2' };
  expect(JSON.stringify(await pinned.change({ source: { registry } }))).not.toContain('hunter2');
  await pinned.remove();
});

it.each([
  [{}, { key: undefined }, 'needs a target.key'],
  [{}, { index: 'HBASE' }, 'HBASE'],
  [{}, { columns: { n: 'money' } }, 'money'],
  [{}, { profile: 'missing' }, 'missing'],
  [{ format: 'avro' }, {}, 'needs an avroSchema'],
  [{ format: 'avro', registry: { url: 'http://127.0.0.1:1' } }, {}, 'LAKETENDER_OUTBOUND_HOSTS'],
  [{ brokers: ['127.0.0.1:1'] }, {}, 'LAKETENDER_OUTBOUND_HOSTS'],
  [{ envelope: 'debezium' }, { partitionBy: 'region', index: 'BLOOM' }, 'would stay in its old partition'],
])('refuses the source %j with the target %j, and creates nothing', async (source, target, cause) => {
  const path = join(service.root, 'refused');
  const { status, body } = await service.api.send('POST', '/ingestions', {
    name: 'refused',
    source: { ...kafka, ...source },
    target: { path, key: 'id', ...target },
  });
  expect([Math.floor(status / 100), body.detail]).toEqual([4, expect.stringContaining(cause)]);
  expect(existsSync(path)).toBe(false);
});

it('guesses neither the lock nor the index of a table that exists', async () => {
  const path = service.copyOf('v9_mor_backlog');
  const ask = (status, target) =>
    service.api.expecting(status, 'POST', '/ingestions', {
      name: 'theirs',
      source: kafka,
      target: { path, ...target },
      paused: true,
    });
  expect((await ask(422, {})).detail).toContain('target.lock');
  expect((await ask(422, { lock: NO_LOCK })).detail).toContain('index');
  expect((await ask(422, { lock: NO_LOCK, index: 'SIMPLE', key: 'other' })).detail).toContain('key');
  expect(await ask(201, { lock: NO_LOCK, index: 'SIMPLE' })).toMatchObject({ state: 'paused' });
});
