import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '@laketender/contracts/jobs';
import { expect, it } from 'vitest';
import { Client } from '../../testing/service/client.ts';
import { Deployment } from '../../testing/service/deployment.ts';
import { BY_COUNT, liveTable } from '../../testing/service/due-table.ts';
import { eventually } from '../../testing/service/program.ts';
import { printHeading, printTimes } from './figures.ts';

const SAMPLES = 20;
// With observations this rare, only the callback can have started a job.
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: '3600' });

it('times a commit callback to the start of the job that it makes due', async () => {
  const follower = await Client.of(service.listen('api'));
  const started: number[] = [];
  const ended: number[] = [];
  for (let n = 0; n < SAMPLES; n++) {
    const { path, commit } = liveTable(service, 2);
    const table = await follower.register({
      path,
      lock: { provider: 'filesystem' },
      writer: { confirmed: true },
      profile: 'olap',
      overrides: BY_COUNT,
    });
    // Each sample meets the scheduler's loops at another point.
    await sleep(1000 + n * 37);
    commit();
    const calledAt = Date.now();
    await follower
      .as(undefined)
      .expecting(200, 'POST', '/hints', { basePath: path }, { 'hudi-callback-key': follower.token ?? '' });
    const job = await eventually(async () => {
      const [found] = await follower.all<Job>(`/jobs?table=${table.id}`);
      expect(found?.state).toBe('succeeded');
      return found;
    });
    started.push(Date.parse(job?.startedAt ?? '') - calledAt);
    ended.push(Date.parse(job?.finishedAt ?? '') - calledAt);
  }
  printHeading('From a commit callback to its job');
  printTimes('To the start', started);
  printTimes('To the end', ended);
});
