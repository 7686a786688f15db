import { expect, it } from 'vitest';
import { randomQuestion, randomReport, STEPS } from '../../../testing/derived/random-sql.ts';
import { comparable, Shop } from '../../../testing/derived/shop.ts';
import { IS_LONG, report, sampleOf, SEED } from '../../../testing/proof/form.ts';
import { Random } from '../../../testing/proof/random.ts';
import { scratchFolder } from '../../../testing/tables.ts';
import { derive } from './deriving.ts';

const DESIGNS = [
  { type: 'MERGE_ON_READ', version: 9 },
  { type: 'MERGE_ON_READ', version: 6 },
  { type: 'COPY_ON_WRITE', version: 9 },
];
const HISTORIES = Array.from({ length: IS_LONG ? DESIGNS.length : 1 }, (_, i) => i);
const ROUNDS = IS_LONG ? 7 : 1;

it.each(HISTORIES)(
  'keeps random steps and projections equal to a recomputation, in history %i',
  async (history) => {
    const random = new Random(`${SEED} derived ${history}`);
    const shop = new Shop(random, scratchFolder(), DESIGNS[history]);
    await shop.change('orders', 400);
    await shop.change('customers', 20);
    await shop.savepoint();
    const tables = { orders: shop.pathOf('orders'), customers: shop.pathOf('customers') };

    const kinds = sampleOf(Object.values(STEPS), 3, 'kinds of steps');
    const wanted = [
      ...kinds.map((kind) => kind(random)),
      ...Array.from({ length: IS_LONG ? 4 : 1 }, () => randomReport(random)),
    ];
    const derived = [];
    for (const each of wanted) {
      const table = await derive(tables, each.sql, { key: each.key, ...random.pick(DESIGNS) });
      expect(table.whyFull !== null, `${each.sql}: ${table.whyFull}`).toBe(each.isFull ?? false);
      derived.push({ ...table, wanted: each });
    }

    const counts = { incremental: 0, full: 0, none: 0, rewritten: 0, fromSource: 0 };
    for (let round = 0; round <= ROUNDS; round++) {
      const isRestored = IS_LONG && round === 5;
      if (isRestored) await shop.restore();
      for (let left = round > 0 ? random.between(1, 3) : 0; left > 0; left--) {
        await (random.chance(0.7)
          ? shop.change('orders', random.pick([2, 30, 200]))
          : shop.change('customers', 4));
        if (random.chance(0.3)) await shop.serve(random.pick(['compact', 'cluster']));
      }
      for (const { wanted, refresh, rows, ask } of derived) {
        const { mode, reason } = await refresh();
        counts[mode]++;
        if (round > 0 && !isRestored && !wanted.isFull)
          expect(mode, `${wanted.sql}: ${reason}`).not.toBe('full');
        expect(comparable(await rows()), wanted.sql).toEqual(
          comparable((await shop.answer(wanted.sql)).rows),
        );

        for (let left = wanted.key ? 0 : 5; left > 0; left--) {
          const isBeyond = left === 1;
          const { sql, isOrdered } = randomQuestion(random, wanted, isBeyond);
          const [{ verdicts, ...answer }, expected] = [await ask(sql), await shop.answer(sql)];
          const context = `${sql}\nof ${wanted.sql}\n${verdicts[0].reason}`;
          if (!isBeyond) expect(verdicts[0].outcome, context).toBe('used');
          counts[verdicts[0].outcome === 'used' ? 'rewritten' : 'fromSource']++;
          expect({ ...answer, rows: comparable(answer.rows, isOrdered) }, context).toMatchObject({
            ...expected,
            rows: comparable(expected.rows, isOrdered),
          });
        }
      }
    }
    expect(counts.incremental).toBeGreaterThan(derived.length / 2);
    report(`derived tables, history ${history}`, counts);
  },
  IS_LONG ? 3_600_000 : 300_000,
);
