import { openTable } from '@laketender/table-format/table/hudi-table';
import { Redis } from 'ioredis';
import { expect, it } from 'vitest';
import { Client, NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { BY_COUNT, liveTable } from '../../../../testing/service/due-table.ts';
import { eventually } from '../../../../testing/service/program.ts';

const service = Deployment.forThisFile();

it('loses no job and doubles none when the replica that schedules is killed and Redis is flushed', async () => {
  const [first] = service.programs;
  let { api } = service;
  const tables = [];
  for (let n = 0; n < 11; n++) {
    tables.push(
      await api.register({
        path: liveTable(service, 3).path,
        lock: NO_LOCK,
        pool: 'late',
        profile: 'olap',
        overrides: BY_COUNT,
      }),
    );
  }
  const jobsIn = (state) => api.all(`/jobs?state=${state}`);
  // Some have a job and some only a place in line, which the other replica must turn into one.
  await eventually(async () => expect(await jobsIn('queued')).toHaveLength(8));
  api = await Client.of(service.listen('api'));
  const redis = new Redis(service.servers.env.REDIS_URL);

  await first.signalGroup('SIGKILL');
  await redis.flushall();
  service.run('worker', '--pool', 'late');
  await eventually(async () => expect((await jobsIn('')).some(({ attempts }) => attempts > 0)).toBe(true));
  await redis.flushall();
  redis.disconnect();

  await eventually(async () => {
    expect(await jobsIn('succeeded')).toHaveLength(tables.length);
    for (const { id } of tables) {
      expect(await api.all(`/tables/${id}/decisions`)).toContainEqual(
        expect.objectContaining({ service: 'compaction', state: 'not-needed' }),
      );
    }
  });

  expect((await jobsIn('')).map(({ table, attempts }) => [table.id, attempts]).sort()).toEqual(
    tables.map(({ id }) => [id, 1]).sort(),
  );
  for (const { path } of tables) {
    expect(
      (await openTable(path)).timeline.instants.filter(({ action }) => action !== 'deltacommit'),
    ).toMatchObject([{ action: 'commit' }]);
  }
});
