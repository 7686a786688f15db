import fc from 'fast-check';
import { expect, it } from 'vitest';
import { planRowGroups } from '../src/pages/row-groups.ts';

const CODEC = 2;
const sourceOf = (rows) => ({ rows, chunks: [{ codec: CODEC, rawSize: rows * 4, valueCount: rows }] });

/** Source groups, with how often each of their rows is selected. */
const selections = fc.array(
  fc.tuple(
    fc.integer({ min: 1, max: 200 }),
    fc.constantFrom([1], [1], [0], [1, 1, 0], [0, 2], [0, 0, 0, 0, 0, 1]),
  ),
  { minLength: 1, maxLength: 12 },
);

it('puts each row into one group, whose span holds it, fits in memory, and is intact only if it is whole', () => {
  fc.assert(
    fc.property(
      selections,
      fc.integer({ min: 1, max: 300 }),
      fc.integer({ min: 10, max: 5000 }),
      fc.nat(100),
      (given, maxRows, spanBytes, recent) => {
        const times = given.flatMap(([rows, pattern]) =>
          Array.from({ length: rows }, (_, i) => pattern[i % pattern.length]),
        );
        const selection = Int32Array.from(times.flatMap((count, row) => Array(count).fill(row)));
        const edges = given.reduce((all, [rows]) => [...all, all.at(-1) + rows], [0]);
        const end = selection.length;
        const limits = { maxRows, spanBytes, recentStart: Math.floor((end * recent) / 100), codec: CODEC };

        const groups = planRowGroups(
          given.map(([rows]) => sourceOf(rows)),
          selection,
          { start: 0, end },
          limits,
        );

        expect([0, ...groups.map((group) => group.end)]).toEqual([...groups.map(({ start }) => start), end]);
        for (const { start, end: last, from, to, isIntact } of groups) {
          const rows = [...selection.subarray(start, last)];
          expect([rows[0], rows.at(-1)]).toEqual([from, to - 1]);
          if (!isIntact) expect((to - from) * 10).toBeLessThanOrEqual(spanBytes);
          else
            expect(
              edges.includes(from) && edges.includes(to) && rows.every((row, i) => row === from + i),
            ).toBe(true);
        }
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});
