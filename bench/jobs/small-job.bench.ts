import { execFileSync } from 'node:child_process';
import { cpSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '@laketender/contracts/jobs';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it } from 'vitest';
import { Deployment } from '../../testing/service/deployment.ts';
import { printFigure, printHeading, printTimes } from './figures.ts';
import { usageOf } from './usage.ts';

const ROWS = 10_000;
const SAMPLES = 15;
const original = writtenByHudi(ROWS);
const service = Deployment.forThisFile().withEnv({ LAKETENDER_OBSERVE_SECONDS: '30' });

it('times a small compaction from queued to committed', async () => {
  const before = usageOf(service.worker.pid);
  const jobs: Job[] = [];
  const committed: number[] = [];
  const residentMiB: number[] = [];
  for (let n = 0; n <= SAMPLES; n++) {
    const path = join(service.root, `orders-${n}`);
    cpSync(original, path, { recursive: true, preserveTimestamps: true });
    const table = await service.api.register({ path, lock: { provider: 'filesystem' } });
    await sleep(500);
    const job = await service.api.run(table, { service: 'compaction' });
    expect(job).toMatchObject({ state: 'succeeded', attempts: 1, receipt: { verified: true } });
    // The table's last write deletes about 1% of its rows.
    expect(job.receipt?.rows).toBeGreaterThan(0.98 * ROWS);
    jobs.push(job);
    committed.push((await lastCommitMs(path)) - Date.parse(job.createdAt));
    residentMiB.push(usageOf(service.worker.pid).residentMiB);
  }
  const cpuMs = usageOf(service.worker.pid).childrenCpuMs - before.childrenCpuMs;

  const succeeded = jobs.map(
    ({ createdAt, finishedAt }) => Date.parse(finishedAt ?? '') - Date.parse(createdAt),
  );
  printHeading(`A compaction of ${ROWS.toLocaleString('en')} rows, under the writers' lock`);
  printTimes('From queued to committed', committed.slice(1), { below: 1000 });
  printTimes('From queued to succeeded', succeeded.slice(1));
  printFigure("A new worker's first job, to committed", committed[0] ?? NaN, 'ms');
  printFigure('CPU time of the job processes, for each job', cpuMs / jobs.length, 'ms');
  printFigure('Memory of the worker between jobs, at most', Math.max(...residentMiB), 'MiB');
});

/** When the file of the last commit took its name. */
async function lastCommitMs(path: string): Promise<number> {
  const { timeline } = await openTable(path);
  const commit = timeline.completedWrites.findLast(({ action }) => action === 'commit');
  if (!commit) throw new Error(`${path} was not compacted.`);
  return statSync(join(path, timeline.pathOf(commit))).ctimeMs;
}

/** The first call takes a minute, and later ones find the table in the cache. */
function writtenByHudi(rows: number): string {
  const command = ['conformance/python.js', 'bench', '--prepare', '--rows', String(rows)];
  const output = execFileSync(process.execPath, command, { encoding: 'utf8' });
  return output.trim().split('\n').at(-1) ?? '';
}
