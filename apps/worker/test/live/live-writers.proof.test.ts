import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { IS_LONG, report, SEED } from '../../../../testing/proof/form.ts';
import { Random } from '../../../../testing/proof/random.ts';
import { expectAtRest } from '../../../../testing/proof/rest.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { RELEASES, StockHudi } from '../../../../testing/stock-hudi.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_LEASE_SECONDS: '8' });

const WRITES = IS_LONG ? 30 : 4;
const OFTEN = {
  compaction: { deltaCommits: 3 },
  cleaning: { keepCommits: 5, keepHours: 0, everyMinutes: 0 },
  archival: { keepMin: 7, keepMax: 9 },
};

/** Kills the worker, with its job's process, some time into every other job. No job is hit twice. */
async function killWorkers(random, isOver) {
  const seen = new Set();
  let kills = 0;
  while (!isOver()) {
    const [job] = (await service.api.all('/jobs?state=running')).filter(({ id }) => !seen.has(id));
    if (job && seen.add(job.id).size % 2 === 1) {
      await sleep(random.between(500, 3500));
      await service.worker.signalGroup('SIGKILL');
      await service.startWorker();
      kills++;
    }
    await sleep(200);
  }
  return kills;
}

it.each(IS_LONG ? [6, 8, 9] : [9])(
  'fails no write of a busy writer on table version %i, and loses none, while workers are killed',
  { timeout: 1_800_000 },
  async (version) => {
    const name = `busy-${version}`;
    const hudi = new StockHudi(RELEASES[version], service.root);
    onTestFinished(() => hudi.stop());
    await hudi.upsert(name, 200);
    const planner = version < 9 ? 'writer' : 'laketender';
    const table = await service.api.register({
      path: join(service.root, name),
      lock: { provider: 'filesystem' },
      writer: { timezone: 'UTC' },
      profile: 'olap',
      overrides: { ...OFTEN, compaction: { ...OFTEN.compaction, planner } },
    });
    const { settings } = await service.api.get(`/tables/${table.id}/writer-settings`);

    let isOver = false;
    const killing = killWorkers(new Random(`${SEED} ${name}`), () => isOver);
    // A clustering of the partition that the writer changes would only be dropped.
    const clustering = (async () => {
      for (let round = 0; !isOver; round++) {
        const sortBy = [round % 2 ? 'id' : 'amount'];
        await service.api.run(table, { service: 'clustering', partitions: ['west'], sortBy });
        for (let second = 0; second < 45 && !isOver; second++) await sleep(1000);
      }
    })();
    const written = await hudi.churn(name, WRITES, settings, `${SEED}`).finally(() => (isOver = true));
    const [kills] = await Promise.all([killing, clustering]);

    const jobs = await expectAtRest(service.api, table);
    report(`Hudi ${RELEASES[version]}`, { ...written, kills, jobs });
    expect(written).toMatchObject({ acknowledged: WRITES, failures: [] });
    expect(Object.keys(jobs)).toEqual(
      expect.arrayContaining(['compaction', 'clustering', ...(IS_LONG ? ['cleaning', 'archival'] : [])]),
    );
    await hudi.upsert(name, 200);
    await hudi.expectReplay(name);
    await service.api.expecting(200, 'PATCH', `/tables/${table.id}`, { paused: true });
  },
);
