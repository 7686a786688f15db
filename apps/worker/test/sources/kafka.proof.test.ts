import avro from 'avsc';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { IS_LONG, sampleOf } from '../../../../testing/proof/form.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { Ingesting } from '../../../../testing/sources/ingesting.ts';
import { Kafka } from '../../../../testing/sources/kafka.ts';
import { framed, recordOf, startRegistry } from '../../../../testing/sources/schema-registry.ts';
import { messagesOf, topicTests } from '../../../../testing/sources/topic-tests.ts';

const kafka = new Kafka();
beforeAll(() => kafka.start(), 400_000);
afterAll(() => kafka.stop());
const deployment = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });

const sourceOf = (topic) => ({ kind: 'kafka', brokers: [kafka.address], topic });
const ingest = (topic, source = {}, target = {}) =>
  Ingesting.start(deployment, topic, { ...sourceOf(topic), ...source }, { key: 'id', ...target });
const rowsOf = (...ids) => ids.map((id) => ({ id }));

topicTests(deployment, kafka, sourceOf);

it("reads each of Kafka's codecs, and only committed transactions", async () => {
  await kafka.create('mixed', 1);
  const codecs = ['none', 'gzip', 'snappy', 'lz4', 'zstd'];
  const rows = codecs.map((codec) =>
    Array.from({ length: 3000 }, (_, i) => ({ id: `${codec} ${'x'.repeat(40)} ${i}` })),
  );
  for (const [i, codec] of codecs.entries()) await kafka.send('mixed', messagesOf(rows[i]), { codec });
  const send = (id, transaction) => kafka.send('mixed', messagesOf(rowsOf(id)), { transaction });
  await send('aborted', 'abort');
  await send('committed', 'commit');
  await send('aborted again', 'abort');
  await send('aborted later', 'open');
  const mixed = await ingest('mixed');
  await mixed.holds([...rows.flat(), ...rowsOf('committed')]);

  await send('aborted with it', 'abort');
  await send('last', 'commit');
  await mixed.holds([...rows.flat(), ...rowsOf('committed', 'last')]);
  await mixed.becomes({ lag: { records: 0 }, deadLetters: 0 });
  await mixed.remove();
});

it.runIf(IS_LONG)('signs in over TLS, and names a wrong password or certificate', async () => {
  await kafka.create('guarded', 1);
  const sasl = { mechanism: 'SCRAM-SHA-512', username: 'reader', password: 'wrong' };
  const guarded = await ingest('guarded', { brokers: [kafka.guardedAddress], tls: true, sasl });
  if (IS_LONG) await guarded.failsWith('self-signed certificate');
  const tls = { ca: kafka.certificate };
  await guarded.change({ source: { tls, sasl } });
  await guarded.failsWith('SASL');

  const logins = sampleOf(
    [
      ['SCRAM-SHA-512', 'scram-secret'],
      ['PLAIN', 'plain-secret'],
    ],
    1,
    'logins',
  );
  for (const [i, [mechanism, password]] of logins.entries()) {
    const id = i + 1;
    await guarded.pause();
    await kafka.send('guarded', messagesOf(rowsOf(id)));
    const changed = await guarded.change({
      paused: false,
      source: { sasl: { ...sasl, mechanism, password } },
    });
    expect(JSON.stringify(changed)).not.toContain('-secret');
    await guarded.becomes({ records: id, state: 'running' });
  }
  await guarded.holds(rowsOf(1, 2).slice(0, logins.length));
  await guarded.remove();
});

it.runIf(IS_LONG)('reads Avro, with longs, decimals and microseconds exact', async () => {
  await kafka.create('avro', 1);
  const fields = [
    { name: 'id', type: 'string' },
    { name: 'price', type: { type: 'bytes', logicalType: 'decimal', precision: 10, scale: 2 } },
    { name: 'at', type: ['null', { type: 'long', logicalType: 'timestamp-micros' }] },
  ];
  const lead = avro.Type.forSchema({ type: 'record', name: 'Order', fields });
  const bytes = lead.toBuffer({ id: '007', price: Buffer.from([0xfb, 0x2e]), at: 1700000000123456 });
  const greatestLong = Buffer.from('feffffffffffffffff01', 'hex');
  await kafka.send('avro', [
    { queue: 0, value: Buffer.concat([Buffer.from([0, 0, 0, 0, 9]), bytes, greatestLong]) },
  ]);
  const avroSchema = { type: 'record', name: 'Order', fields: [...fields, { name: 'big', type: 'long' }] };
  const orders = await ingest('avro', { format: 'avro', framing: 'confluent', avroSchema });
  await orders.holds([
    { id: '007', price: '-12.34', at: '2023-11-14T22:13:20.123456Z', big: '9223372036854775807n' },
  ]);
  await orders.remove();
});

