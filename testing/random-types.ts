import fc from 'fast-check';

const BASIC_TYPES = [
  ['int', fc.integer()],
  ['boolean', fc.boolean()],
  ['string', fc.constantFrom('', 'a', 'bb', 'é')],
  ['string', fc.string()],
  ['long', fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })],
];

export const UNNAMED_TYPES = [
  ...BASIC_TYPES,
  ['string', fc.string({ unit: 'binary', maxLength: 200, size: 'max' })],
  ['string', fc.constant('always the same')],
  ['double', fc.double()],
  ['float', fc.float()],
  ['bytes', fc.uint8Array({ maxLength: 400, size: 'max' }).map((bytes) => Buffer.from(bytes))],
  [{ type: 'int', logicalType: 'date' }, fc.integer({ min: -100_000, max: 100_000 })],
  [{ type: 'int', logicalType: 'time-millis' }, fc.nat(86_399_999)],
  [{ type: 'long', logicalType: 'timestamp-millis' }, fc.bigInt(-(10n ** 12n), 10n ** 13n)],
  [{ type: 'long', logicalType: 'local-timestamp-micros' }, fc.bigInt(-(10n ** 15n), 10n ** 16n)],
];

/** An Avro type of a given depth, with an arbitrary of its values. */
export function typeAndValues(depth, names, primitives = BASIC_TYPES) {
  const leaves = fc.constantFrom(...primitives);
  const inner = () => typeAndValues(depth - 1, names, primitives);
  const types =
    depth === 0
      ? leaves
      : fc.oneof(
          leaves,
          inner().map(([type, values]) => [
            { type: 'array', items: type },
            fc.array(values, { maxLength: 3 }),
          ]),
          inner().map(([type, values]) => [
            { type: 'map', values: type },
            fc.dictionary(fc.constantFrom('a', 'b'), values, { noNullPrototype: true }),
          ]),
          fc.tuple(inner(), inner()).map(([a, b]) => [
            {
              type: 'record',
              name: `R${names.next++}`,
              fields: [
                { name: 'a', type: a[0] },
                { name: 'b', type: b[0] },
              ],
            },
            fc.record({ a: a[1], b: b[1] }, { noNullPrototype: true }),
          ]),
        );
  return fc
    .tuple(types, fc.boolean())
    .map(([[type, values], nullable]) => (nullable ? [['null', type], fc.option(values)] : [type, values]));
}
