import type { Job } from '@laketender/contracts';
import { expect } from 'vitest';
import type { Client } from './client.ts';
import { eventually } from './program.ts';

/**
 * Waits for the two compactions that the demo runs unasked, and checks that each compacted its table. What else its
 * profiles run depends on the age of the tables, but none of it may fail.
 */
export async function demoJobs(api: Client): Promise<Job[]> {
  const started = await eventually(async () => {
    const jobs = (await api.all<Job>('/jobs')).filter(({ service }) => service === 'compaction');
    expect(new Set(jobs.map(({ table }) => table.name))).toEqual(
      new Set(['v8_mor_pending', 'v9_mor_backlog']),
    );
    return jobs;
  });
  const jobs = await Promise.all(started.map((job) => api.finished(job)));
  for (const job of jobs)
    expect(job, job.reason).toMatchObject({ state: 'succeeded', receipt: { verified: true } });
  expect((await api.all<Job>('/jobs')).filter(({ state }) => state === 'failed')).toEqual([]);
  return jobs;
}
