/** Lengths and counts that a parser must not believe, as fixed-width numbers and as variable-length ones. */
const TRAPS = ['00', '7f', '80', 'ff', '7fffffff', '80000000', 'ffffffff', '00ffffff', 'ffffff7f', '00000001']
  .concat(['feffffff07', 'ffffffff0f', 'feffff7f', 'feffff0f', 'feffffffffffffffff01', 'fcfeffff7f'])
  .map((hex) => Buffer.from(hex, 'hex'));

const EDITS = [
  function flipBit(bytes, at, random) {
    return spliced(bytes, at, 1, Buffer.of((bytes[at] ?? 0) ^ (1 << random.below(8))));
  },
  (bytes, at, random) => spliced(bytes, at, 1, Buffer.of(random.below(256))),
  function overwriteWithTrap(bytes, at, random) {
    const trap = random.pick(TRAPS);
    return spliced(bytes, at, trap.length, trap);
  },
  (bytes, at, random) => spliced(bytes, at, 1, random.pick(TRAPS)),
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at, random) => spliced(bytes, at, random.between(1, 64), Buffer.alloc(0)),
  function copyElsewhere(bytes, at, random) {
    const from = random.below(bytes.length);
    const piece = bytes.subarray(from, from + random.between(1, 64));
    return spliced(bytes, at, piece.length, piece);
  },
  function repeat(bytes, at, random) {
    const piece = bytes.subarray(at, at + random.between(1, 16));
    return spliced(bytes, at, 0, Buffer.concat(Array(2 ** random.between(1, 14)).fill(piece)));
  },
];

/** Up to three edits. Most formats keep their structure at the two ends, so half of the edits fall there. */
export function mutatedBytes(original, random) {
  let bytes = original;
  for (let edits = random.pick([1, 1, 2, 3]); edits > 0; edits--) {
    const near = random.below(Math.min(bytes.length, random.pick([64, 1024, 4200])));
    const at = random.chance(0.5) ? random.below(bytes.length) : random.pick([near, bytes.length - 1 - near]);
    bytes = random.pick(EDITS)(bytes, Math.max(0, at), random);
  }
  return bytes;
}

const VALUES = [
  null,
  true,
  0,
  -1,
  1.5,
  2 ** 31,
  1e300,
  '',
  'null',
  'long',
  '__proto__',
  '../x',
  [],
  [null],
  [[]],
  {},
];

/** Valid JSON, in which one value is gone, or has become another. */
export function mutatedJson(text, random) {
  const root = { value: JSON.parse(text) };
  const slots = [];
  const visit = (holder) => {
    for (const [key, value] of Object.entries(holder)) {
      slots.push({ holder, key, value });
      if (value !== null && typeof value === 'object') visit(value);
    }
  };
  visit(root);
  // Shallow values are few, and matter most.
  const shallow = slots.filter(
    ({ holder }) => holder === root.value || Object.values(root.value).includes(holder),
  );
  const { holder, key } = random.pick(random.chance(0.4) && shallow.length > 0 ? shallow : slots);
  holder[key] = random.chance(0.7)
    ? random.pick([...VALUES, undefined])
    : structuredClone(random.pick(slots).value);
  return JSON.stringify(root.value) ?? '';
}

function spliced(bytes, at, length, piece) {
  return Buffer.concat([bytes.subarray(0, at), piece, bytes.subarray(at + length)]);
}
