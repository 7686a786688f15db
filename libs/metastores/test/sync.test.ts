import { parseSchema } from '@laketender/table-format/avro/table-schema';
import { describe, expect, it } from 'vitest';
import { newEntryOf, schemaChangeOf } from '../src/sync/definition.ts';
import { partitionsAt, registeredIn } from '../src/sync/partitions.ts';

const TIMESTAMP = { type: 'long', logicalType: 'timestamp-micros' };
const schemaOf = (types) =>
  parseSchema(
    JSON.stringify({
      type: 'record',
      name: 'r',
      fields: Object.entries(types).map(([name, type]) => ({ name, type })),
    }),
    'test',
  );
const entryOf = (types, partitionFields = []) =>
  newEntryOf(
    { database: 'd', name: 't', location: 's3://lake/t' },
    { type: 'COPY_ON_WRITE', partitionFields },
    schemaOf(types),
    false,
  );
const typesOf = ({ columns }) =>
  Object.fromEntries(
    columns.filter(({ name }) => !name.startsWith('_hoodie')).map(({ name, type }) => [name, type]),
  );

describe("an entry's columns", () => {
  it("have Hive's types, and leave the partition keys out", () => {
    const entry = entryOf(
      {
        Id: 'long',
        day: { type: 'int', logicalType: 'date' },
        price: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 },
        stops: {
          type: 'array',
          items: { type: 'record', name: 'stop', fields: [{ name: 'at', type: ['null', TIMESTAMP] }] },
        },
        tags: { type: 'map', values: 'bytes' },
      },
      ['day', 'source'],
    );

    expect(typesOf(entry)).toEqual({
      id: 'bigint',
      price: 'decimal(9,2)',
      stops: 'array<struct<at:timestamp>>',
      tags: 'map<string,binary>',
    });
    expect(entry.partitionKeys).toEqual([
      { name: 'day', type: 'date' },
      { name: 'source', type: 'string' },
    ]);
  });

  it("are left alone where they differ only by their maker's choices", () => {
    const columns = [
      { name: 'at', type: 'bigint' },
      { name: 'code', type: 'varchar(3)' },
      { name: 'rank', type: 'smallint' },
    ];

    expect(
      schemaChangeOf(
        { ...entryOf({ id: 'int' }), columns },
        schemaOf({ at: TIMESTAMP, Code: 'string', rank: 'int' }),
      ),
    ).toBeUndefined();
  });

  it('declare a new timestamp as the others are, and follow a wider type', () => {
    const entry = {
      ...entryOf({ id: 'int' }),
      columns: [
        { name: 'id', type: 'int' },
        { name: 'at', type: 'bigint' },
      ],
    };

    const change = schemaChangeOf(entry, schemaOf({ id: 'long', at: TIMESTAMP, until: TIMESTAMP }));

    expect(change.columns.map(({ name, type }) => `${name} ${type}`)).toEqual([
      'id bigint',
      'at bigint',
      'until bigint',
    ]);
  });

  it('give Spark a long schema in parts that the metastore can hold, and leave no part of the old one', () => {
    const wide = entryOf(Object.fromEntries(Array.from({ length: 200 }, (_, at) => [`column_${at}`, 'int'])));
    const partsOf = ({ parameters }) =>
      Object.entries(parameters)
        .filter(([name]) => name.includes('.part.'))
        .map(([, part]) => part);

    expect(partsOf(wide).map(({ length }) => length <= 4000)).toEqual([true, true, true, true]);
    expect(JSON.parse(partsOf(wide).join('')).fields).toHaveLength(205);
    expect(partsOf(schemaChangeOf(wide, schemaOf({ id: 'int' })))).toHaveLength(1);
  });
});

describe("a new partition's values", () => {
  const valuesAt = (path, keys, { known = [], isUrlEncoded = false } = {}) => {
    const entry = entryOf({ id: 'int' }, keys);
    const partitions = known.map(([at, ...values]) => ({ location: `s3a://lake/t/${at}`, values }));
    return partitionsAt([path], entry, registeredIn(entry, partitions), {
      isUrlEncoded,
      isHiveStyle: false,
    })[0].values;
  };

  it.each([
    ['east', ['region'], ['east']],
    ['region=east/day=a=b', ['region', 'day'], ['east', 'a=b']],
    ['2024/01/31', ['day'], ['2024-01-31']],
    ['a%2Fb', ['name'], ['a%2Fb']],
    ['k=v', ['name'], ['k=v']],
  ])('come from the path %s', (path, keys, values) => {
    expect(valuesAt(path, keys)).toEqual(values);
  });

  it('are decoded as those of the other partitions are', () => {
    expect(valuesAt('c%2Fd', ['name'], { isUrlEncoded: true })).toEqual(['c/d']);
    expect(valuesAt('c%2Fd', ['name'], { isUrlEncoded: true, known: [['a%2Fb', 'a%2Fb']] })).toEqual([
      'c%2Fd',
    ]);
  });

  it("lose a name that is not their key's only if the other partitions do", () => {
    expect(valuesAt('y=2025', ['year'], { known: [['y=2024', '2024']] })).toEqual(['2025']);
  });

  it('are refused if another folder has them', () => {
    expect(() => valuesAt('v', ['name'], { known: [['k=v', 'v']] })).toThrow(
      'The folders k=v and v have the same values',
    );
  });

  it('are not guessed if the other partitions have theirs by another rule', () => {
    expect(() => valuesAt('2024/02/01', ['day'], { known: [['2024/01/31', '20240131']] })).toThrow(
      'from a path such as 2024/01/31',
    );
    expect(() => valuesAt('a/b/c', ['x', 'y'])).toThrow('Cannot tell the values of x, y');
  });
});
