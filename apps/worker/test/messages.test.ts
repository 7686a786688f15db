import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { sourceSchema } from '@laketender/contracts/ingestion-sources';
import { TableWriter } from '@laketender/engine/write/table-writer';
import { QueueStream } from '@laketender/sources/messages/queue-stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { Random } from '../../../testing/proof/random.ts';
import { readValues } from '../../../testing/rows.ts';
import { framed, recordOf, startRegistry } from '../../../testing/sources/schema-registry.ts';
import { newPath, NO_LOCK } from '../../../testing/writing.ts';
import { Intake } from '../src/orders/ingestion/intake.ts';

const UNAVAILABLE = '__debezium_unavailable_value';
const bytesOf = (value) => (Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value)));

/** An ingestion of a topic in memory, which begins anew from its table's checkpoint for each commit. */
async function ingestion(settings, design = {}) {
  const path = newPath();
  const create = { name: 't', type: 'MERGE_ON_READ', version: 9, key: ['id'], partitionBy: [], ...design };
  const writer = await TableWriter.open(path, { ...NO_LOCK, create });
  onTestFinished(() => writer.close());
  const letters = new Map();
  const link = { report: async (report) => report.letters.forEach((each) => letters.set(each.place, each)) };
  let next = 0n;

  /** A message is a value, or `{ key, value }`. `replays` has the corrected values of dead letters, by their offsets. */
  async function commit(given, { replays = {}, ...changed } = {}) {
    const messages = given.map((each, i) => ({
      offset: next + BigInt(i),
      key: each.key && Buffer.from(each.key),
      value: each.key ? (each.value ? bytesOf(each.value) : Buffer.alloc(0)) : bytesOf(each),
    }));
    const end = next + BigInt(given.length);
    const topic = {
      title: 'The topic',
      describe: async () => ({ id: '', queues: new Map([['partition 0', { first: 0n, end }]]) }),
      fetch: async () => [{ queue: 'partition 0', messages, next: end, end }],
    };
    const source = sourceSchema.parse({
      kind: 'kafka',
      brokers: ['127.0.0.1:1'],
      topic: 't',
      ...settings,
      ...changed,
    });
    const from = await writer.checkpointOf('stream');
    const stream = new QueueStream(topic, source, JSON.parse(from), create.key);
    const intake = new Intake(await writer.newBatch('stream'), stream.decoder, link);
    try {
      await intake.take(await stream.poll());
      const chosen = Object.entries(replays).map(([offset, value]) => {
        const { place, payload } = letters.get(`partition 0, offset ${offset}`);
        return { id: place, place, payload: value ? bytesOf(value).toString('base64') : payload };
      });
      await intake.replay({ replays: chosen, hasDeadLetters: letters.size > 0 });
      await writer.commit(intake.batch, 'upsert', {
        stream: 'stream',
        from,
        to: JSON.stringify(stream.position),
      });
    } finally {
      await intake.batch.close();
    }
    for (const place of intake.replayed) letters.delete(place);
    next = end;
    return (await readValues(path)).sort((a, b) => a.id - b.id);
  }
  return { path, commit, reasons: () => [...letters.values()].map(({ reason }) => reason) };
}

describe("Confluent's Avro", () => {
  const first = recordOf('Order', { id: 'int', price: 'int', qty: 'int' });
  const second = recordOf('Order', { id: 'int', qty: 'int', price: 'int' });
  const order = (id) => ({ id, price: 500, qty: 2 });
  const both = [framed(1, first, order(1)), framed(2, second, order(2))];
  const given = { format: 'avro', framing: 'confluent', avroSchema: first };

  it("is read by each message's own schema, with those that it refers to", async () => {
    const place = recordOf('shop.Place', { city: 'string' });
    const third = (type) => recordOf('shop.Order', { id: 'int', from: type, to: 'Place' });
    const registry = await startRegistry({
      '/schemas/ids/1': { schema: first },
      '/schemas/ids/2': { schema: second },
      '/schemas/ids/3': {
        schema: third('shop.Place'),
        references: [{ name: 'shop.Place', subject: 'a/b', version: 4 }],
      },
      '/schemas/ids/4': { schema: 'int' },
      '/subjects/a%2Fb/versions/4': { schema: place },
    });
    const { commit, reasons } = await ingestion({ format: 'avro', registry });
    await expect(commit(both, { registry: { ...registry, password: 'wrong' } })).rejects.toThrow(
      /401\. Check its username/,
    );
    expect(await commit([...both, framed(9, first, order(9))])).toEqual([order(1), order(2)]);
    expect(reasons()).toEqual(['The registry has no schema with the id 9.']);

    const trip = { id: 3, from: { city: 'Oslo' }, to: { city: 'Lima' } };
    const rows = await commit([framed(3, third(place), trip), { key: framed(4, 'int', 1), value: null }]);
    expect(rows).toMatchObject([order(2), trip]);
  });

  it('takes only the given id without a registry, and replays the rest with one', async () => {
    const { commit, reasons } = await ingestion({ ...given, schemaId: 1 });
    expect(await commit(both)).toEqual([order(1)]);
    expect(reasons()).toEqual([expect.stringContaining('It has the schema id 2')]);
    const registry = await startRegistry({ '/schemas/ids/2': { schema: second } });
    expect(await commit([], { registry, replays: { 1: null } })).toEqual([order(1), order(2)]);
  });

  it('stops at a second id if it was given none', async () => {
    const { commit } = await ingestion(given);
    await commit([both[0]]);
    await expect(commit([both[1]])).rejects.toThrow('the schema ids 1 and 2');
  });
});

