import type { Derived } from '@laketender/contracts/derived';
import type { Ingestion } from '@laketender/contracts/ingestions';
import type { Job } from '@laketender/contracts/jobs';
import { expect } from 'vitest';
import type { Client } from './client.ts';
import { eventually } from './program.ts';

const EXPECTED = [
  'v8_mor_pending: cleaning',
  // The writer's plan, and then one of ours for the logs that came after it.
  'v8_mor_pending: compaction',
  'v8_mor_pending: compaction',
  'v8_mor_pending: metadata',
  'v9_cow_small_files: clustering',
  'v9_cow_small_files: metadata',
  'v9_mor_backlog: compaction',
];

/** Waits for all the jobs that the demo runs by itself on its still tables, and for what it derives from its stream. */
export function demoJobs(api: Client): Promise<Job[]> {
  return eventually(async () => {
    const jobs = (await api.all<Job>('/jobs')).filter(({ table }) => /^v\d/.test(table.name));
    expect(jobs.map(({ table, service }) => `${table.name}: ${service}`).sort()).toEqual(EXPECTED);
    for (const job of jobs)
      expect(job, job.reason).toMatchObject({ state: 'succeeded', receipt: { verified: true } });
    const [stream] = await api.all<Ingestion>('/ingestions');
    expect(stream).toMatchObject({ name: 'sample_orders', lastError: null });
    expect(stream!.records).toBeGreaterThan(0);
    const derived = [...(await api.all<Derived>('/pipelines')), ...(await api.all<Derived>('/projections'))];
    expect(derived.map(({ lastRefresh }) => (lastRefresh?.upserted ?? 0) > 0)).toEqual([true, true, true]);
    return jobs;
  });
}
