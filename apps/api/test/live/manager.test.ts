import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { Client } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { eventually } from '../../../../testing/service/program.ts';
import { StockHudi } from '../../../../testing/stock-hudi.ts';

const service = Deployment.forThisFile();

it.runIf(IS_LONG)(
  "serves a stock writer's olap and etl tables by their profiles, on two replicas and two pools",
  { timeout: 900_000 },
  async () => {
    const replica = await Client.of(service.listen('api'));
    service.run('worker', '--pool', 'night');
    const spark = new StockHudi('1.2.0', service.root);
    onTestFinished(() => spark.stop());
    const { token } = await service.api.expecting(201, 'POST', '/tokens', { name: 'spark', role: 'writer' });
    const callback = {
      'hoodie.write.commit.callback.on': 'true',
      'hoodie.write.commit.callback.http.url': `${replica.url}/api/v1/hints`,
      'hoodie.write.commit.callback.http.api.key': token,
    };
    async function start(profile, pool) {
      await spark.upsert(profile, 8000);
      const settings = { lock: { provider: 'filesystem' }, writer: { timezone: 'UTC', confirmed: true } };
      return replica.register({ path: join(service.root, profile), profile, pool, ...settings });
    }
    const compactions = (table, count) =>
      eventually(async () => {
        const jobs = await service.api.all(`/jobs?table=${table.id}`);
        expect(jobs).toMatchObject(
          Array(count).fill({
            service: 'compaction',
            state: 'succeeded',
            pool: table.pool,
            requestedBy: 'the scheduler',
          }),
        );
      });
    const waitsAt = (table, deltaCommits) =>
      eventually(async () => {
        const decision = (await replica.all(`/tables/${table.id}/decisions`)).find(
          (each) => each.service === 'compaction',
        );
        expect([decision.state, decision.measures[0].value]).toEqual(['not-needed', deltaCommits]);
      });
    const [olap, etl] = [await start('olap', 'default'), await start('etl', 'night')];

    // Three delta commits are enough for olap, and not for etl.
    for (let n = 0; n < 2; n++) {
      await spark.upsert('olap', 10, callback);
      await spark.upsert('etl', 10);
    }
    await compactions(olap, 1);
    await waitsAt(etl, 3);
    await compactions(etl, 0);
    expect(await (await fetch(`${replica.url}/metrics`)).text()).toMatch(
      /_count\{[^}]*hints[^}]*200[^}]*\} 2/,
    );

    // Logs at half of the base files are.
    await spark.upsert('etl', 8000);
    await compactions(etl, 1);

    // Logs at a tenth of them wait under etl, and are compacted as soon as the table is olap.
    await spark.upsert('etl', 1500);
    await waitsAt(etl, 1);
    await service.api.expecting(200, 'PATCH', `/tables/${etl.id}`, { profile: 'olap' });
    await compactions(etl, 2);

    for (const name of ['olap', 'etl']) await spark.expectReplay(name);
  },
);
