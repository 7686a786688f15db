import type { Table } from '@laketender/contracts/tables';
import type { Instant } from '@laketender/contracts/timeline';
import { expect, it } from 'vitest';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { childOf } from '../../../testing/service/children.ts';
import { Deployment } from '../../../testing/service/deployment.ts';

const service = Deployment.forThisFile();

const compactionsOf = async (table: Table) =>
  (await service.api.all<Instant>(`/tables/${table.id}/timeline`)).filter(({ action }) =>
    /^(commit|compaction)$/.test(action),
  );
const killJobProcess = () => process.kill(childOf(service.worker, 'laketender job'), 'SIGKILL');

it('retries a job whose process is killed, and gives up after the third time', async () => {
  const { table, job, waiting, release } = await busyTable(service);
  for (const attempt of [1, 2, 3]) {
    await waiting(job, attempt);
    killJobProcess();
  }
  expect(await service.api.finished(job)).toMatchObject({
    state: 'failed',
    attempts: 3,
    reason: expect.stringContaining('SIGKILL'),
  });
  release();
  expect(await service.api.run(table, { service: 'compaction' })).toMatchObject({ state: 'succeeded' });
});

it.each([
  ['is stopped', 'SIGTERM', 0],
  ['is killed', 'SIGKILL', 'SIGKILL'],
] as const)(
  'leaves no process behind when the worker %s, and the next worker finishes the job',
  async (_how, signal, status) => {
    const { table, job, release } = await busyTable(service);
    // This waits for its children too.
    expect(await service.worker.signal(signal)).toBe(status);
    release();
    await service.startWorker();
    expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded', attempts: 2 });
    expect(await compactionsOf(table)).toMatchObject([{ state: 'completed' }]);
  },
);
