import type { Job } from '@laketender/contracts';
import { expect } from 'vitest';
import type { Client } from './client.ts';
import { eventually } from './program.ts';

/** Waits for the two jobs that the demo runs unasked, and checks that each compacted its table. */
export async function demoJobs(api: Client): Promise<Job[]> {
  const started = await eventually(async () => {
    const jobs = await api.all<Job>('/jobs');
    expect(jobs.map(({ table }) => table.name).sort()).toEqual(['v8_mor_pending', 'v9_mor_backlog']);
    return jobs;
  });
  const jobs = await Promise.all(started.map((job) => api.finished(job)));
  for (const job of jobs)
    expect(job, job.reason).toMatchObject({ state: 'succeeded', receipt: { verified: true } });
  return jobs;
}