it("reads Avro by a registry's schemas, and deletes the row of a tombstone", async () => {
  await kafka.create('registered', 1);
  const first = recordOf('Order', { id: 'string', price: 'int', qty: 'int' });
  const second = recordOf('Order', { id: 'string', qty: 'int', price: 'int' });
  const registry = await startRegistry({
    '/schemas/ids/1': { schema: first },
    '/schemas/ids/2': { schema: second },
  });
  const order = (id) => ({ id, price: 500, qty: 2 });
  await kafka.send('registered', [
    { queue: 0, key: 'a', value: framed(1, first, order('a')) },
    { queue: 0, key: 'b', value: framed(2, second, order('b')) },
    { queue: 0, key: 'c', value: framed(2, second, order('c')) },
    { queue: 0, key: 'c', value: null },
    { queue: 0, key: 'a', value: '' },
  ]);
  const orders = await ingest('registered', { format: 'avro', registry });
  await orders.holds([order('a'), order('b')]);
  expect(await orders.letters()).toMatchObject([{ reason: 'The message is empty.' }]);
  await orders.remove();
});

it('sets aside what does not parse or fit, goes on, and replays it', async () => {
  const { api } = deployment;
  await kafka.create('dirty', 1);
  const values = [
    '{"id": 1, "n": 1}',
    '{"id": 2,',
    '{"n": 3}',
    '{"id": 4, "n": "many"}',
    Buffer.from([0xff, 0]),
    null,
    '{"id": 5, "n": 5}',
  ];
  await kafka.send(
    'dirty',
    values.map((value) => ({ queue: 0, value })),
  );
  const dirty = await ingest('dirty');
  await dirty.holds([
    { id: 1, n: 1 },
    { id: 5, n: 5 },
  ]);
  const letters = await dirty.letters();
  expect(letters.map(({ place, reason, payload }) => [place, reason, payload])).toEqual([
    ['partition 0, offset 1', expect.stringContaining('JSON'), '{"id": 2,'],
    ['partition 0, offset 2', expect.stringContaining('id'), '{"n": 3}'],
    ['partition 0, offset 3', expect.stringContaining('"many"'), '{"id": 4, "n": "many"}'],
    ['partition 0, offset 4', expect.stringContaining('UTF-8'), '/wA='],
    ['partition 0, offset 5', 'The message is empty.', ''],
  ]);
  const metrics = await fetch(`${api.url}/metrics`, { headers: { authorization: `Bearer ${api.token}` } });
  expect(await metrics.text()).toContain('laketender_ingestion_dead_letters{ingestion="dirty"} 5');

  const post = (status, action, body) =>
    api.expecting(status, 'POST', `${dirty.route}/dead-letters/${action}`, body);
  await post(202, 'replay', { ids: [letters[0].id], payload: '{"id": 2, "n": 2}' });
  expect(await post(202, 'replay', {})).toEqual({ letters: 5 });
  await dirty.holds([
    { id: 1, n: 1 },
    { id: 2, n: 2 },
    { id: 5, n: 5 },
  ]);
  await eventually(async () => expect(await dirty.letters()).toEqual(letters.slice(1)));

  // This letter came before the row that the table has of its key.
  await post(202, 'replay', { ids: [letters[2].id], payload: '{"id": 5, "n": 4}' });
  await dirty.becomes({ deadLetters: 3 });
  await dirty.holds([1, 2, 5].map((id) => ({ id, n: id })));
  expect(await post(200, 'discard', {})).toEqual({ letters: 3 });
  await dirty.remove();
});

it('stops at messages that the broker dropped unread, until it is told to go on', async () => {
  await kafka.create('short', 1);
  await kafka.send('short', messagesOf(rowsOf(0)));
  const short = await ingest('short');
  await short.holds(rowsOf(0));
  await short.pause();
  await kafka.send('short', messagesOf(rowsOf(1, 2, 3)));
  await kafka.dropBefore('short', 3);
  await short.change({ paused: false });
  await short.failsWith('has dropped the offsets 1 to 2');
  await short.change({ source: { skipGaps: true } });
  await short.holds(rowsOf(0, 3));
  await short.remove();
});

it.runIf(IS_LONG)('stops where an older row would win as text, until that order is declared', async () => {
  await kafka.create('quoted', 1);
  await kafka.send('quoted', messagesOf([{ id: 1, at: '9' }]));
  const quoted = await ingest('quoted', {}, { ordering: 'at' });
  await quoted.holds([{ id: 1, at: '9' }]);
  await kafka.send(
    'quoted',
    messagesOf([
      { id: 1, at: '10' },
      { id: 2, at: '10' },
    ]),
  );
  await quoted.failsWith('"9" would win over "10"');
  await quoted.change({ columns: { at: 'string' } });
  await quoted.holds([
    { id: 1, at: '9' },
    { id: 2, at: '10' },
  ]);
  await quoted.remove();
});

it.runIf(IS_LONG)('lets two streams fill different columns of one row', async () => {
  const target = { path: `${deployment.root}/wide`, partialUpdates: true, ordering: 'at' };
  const streams = [];
  for (const topic of ['left', 'right']) {
    await kafka.create(topic, 1);
    streams.push(await ingest(topic, {}, target));
  }
  for (const at of [1, 2, 3]) {
    for (const topic of ['left', 'right'])
      await kafka.send(topic, messagesOf([1, 2].map((id) => ({ id, at, [topic]: id * at }))));
    await streams[0].holds([1, 2].map((id) => ({ id, at, left: id * at, right: id * at })));
  }
  await Promise.all(streams.map((each) => each.remove()));
});
