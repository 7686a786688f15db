import { TableWriter } from '@laketender/engine/write/table-writer';
import { expect, it } from 'vitest';
import { readValues } from '../../../testing/rows.ts';
import { newPath, NO_LOCK } from '../../../testing/writing.ts';
import { messageDecoder } from '../src/messages/decoder.ts';

const bytesOf = (event) => Buffer.from(event === null ? '' : JSON.stringify(event));

async function tableAfter(envelope, events) {
  const [path, decode] = [newPath(), messageDecoder({ format: 'json', envelope, table: 'orders' })];
  const create = { name: 't', type: 'MERGE_ON_READ', version: 9, key: ['id'], partitionBy: [] };
  const writer = await TableWriter.open(path, { ...NO_LOCK, create });
  const batch = await writer.newBatch();
  for (const { changes, columns = [] } of events.map(bytesOf).map(decode)) {
    batch.declare(columns);
    batch.add(changes);
  }
  await writer.commit(batch, 'upsert').finally(() => batch.close().then(() => writer.close()));
  return readValues(path);
}

it("follows Debezium's events, with the types of their schema", async () => {
  const fields = [
    { field: 'id', type: 'int32' },
    {
      field: 'price',
      type: 'bytes',
      name: 'org.apache.kafka.connect.data.Decimal',
      parameters: { scale: '2', 'connect.decimal.precision': '9' },
    },
    { field: 'at', type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
    { field: 'day', type: 'int32', name: 'io.debezium.time.Date' },
    { field: 'text', type: 'string' },
  ];
  const schema = { type: 'struct', fields: [{ field: 'after', type: 'struct', fields }] };
  const event = (op, before, after, table = 'orders') => ({
    schema,
    payload: { op, before, after, source: { table } },
  });
  const row = (id, text = 'long') => ({ id, price: '+y4=', at: 1700000000123456, day: -1, text });

  const rows = await tableAfter('debezium', [
    ...[event('r', null, row(1)), event('c', null, row(2)), event('c', null, row(9), 'other')],
    ...[event('u', row(1), row(3, '__debezium_unavailable_value')), event('d', { id: 2 }, null), null],
  ]);
  expect(rows).toEqual([
    { id: 3, price: '-12.34', at: '2023-11-14T22:13:20.123456Z', day: '1969-12-31', text: 'long' },
  ]);
});

it("knows Debezium's infinite timestamps", () => {
  const fields = [{ field: 'until', type: 'int64', name: 'io.debezium.time.MicroTimestamp' }];
  const schema = JSON.stringify({ fields: [{ field: 'after', fields }] });
  const event = `{"schema": ${schema}, "payload": {"op": "c", "after": {"until": 9223372036825200000}}}`;
  const { changes } = messageDecoder({ format: 'json', envelope: 'debezium' })(Buffer.from(event));
  expect(changes).toMatchObject([{ row: { until: 'infinity' } }]);
});

it("follows Canal's events, whose values are all text", async () => {
  const mysqlType = { id: 'bigint(20)', price: 'decimal(9,2)', at: 'datetime(6)', raw: 'blob' };
  const event = (type, data, old) => ({ table: 'orders', isDdl: false, mysqlType, type, data, old });
  const row = (id, at = '0000-00-00 00:00:00') => ({ id, price: '1.10', at, raw: 'ÿ' });

  const rows = await tableAfter('canal', [
    ...[event('INSERT', [row('1'), row('2'), row('3')]), { table: 'orders', isDdl: true, type: 'ALTER' }],
    event('UPDATE', [row('9007199254740993', '2024-01-01 00:00:00.000001')], [{ id: '2' }]),
    event('DELETE', [row('3')]),
  ]);
  expect(rows).toEqual([
    { id: 1, price: '1.10', at: null, raw: '/w==' },
    { id: '9007199254740993n', price: '1.10', at: '2024-01-01T00:00:00.000001Z', raw: '/w==' },
  ]);
});

it("follows Maxwell's events", async () => {
  const event = (type, data, old) => ({ table: 'orders', type, data, old });
  const rows = await tableAfter('maxwell', [
    ...[
      event('bootstrap-start', {}),
      event('bootstrap-insert', { id: 1, n: 1 }),
      event('insert', { id: 2, n: 1 }),
    ],
    ...[event('update', { id: 3, n: 2 }, { id: 1, n: 1 }), event('delete', { id: 2, n: 1 })],
  ]);
  expect(rows).toEqual([{ id: 3, n: 2 }]);
});

it.each([
  ['debezium', { op: 't' }, /was truncated/],
  ['debezium', { id: 1 }, /not a change event of Debezium: its operation is missing/],
  ['canal', { isDdl: true, type: 'TRUNCATE' }, /was truncated/],
  ['maxwell', { type: 'insert' }, /has no row in `data`/],
  ['plain', [1], /not a JSON object/],
])('rejects the %s message %j', (envelope, event, cause) => {
  expect(() => messageDecoder({ format: 'json', envelope })(bytesOf(event))).toThrow(cause);
});
