import { rmSync, writeFileSync } from 'node:fs';
import type { Job } from '@laketender/contracts/jobs';
import { DUE_TABLE } from '../tables.ts';
import type { Deployment } from './deployment.ts';

/** A table whose lock a writer holds, so that a job on it stays running until the test lets go. */
export async function busyTable(service: Deployment) {
  const path = service.copyOf(DUE_TABLE);
  writeFileSync(`${path}/.hoodie/lock`, '');
  const table = await service.api.register({ path, lock: { provider: 'filesystem' } });
  const waiting = (job: Job, attempt: number) =>
    service.api.jobOnce(
      job,
      ({ attempts, progress }) => attempts === attempt && /Waiting for the lock/.test(progress ?? ''),
    );
  return {
    table,
    job: await waiting(await service.api.compact(table), 1),
    waiting,
    release: () => rmSync(`${path}/.hoodie/lock`),
  };
}