describe("Debezium's events", () => {
  const event = (op, row, source = {}) => ({ op, [op === 'd' ? 'before' : 'after']: row, source });

  it('keep the stored value of each kind that an update leaves out', async () => {
    const { commit, reasons } = await ingestion({ envelope: 'debezium' });
    const large = { text: 'long', words: ['a', 'b'], numbers: [1, 2 ** 40], ids: ['u'], store: '{"a":"b"}' };
    const left = {
      text: UNAVAILABLE,
      words: [UNAVAILABLE],
      numbers: [...Buffer.from(UNAVAILABLE)],
      ids: ['b68a35a7-17ad-35b3-af2a-ae46edb4545a'],
      store: JSON.stringify({ [UNAVAILABLE]: UNAVAILABLE }),
    };
    await commit([event('c', { id: 1, n: 1, ...large })]);
    const rows = await commit([
      event('u', { id: 1, n: 2, ...left }),
      event('c', { id: 2, n: 1, ...large }),
      event('u', { id: 2, n: 2, ...left, text: 'new' }, { lsn: 20 }),
      event('u', { id: 2, n: 0, ...large, text: 'late' }, { lsn: 10 }),
      event('u', { id: 2, n: 3, ...left }, { lsn: 30 }),
      event('c', { id: 3, n: 1, ...large, words: left.words }),
    ]);
    expect(rows).toEqual([
      { id: 1, n: 2, ...large },
      { id: 2, n: 3, ...large, text: 'new' },
    ]);
    expect(reasons()).toEqual([expect.stringMatching(/value of words.*REPLICA IDENTITY FULL/)]);
  });

  describe('that leave out a large value', () => {
    const at = (lsn, row) => event('u', { id: 1, ...row }, { lsn, ts_ms: lsn });

    it('get it from the replay of the dead letter that set it', async () => {
      const { commit, reasons } = await ingestion({ envelope: 'debezium' });
      const rest = { price: 1.5, tags: ['a', null], place: { x: 2 ** 40, open: true }, note: null };
      await commit([at(1, { n: 1, text: 'first', ...rest, note: 'a' })]);
      await commit([at(2, { n: 'two', text: 'second' }), at(3, { n: 3, text: UNAVAILABLE, ...rest })]);
      const rows = await commit([], { replays: { 1: at(2, { n: 2, text: 'second' }) } });
      expect(rows).toEqual([{ id: 1, n: 3, text: 'second', ...rest }]);
      expect(reasons()).toEqual([]);
    });

    it('do not get it from an old event that is sent again', async () => {
      const { commit } = await ingestion({ envelope: 'debezium' });
      await commit([at(1, { n: 1, text: 'first' }), at(2, { n: 2, text: 'second' })]);
      const rows = await commit([at(1, { n: 1, text: 'first' }), at(3, { n: 3, text: UNAVAILABLE })]);
      expect(rows).toEqual([{ id: 1, n: 3, text: 'second' }]);
    });

    it('are replayed over the insert that arrived after them, but not over a later snapshot', async () => {
      const { commit, reasons } = await ingestion({ envelope: 'debezium' });
      const other = { id: 3, n: 1, text: 'other' };
      await commit([...[1, 2].map((id) => at(5, { id, n: 2, text: UNAVAILABLE })), at(1, other)]);
      expect(reasons()).toHaveLength(2);
      await commit([1, 2].map((id) => at(4, { id, n: 1, text: 'first' })));
      await commit([event('r', { id: 2, n: 9, text: 'copied' })]);
      expect(await commit([], { replays: { 0: null, 1: null } })).toEqual([
        { id: 1, n: 2, text: 'first' },
        { id: 2, n: 9, text: 'copied' },
        other,
      ]);
    });

    it.each([
      { type: 'MERGE_ON_READ', version: 9 },
      ...inLongForm({ type: 'COPY_ON_WRITE', version: 6, ordering: 'n' }),
    ])('give the rows of their source in any order, in %o', async (design) => {
      const random = new Random(design.type);
      const { commit, reasons } = await ingestion({ envelope: 'debezium' }, design);
      const ids = Array.from({ length: 60 }, (_, i) => i + 1);
      const source = new Map(ids.map((id) => [id, { id, n: 1, a: 'a', b: 'b' }]));
      await commit([...source.values()].map((row) => at(1, row)));
      const events = [];
      for (let n = 2; n < 400; n++) {
        const id = random.pick(ids);
        const [row, sent] = [
          { ...source.get(id), n },
          { id, n, a: UNAVAILABLE, b: UNAVAILABLE },
        ];
        for (const column of ['a', 'b']) if (random.chance(0.3)) row[column] = sent[column] = `${column}${n}`;
        source.set(id, row);
        events.push(...Array(random.chance(0.2) ? 2 : 1).fill(at(n, sent)));
      }
      const shuffled = random.shuffled(events);
      let rows;
      while (shuffled.length > 0) rows = await commit(shuffled.splice(0, 130));
      expect(rows).toEqual([...source.values()]);
      expect(reasons()).toEqual([]);
    });
  });

  it('are those of one table, unless a pattern asks for several', async () => {
    const from = (schema, id) => event('c', { id }, { db: 'shop', schema, table: 'orders' });
    const usual = await ingestion({ envelope: 'debezium', table: 'orders' });
    expect(await usual.commit([from('public', 1), from('other', 2)])).toEqual([{ id: 1 }]);

    const { commit } = await ingestion({ envelope: 'debezium', table: 'orders' });
    await commit([from('sales', 1)]);
    const mixed = [from('other', 2), from('sales', 3)];
    await expect(commit(mixed)).rejects.toThrow('of shop.sales.orders and of shop.other.orders');
    await expect(commit(mixed, { table: 'other.orders' })).rejects.toThrow('has rows of shop.sales.orders');
    expect(await commit(mixed, { table: 'sales.orders' })).toEqual([{ id: 1 }, { id: 3 }]);
    expect(await commit(mixed, { table: '*.orders' })).toHaveLength(3);
    const truncation = [event('t', null, { db: 'shop', schema: 'sales', table: 'orders' })];
    await expect(commit(truncation)).rejects.toThrow(/was truncated.*skipGaps/);
  });

  it.each(['json', 'avro'])('have their logical types in %s', async (format) => {
    const [nanos, decimal] = ['io.debezium.time.NanoTimestamp', 'io.debezium.data.VariableScaleDecimal'];
    const rowOf = (value) => ({
      id: 1,
      at: 1_700_000_123_456_000,
      time: 1001,
      price: { scale: 3, value },
      prices: [{ scale: 0, value }],
    });
    const fields = [
      { field: 'id', type: 'int32' },
      { field: 'at', type: 'int64', name: nanos },
      { field: 'time', type: 'int64', name: 'io.debezium.time.NanoTime' },
      { field: 'price', type: 'struct', name: decimal },
      { field: 'prices', type: 'array', items: { type: 'struct', name: decimal } },
    ];
    const value = recordOf('Value', {
      id: 'int',
      at: { type: 'long', 'connect.name': nanos },
      time: { type: 'long', 'connect.name': 'io.debezium.time.NanoTime' },
      price: ['null', { ...recordOf(decimal, { scale: 'int', value: 'bytes' }), 'connect.name': decimal }],
      prices: { type: 'array', items: decimal },
    });
    const avroSchema = recordOf('Envelope', {
      before: ['null', value],
      after: ['null', 'Value'],
      op: 'string',
    });
    const { commit } = await ingestion({
      envelope: 'debezium',
      format,
      ...(format === 'avro' && { avroSchema, framing: 'confluent' }),
    });
    const message =
      format === 'avro'
        ? framed(1, avroSchema, { before: null, after: rowOf(Buffer.from('+y4=', 'base64')), op: 'c' })
        : { schema: { fields: [{ field: 'after', fields }] }, payload: event('c', rowOf('+y4=')) };
    expect(await commit([message])).toEqual([
      {
        id: 1,
        at: '1970-01-20T16:13:20.123456Z',
        time: '00:00:00.000001001',
        price: '-1.234',
        prices: ['-1234'],
      },
    ]);
  });

  it.each([
    ...inLongForm({ version: 9, type: 'MERGE_ON_READ' }),
    { version: 6, type: 'COPY_ON_WRITE', index: 'BUCKET', buckets: 2 },
  ])('delete no row that is newer by its ordering field, in %o', async (design) => {
    const { commit } = await ingestion({ envelope: 'debezium' }, { ...design, ordering: 'ts' });
    await commit([1, 2, 3, 4].map((id) => event('c', { id, ts: 10 })));
    const rows = await commit([
      event('d', { id: 1, ts: 9 }),
      event('d', { id: 2, ts: 10 }),
      // The log has only the key of this row.
      event('d', { id: 3, ts: 0 }),
      event('u', { id: 4, ts: 12 }),
      event('d', { id: 4, ts: 11 }),
      event('c', { id: 5, ts: 7 }),
      event('d', { id: 5, ts: 7 }),
      event('c', { id: 5, ts: 1 }),
    ]);
    expect(rows).toEqual([
      { id: 1, ts: 10 },
      { id: 4, ts: 12 },
      { id: 5, ts: 1 },
    ]);
  });

  it("are ordered by the source's log, also after a failover", async () => {
    const { commit } = await ingestion({ envelope: 'debezium' });
    const at = (pos, file = 'binlog.000900', time = pos) => ({ file, pos, ts_ms: time });
    await commit([event('u', { id: 1, n: 'new' }, at(100)), event('d', { id: 2 }, at(101))]);
    const late = [
      event('d', { id: 1 }, at(99)),
      event('u', { id: 2, n: 'old' }, at(98)),
      event('u', { id: 3, n: 'new' }, at(1000)),
      event('u', { id: 3, n: 'old' }, at(200)),
    ];
    expect(await commit(late)).toEqual([
      { id: 1, n: 'new' },
      { id: 3, n: 'new' },
    ]);
    const anew = (pos) => at(pos, 'binlog.000001', 2000);
    const rows = await commit([
      event('d', { id: 1 }, anew(4)),
      event('u', { id: 3, n: 'a' }, anew(5)),
      event('u', { id: 3, n: 'b' }, anew(6)),
    ]);
    expect(rows).toEqual([{ id: 3, n: 'b' }]);
  });
});

