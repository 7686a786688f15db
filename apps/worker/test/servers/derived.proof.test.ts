import { join } from 'node:path';
import { expect, it } from 'vitest';
import { randomQuestion, randomReport, STEPS } from '../../../../testing/derived/random-sql.ts';
import { becomes } from '../../../../testing/derived/settling.ts';
import { comparable, LOCKING, Shop } from '../../../../testing/derived/shop.ts';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { Random } from '../../../../testing/proof/random.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { timelineGets } from '../../../../testing/service/timeline-gets.ts';

const deployment = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '5' });
const ROUNDS = 24;
/** A write is begun, under way, or committed and not yet reported. */
const MOMENTS = [/commit\.requested$/, /\.inflight$/, /\d\.(delta)?commit$/];

it.runIf(IS_LONG)(
  'keeps a random pipeline and projection equal to a recomputation, with workers killed mid-refresh',
  async () => {
    const [{ api, root }, random] = [deployment, new Random(`${SEED} killed refreshes`)];
    const shop = new Shop(random, root, { type: 'MERGE_ON_READ', version: 9 });
    await shop.change('orders', 400);
    await shop.change('customers', 20);
    for (const name of ['orders', 'customers'])
      await api.register({ name, path: shop.pathOf(name), lock: LOCKING.lock });

    const silver = 'SELECT * FROM orders WHERE qty <> 3';
    const kinds = Object.values(STEPS);
    const steps = [
      { name: 'silver', sql: silver, key: ['id'], whole: silver },
      ...kinds.map((kind, i) => {
        const { sql, key } = kind(random);
        const own = sql.replace(/\borders\b/g, 'silver');
        return {
          name: `gold${i}`,
          sql: own,
          key,
          whole: `WITH silver AS (${silver}) FROM (${own.replace(/;$/, '')}\n)`,
        };
      }),
    ];
    for (const { name, sql, key } of steps)
      await api.expecting(201, 'POST', '/pipelines', { name, sql, target: { path: join(root, name), key } });
    const projection = randomReport(random);
    await api.expecting(201, 'POST', '/projections', {
      name: 'report',
      sql: projection.sql,
      path: join(root, 'report'),
    });

    const counts = { kills: 0, rewritten: 0, fromSource: 0 };
    const ask = async () => {
      const { sql, isOrdered } = randomQuestion(random, projection);
      const { rows, answeredFrom } = await api.query(sql);
      expect(comparable(rows, isOrdered), `${sql} from ${answeredFrom}`).toEqual(
        comparable((await shop.answer(sql)).rows, isOrdered),
      );
      counts[answeredFrom === 'source' ? 'fromSource' : 'rewritten']++;
      return answeredFrom;
    };
    for (let round = 0; round < ROUNDS; round++) {
      const victim =
        round < 3 ? ['silver', 'gold0', 'report'][round] : random.pick(['silver', 'gold0', 'report']);
      const killed = timelineGets(join(root, victim), MOMENTS[(round + SEED) % 3]).then(() =>
        deployment.worker.signalGroup('SIGKILL'),
      );
      await shop.change('orders', 150);
      if (random.chance(0.5)) await shop.change('customers', 4);
      await killed;
      counts.kills++;
      await deployment.startWorker();
      await ask();

      for (const { name, whole } of steps) {
        const { columns, rows } = await shop.answer(whole);
        await eventually(async () =>
          expect(comparable((await api.query(`SELECT ${columns} FROM ${name}`)).rows), whole).toEqual(
            comparable(rows),
          ),
        );
        await becomes(api, `/pipelines/${name}`, { state: 'current' });
      }
      await becomes(api, '/projections/report', { state: 'current' });
      await eventually(async () => expect(await ask()).toBe('report'));
    }
    // A rebuild would hide a change that was taken twice.
    for (const route of ['/pipelines/silver', '/projections/report']) {
      const modes = (await api.all(`${route}/refreshes`))
        .map(({ mode }) => mode)
        .filter((mode) => mode !== 'failed');
      expect(modes.slice(0, -1), route).not.toContain('full');
    }
    report('killed refreshes', counts);
  },
);
