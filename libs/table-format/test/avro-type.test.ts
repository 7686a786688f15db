import { expect, it } from 'vitest';
import { avroTypeOf } from '../src/avro/avro-type.ts';

it('reads each long of a timeline file as the nearest number, however large', () => {
  const values = [
    0n,
    1n,
    2n ** 31n,
    2n ** 50n - 1n,
    2n ** 50n,
    2n ** 52n + 1n,
    2n ** 53n + 1n,
    2n ** 63n - 1n,
  ];
  const longs = [...values, ...values.map((value) => -value), -(2n ** 63n)];
  const schema = { type: 'array', items: ['null', 'long'] };
  expect(avroTypeOf(schema, 'number').fromBuffer(avroTypeOf(schema).toBuffer(longs))).toEqual(
    longs.map(Number),
  );
});