describe('a tombstone', () => {
  it("deletes its key's row, in whichever partition that is", async () => {
    const { commit, reasons } = await ingestion({}, { partitionBy: ['region'] });
    const message = (id, region = 'east') => ({ key: String(id), value: { id, region } });
    await commit([message(1), message(2, 'west'), message(3), message(4)]);
    const long = Buffer.from([0, 0, 0, 0, 0, 0, 0, 3]);
    const keys = ['1', '{"schema": {}, "payload": {"id": 2}}', long, '5', '{"other": 4}'];
    const rows = await commit([
      message(5, 'north'),
      ...keys.map((key) => ({ key, value: null })),
      message(1, 'west'),
    ]);
    expect(rows).toEqual([
      { id: 1, region: 'west' },
      { id: 4, region: 'east' },
    ]);
    expect(reasons()).toEqual([expect.stringContaining('which lacks id')]);
  });

  it('deletes nothing if the topic is keyed by something else', async () => {
    const { commit, reasons } = await ingestion({});
    await commit([
      { key: '2', value: { id: 1, customer: 2 } },
      { key: '1', value: { id: 2, customer: 1 } },
    ]);
    expect(await commit([{ key: '1', value: null }])).toHaveLength(2);
    expect(reasons()).toEqual([expect.stringContaining("the topic's keys are not values of id")]);
  });
});

