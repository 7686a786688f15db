import { availableParallelism, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it, onTestFinished } from 'vitest';
import { Fixture } from './fixture.ts';
import { layOut } from './layout.ts';
import { followPasses } from './passes.ts';
import { populate } from './populate.ts';
import { CHANGES, timeProfileChange } from './profile-changes.ts';
import { note, print, rounded, type Figure } from './report.ts';
import { timeRoutes } from './routes.ts';
import { settings } from './settings.ts';
import { soak } from './soak.ts';
import { Stage, type Running } from './stage.ts';
import { percentile } from './statistics.ts';
import { cpuSeconds, peakResidentMib } from './usage.ts';
import { Writers, type Commit } from './writers.ts';

const WARM_UP_MS = 15_000;
/** A commit that has not been seen by then counts as never seen. */
const TIMEOUT_MS = 120_000;

// A missed target is printed. The run fails only if the product did something wrong.
it('measures the control plane over a large fleet', { timeout: 0 }, async () => {
  const stage = await Stage.open();
  onTestFinished(() => stage.close(), 0);
  const fixture = new Fixture(stage.folder);
  const members = layOut(stage.root, settings.FLEET_TABLES);
  await populate(stage, fixture, members);
  note(`${await stage.count('tables')} tables and ${await stage.count('jobs')} jobs are ready.`);

  const running = await stage.start();
  await awaitTallies(stage);
  if (settings.FLEET_CACHE === 'full') await fillCache(stage);
  const writers = new Writers(fixture, running.client, stage.db, members);
  onTestFinished(() => writers.stop());
  const since = new Date().toISOString();
  await sleep(WARM_UP_MS);
  print(await measure(running, writers));
  if (settings.FLEET_SOAK_MINUTES > 0) {
    const first = writers.commits.length;
    print(await soak(running, settings.FLEET_SOAK_MINUTES));
    print(await delaysOf(writers.commits.slice(first)));
  }
  for (const what of Object.keys(CHANGES))
    print([await timeProfileChange(stage, running.client, members, what)]);
  print(peaksOf(running));
  await checkWork(stage, running, since);
});

/** A server that had run for the last month would have closed each of these hours in its time. */
async function awaitTallies(stage: Stage): Promise<void> {
  const missing = `(SELECT max("finishedAt") AS at FROM jobs) AS last
    WHERE NOT EXISTS (SELECT FROM job_tallies WHERE at > last.at - interval '70 minutes')`;
  while ((await stage.count(missing)) > 0) await sleep(500);
  note('The API has tallied the history of jobs.');
}

async function fillCache(stage: Stage): Promise<void> {
  await stage.db.query(`
    UPDATE table_schedules SET "timelineMark" = NULL, "nextObservationAt" = now()
    WHERE "tableId" = ANY (ARRAY(SELECT "tableId" FROM table_schedules ORDER BY 1 FOR NO KEY UPDATE))`);
  while (
    (await stage.count(
      'table_schedules JOIN table_observations USING ("tableId") WHERE "timelineMark" IS NULL AND error IS NULL',
    )) > 0
  )
    await sleep(2000);
  note('The worker has read every table.');
}

async function measure({ client, api, worker }: Running, writers: Writers): Promise<Figure[]> {
  const passesSince = await followPasses(client);
  const [first, start] = [writers.commits.length, performance.now()];
  const [apiCpu, workerCpu] = [cpuSeconds(api.pid), cpuSeconds(worker.pid)];
  const routes = await timeRoutes(client, settings.FLEET_SECONDS);
  const [commits, seconds] = [writers.commits.slice(first), (performance.now() - start) / 1000];
  const coresOf = (pid: number, before: number) => rounded((cpuSeconds(pid) - before) / seconds);
  note(
    `${rounded(commits.length / seconds)} commits a second. The API used ${coresOf(api.pid, apiCpu)} cores, ` +
      `and the worker ${coresOf(worker.pid, workerCpu)}. ` +
      `The load is ${loadavg()[0]} on ${availableParallelism()} cores.`,
  );
  const passes = await passesSince();
  return [
    ...[...routes].map(([name, times]) => ({
      what: `p95 of ${name}`,
      value: percentile(times, 0.95),
      target: 100,
      unit: 'ms',
      detail: `best ${rounded(Math.min(...times))} ms, median ${rounded(percentile(times, 0.5))} ms of ${times.length}`,
    })),
    ...(await delaysOf(commits)),
    passes,
  ];
}

async function delaysOf(commits: Commit[]): Promise<Figure[]> {
  const isAwaited = ({ at, seenAfterMs }: Commit): boolean =>
    seenAfterMs === undefined && Date.now() - at < TIMEOUT_MS;
  while (commits.some(isAwaited)) await sleep(250);
  return [true, false].map((isHinted) => {
    const delays = commits
      .filter(({ table }) => table.sendsHints === isHinted)
      .map(({ seenAfterMs = Infinity }) => seenAfterMs / 1000);
    return {
      what: `${isHinted ? 'Hinted' : 'Unhinted'} commit seen, at worst`,
      value: percentile(delays, 1),
      target: isHinted ? 2 : 60,
      unit: 's',
      detail: `median ${rounded(percentile(delays, 0.5))} s, p95 ${rounded(percentile(delays, 0.95))} s of ${delays.length}`,
    };
  });
}

function peaksOf({ api, worker }: Running): Figure[] {
  return Object.entries({ API: api, worker }).map(([name, { pid }]) => ({
    what: `Peak memory of the ${name}`,
    value: peakResidentMib(pid),
    target: 512,
    unit: 'MiB',
  }));
}

/** The figures count only if the commits were sound, and the worker served them. */
async function checkWork(stage: Stage, { api, worker }: Running, since: string): Promise<void> {
  const { rows: jobs } = await stage.db.query<{ service: string; state: string; count: number }>(
    'SELECT service, state, count(*)::int FROM jobs WHERE "finishedAt" > $1 GROUP BY 1, 2 ORDER BY 1, 2',
    [since],
  );
  note(`Jobs: ${jobs.map(({ service, state, count }) => `${count} ${service} ${state}`).join(', ')}.`);
  expect(jobs).toContainEqual(expect.objectContaining({ service: 'compaction', state: 'succeeded' }));
  expect(jobs.filter(({ state }) => state === 'failed')).toEqual([]);
  const { rows: critical } = await stage.db.query(
    `SELECT findings FROM table_schedules WHERE health = 'critical' LIMIT 3`,
  );
  expect(critical).toEqual([]);
  expect(`${api.output}${worker.output}`.match(/Cannot .*/g)?.slice(0, 10) ?? []).toEqual([]);
}
