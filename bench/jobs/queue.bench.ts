import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { mapConcurrent } from '@laketender/common/concurrency';
import type { Job } from '@laketender/contracts/jobs';
import type { Page } from '@laketender/contracts/paging';
import type { Table } from '@laketender/contracts/tables';
import { expect, it } from 'vitest';
import { Deployment } from '../../testing/service/deployment.ts';
import { printFigure, printHeading } from './figures.ts';
import { usageOf } from './usage.ts';

const TABLES = 100;
const JOBS_PER_TABLE = 10;
const CLIENTS = 4;
const LOCK = { provider: 'filesystem' } as const;
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: '30' });

it('counts the jobs that one API and one worker get through in a second', async () => {
  const tables = await compactedTables();
  const turns = Array.from({ length: JOBS_PER_TABLE }, () => tables).flat();
  const apiPid = service.programs[0]?.pid ?? NaN;
  const [apiBefore, workerBefore] = [usageOf(apiPid), usageOf(service.worker.pid)];

  await mapConcurrent(CLIENTS, turns, (table) => service.api.compact(table));
  const unfinished = async (state: string): Promise<Job[]> =>
    (await service.api.get<Page<Job>>(`/jobs?state=${state}&limit=1`)).items;
  while ((await unfinished('queued')).length + (await unfinished('running')).length > 0) await sleep(500);
  const [api, worker] = [usageOf(apiPid), usageOf(service.worker.pid)];

  const jobs = await service.api.all<Job>('/jobs?state=skipped');
  expect(jobs).toHaveLength(turns.length);
  for (const job of jobs)
    expect(job).toMatchObject({ attempts: 1, reason: 'No file slice has logs to compact.' });
  const start = Math.min(...jobs.map(({ createdAt }) => Date.parse(createdAt)));
  const end = Math.max(...jobs.map(({ finishedAt }) => Date.parse(finishedAt ?? '')));
  const each = (ms: number): number => ms / jobs.length;
  printHeading(`${jobs.length.toLocaleString('en')} compactions with nothing to do, on ${TABLES} tables`);
  printFigure('From the first request to the last end', 1000 / each(end - start), 'jobs/s', { atLeast: 20 });
  printFigure('CPU time of the API, for each job', each(api.cpuMs - apiBefore.cpuMs), 'ms');
  printFigure('CPU time of the worker', each(worker.cpuMs - workerBefore.cpuMs), 'ms');
  printFigure('CPU time of the job processes', each(worker.childrenCpuMs - workerBefore.childrenCpuMs), 'ms');
  printFigure('Memory of the worker afterwards', worker.residentMiB, 'MiB');
});

/** Copies of a table that Hudi wrote, and that we have just compacted. */
async function compactedTables(): Promise<Table[]> {
  const first = await service.api.register({ path: service.copyOf('v9_mor_backlog'), lock: LOCK });
  expect(await service.api.run(first, { service: 'compaction' })).toMatchObject({ state: 'succeeded' });
  const tables: Table[] = [];
  for (let n = 0; n < TABLES; n++) {
    const path = join(service.root, `copy-${n}`);
    cpSync(first.path, path, { recursive: true, preserveTimestamps: true });
    tables.push(await service.api.register({ path, lock: LOCK }));
  }
  return tables;
}