describe('a replay', () => {
  it("takes its letter's turn among the changes of its key", async () => {
    const { commit, reasons, path } = await ingestion({});
    const bad = (id) => ({ id, n: 'many' });
    await commit([{ id: 1, n: 1 }, bad(1), bad(2), { id: 2, n: 2 }, bad(3), bad(4), bad(5), bad(5)]);
    await commit([
      { id: 3, n: 3 },
      { key: '4', value: null },
    ]);
    await commit([], { replays: { 7: { id: 5, n: 5 } } });
    const replays = Object.fromEntries(
      [
        [1, 1],
        [2, 2],
        [4, 3],
        [5, 4],
        [6, 5],
      ].map(([offset, id]) => [offset, { id, n: 99 }]),
    );
    expect(await commit([], { replays })).toEqual([
      { id: 1, n: 99 },
      { id: 2, n: 2 },
      { id: 3, n: 3 },
      { id: 5, n: 5 },
    ]);
    expect(reasons()).toEqual([]);
    await commit([{ id: 6, n: 6 }]);
    expect(readdirSync(join(path, '.hoodie/.laketender/positions/stream'))).toEqual([]);
  });

  it('wins by a greater ordering value, but not by an equal one, nor over a later delete', async () => {
    const { commit } = await ingestion({}, { ordering: 'ts' });
    const live = [1, 2].map((id) => ({ id, ts: 5, n: 1 }));
    await commit([
      { id: 3, ts: 1, n: 1 },
      ...[1, 2, 3].map((id) => ({ id, ts: 5, n: 'many' })),
      ...live,
      { key: '3', value: null },
    ]);
    const replays = { 1: { id: 1, ts: 6, n: 2 }, 2: { id: 2, ts: 5, n: 2 }, 3: { id: 3, ts: 9, n: 2 } };
    expect(await commit([], { replays })).toEqual([replays[1], live[1]]);
  });
});
