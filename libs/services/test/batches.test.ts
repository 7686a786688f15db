import { expect, it } from 'vitest';
import { Random } from '../../../testing/proof/random.ts';
import { SEED } from '../../../testing/proof/form.ts';
import { batchesOf, workOf } from '../src/service/batches.ts';

const MIB = 2 ** 20;
const unitOf = (mebibytes: number) => ({ slices: [{ baseFile: { size: mebibytes * MIB }, logFiles: [] }] });
const sizesOf = (count: number, mebibytes: number, slots: number, sessions: number) =>
  batchesOf(
    Array.from({ length: count }, () => unitOf(mebibytes)),
    slots,
    sessions,
  ).map((batch) => batch.length);

it('makes ever smaller batches, each of which keeps the sessions of its process busy', () => {
  expect(sizesOf(40, 7, 2, 1)).toEqual([10, 7, 5, 4, 3, 2, 2, 1, 1, 1, 1, 1, 1, 1]);
  expect(sizesOf(40, 7, 2, 4)).toEqual([8, 8, 4, 4, 4, 4, 4, 4]);
  expect(sizesOf(4, 7, 4, 4)).toEqual([1, 1, 1, 1]);
  expect(Math.max(...sizesOf(1000, 127, 2, 1))).toBe(4);
});

it('gives each unit to one batch, and leaves no slot much more than its share', () => {
  const random = new Random(`${SEED} batches`);
  for (let round = 0; round < 200; round++) {
    const units = Array.from({ length: random.between(1, 200) }, () => unitOf(random.between(0, 300)));
    const slots = random.between(2, 32);
    const batches = batchesOf(units, slots, 1);

    expect([new Set(batches.flat()).size, batches.flat().length]).toEqual([units.length, units.length]);
    const loads = Array.from({ length: slots }, () => 0);
    for (const batch of batches)
      loads[loads.indexOf(Math.min(...loads))] += workOf(batch.flatMap(({ slices }) => slices));
    const works = units.map(({ slices }) => workOf(slices));
    expect(Math.max(...loads)).toBeLessThanOrEqual(
      works.reduce((a, b) => a + b) / slots + Math.max(...works),
    );
  }
});
