import { existsSync, readdirSync, renameSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { jobSchema, type Job } from '@laketender/contracts/jobs';
import type { Table } from '@laketender/contracts/tables';
import type { FileSlice, Instant } from '@laketender/contracts/timeline';
import { expect, it, vi } from 'vitest';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { childOf } from '../../../testing/service/children.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { eventually } from '../../../testing/service/program.ts';
import { caseOf, scratchFolder } from '../../../testing/tables.ts';

const service = Deployment.forThisFile().observingRarely();

const register = (name: string, settings = {}) =>
  service.api.register({ path: service.copyOf(name), lock: NO_LOCK, ...settings });
const run = async (table: Table) => service.api.finished(await service.api.compact(table));
const jobsOf = (table: Table) => service.api.all<Job>(`/jobs?table=${table.id}&state=`, 1);
const compactionsOf = async (table: Table) =>
  (await service.api.all<Instant>(`/tables/${table.id}/timeline`)).filter(({ action }) =>
    /^(commit|compaction)$/.test(action),
  );

it('compacts a table, keeps a receipt that matches storage, and then has nothing to do', async () => {
  const table = await register('v9_mor_backlog');
  const before = table.observation;
  const job = jobSchema.parse(await run(table));
  expect(job).toMatchObject({ state: 'succeeded', attempts: 1, requestedBy: 'admin', progress: null });

  const slices = await service.api.all<FileSlice>(`/tables/${table.id}/file-slices`);
  expect(slices.flatMap(({ logFiles }) => logFiles)).toEqual([]);
  expect(job.receipt).toMatchObject({
    verified: true,
    rows: caseOf('v9_mor_backlog').rows,
    before: { files: before.fileGroups + before.logFiles, bytes: before.baseBytes + before.logBytes },
    after: { files: slices.length, bytes: slices.reduce((sum, { baseBytes }) => sum + baseBytes, 0) },
  });
  expect(await compactionsOf(table)).toMatchObject([
    { time: job.receipt?.plans[0]?.instant, state: 'completed' },
  ]);
  await eventually(async () =>
    expect((await service.api.get<Table>(`/tables/${table.id}`)).observation.logFiles).toBe(0),
  );

  const again = await run(table);
  expect(again).toMatchObject({
    state: 'skipped',
    receipt: null,
    reason: expect.stringContaining('No file slice'),
  });
  expect(await jobsOf(table)).toEqual([again, job]);
  expect(await service.api.all(`/jobs?table=${table.id}&state=skipped`)).toEqual([again]);
});

it("totals the writer's pending plan and its own in one receipt", async () => {
  const { receipt } = await run(await register('v8_mor_pending'));
  const [theirs, ours] = receipt?.plans ?? [];
  expect([theirs?.plannedBy, ours?.plannedBy]).toEqual(['writer', 'laketender']);
  expect(receipt?.before.files).toBe(theirs!.before.files + ours!.before.files);
});

it("runs a writer's pending plan by itself under olap, but not under observe", async () => {
  const observed = await register('v8_mor_pending');
  const served = await register('v8_mor_pending', { profile: 'olap' });
  const job = await service.api.finished(
    await eventually(async () => jobSchema.parse((await jobsOf(served)).at(-1))),
  );
  expect(job).toMatchObject({ state: 'succeeded', requestedBy: 'the scheduler' });
  expect(job.receipt?.plans).toMatchObject([
    { plannedBy: 'writer', instant: served.observation.pendingCompactions[0] },
  ]);
  expect(await jobsOf(observed)).toEqual([]);
});

it('makes one job of requests that share an Idempotency-Key, and refuses the key for another request', async () => {
  const table = await register('v6_mor_no_mdt');
  const key = { 'idempotency-key': 'nightly 2026-01-01' };
  const jobs = await Promise.all([1, 2, 3, 4, 5].map(() => service.api.compact(table, key)));
  const job = await service.api.finished(jobs[0]!);
  expect(jobs.map(({ id }) => id)).toEqual(Array(5).fill(job.id));
  expect(await service.api.compact(table, key)).toEqual(job);
  const other = { service: 'compaction', pendingOnly: true };
  expect((await service.api.send('POST', `/tables/${table.id}/jobs`, other, key)).status).toBe(422);
  expect(await jobsOf(table)).toEqual([job]);
});

it('fails a job that can never run, with a code, and opens a finding', async () => {
  const table = await register('v9_mor_payload_custom');
  expect(await run(table)).toMatchObject({ state: 'failed', code: 'unsupported', attempts: 1 });
  await eventually(async () =>
    expect((await service.api.get(`/tables/${table.id}/examination`)).findings).toContainEqual(
      expect.objectContaining({ rule: 'unsafe-merge' }),
    ),
  );
});

it('skips a job that must wait for a write, with its reason and no retry', async () => {
  const table = await register('v6_mor_failed_write');
  expect(await run(table)).toMatchObject({
    state: 'skipped',
    code: 'table-busy',
    attempts: 1,
    reason: expect.stringMatching(/^Refused: /),
  });
  expect(await compactionsOf(table)).toEqual([]);
});

it('fails on a damaged file, names it, and does not retry', async () => {
  const table = await register('v9_mor_backlog');
  const [slice] = await service.api.all<FileSlice>(`/tables/${table.id}/file-slices`);
  const file = `${table.path}/${slice?.partition}/${slice?.baseFile}`;
  writeFileSync(file, Buffer.alloc(statSync(file).size));
  expect(await run(table)).toMatchObject({
    state: 'failed',
    attempts: 1,
    reason: expect.stringContaining(file),
  });
});

it('writes nothing through a link to the outside that appeared after registration', async () => {
  const table = await register('v9_mor_backlog');
  const [slice] = await service.api.all<FileSlice>(`/tables/${table.id}/file-slices`);
  const [partition, outside] = [`${table.path}/${slice?.partition}`, `${scratchFolder()}/partition`];
  renameSync(partition, outside);
  symlinkSync(outside, partition);
  const files = readdirSync(outside);
  expect(await run(table)).toMatchObject({
    state: 'failed',
    reason: expect.stringContaining('LAKETENDER_TABLE_ROOTS'),
  });
  expect(readdirSync(outside)).toEqual(files);
});

it('runs one job at a time on a table, and meanwhile serves other tables', async () => {
  const { table, job, release } = await busyTable(service);
  const second = await service.api.compact(table);
  expect(await run(await register('v6_mor_no_mdt'))).toMatchObject({ state: 'succeeded' });
  expect(await service.api.get(`/jobs/${second.id}`)).toMatchObject({ state: 'queued', attempts: 0 });
  expect((await service.api.send('DELETE', `/tables/${table.id}`)).status).toBe(409);

  release();
  expect(await service.api.finished(job)).toMatchObject({ state: 'succeeded' });
  expect(await service.api.finished(second)).toMatchObject({ state: 'skipped' });
});

it('skips a queued job whose table has lost its lock since', async () => {
  const { table, release } = await busyTable(service);
  const second = await service.api.compact(table);
  await service.api.expecting(200, 'PATCH', `/tables/${table.id}`, { lock: null });
  release();
  expect(await service.api.finished(second)).toMatchObject({
    state: 'skipped',
    code: 'not-allowed',
    reason: expect.stringContaining('No lock'),
  });
});

it('cancels a queued job at once, and a running one through its worker, which leaves nothing behind', async () => {
  const { table, job, release } = await busyTable(service);
  const queued = await service.api.compact(table);
  expect(await service.api.cancel(queued)).toMatchObject({
    state: 'cancelled',
    attempts: 0,
    reason: 'Cancelled by admin before it started.',
  });

  const child = childOf(service.worker, 'laketender job');
  expect(await service.api.cancel(job)).toMatchObject({ cancelledBy: 'admin' });
  const cancelled = await service.api.finished(job);
  expect(cancelled).toMatchObject({ state: 'cancelled', attempts: 1, reason: 'Cancelled by admin.' });
  expect(() => process.kill(child, 0)).toThrow('ESRCH');
  expect(await service.api.cancel(job)).toEqual(cancelled);
  expect(await compactionsOf(table)).toEqual([]);

  release();
  const next = await run(table);
  expect(next.state).toBe('succeeded');
  expect((await service.api.send('POST', `/jobs/${next.id}/cancel`)).body).toMatchObject({
    status: 409,
    detail: expect.stringContaining('succeeded'),
  });
});

it("shows a job's log while it runs, and in pages afterwards", async () => {
  const { job, release } = await busyTable(service);
  await eventually(async () =>
    expect((await service.api.logOf(job)).at(-1)?.text).toContain('Waiting for the lock'),
  );
  release();
  const { reason } = await service.api.finished(job);
  const log = await service.api.logOf(job, 2);
  expect(log.map(({ number }) => number)).toEqual(log.map((_, position) => position + 1));
  expect([log[0]?.text, log.at(-1)?.text]).toEqual([
    expect.stringContaining('Attempt 1 started'),
    `Attempt 1 succeeded. ${reason}`,
  ]);
  expect(await service.api.all(`/jobs/${job.id}/log?after=2`)).toEqual(log.slice(2));
});

it('answers a dry run while another job holds the table', async () => {
  const { table, job, release } = await busyTable(service);
  const dryRun = await service.api.run(table, { service: 'compaction', dryRun: true });
  expect(dryRun.preview?.plans).toMatchObject([{ instant: null }]);
  expect(await service.api.all(`/jobs?table=${table.id}&dryRun=false&service=compaction`)).toMatchObject([
    { id: job.id, state: 'running' },
  ]);
  release();
  await service.api.finished(job);
});

it.runIf(IS_LONG)(
  "succeeds, and frees the writers' lock, when its worker and its process die just after the commit",
  async () => {
    const { table, job, release } = await busyTable(service);
    const child = childOf(service.worker, 'laketender job');
    process.kill(service.worker.pid, 'SIGSTOP');
    release();
    await vi.waitUntil(
      () => readdirSync(`${table.path}/.hoodie/timeline`).some((name) => name.endsWith('.commit')),
      { interval: 2, timeout: 100_000 },
    );
    process.kill(child, 'SIGKILL');
    await service.worker.signal('SIGKILL');
    await service.startWorker();

    const recovered = await service.api.finished(job);
    const compactions = await compactionsOf(table);
    expect(compactions).toMatchObject([{ state: 'completed' }]);
    expect(recovered).toMatchObject({
      state: 'succeeded',
      attempts: 2,
      receipt: null,
      recovered: [`the compaction ${compactions[0]?.time}`],
    });
    expect(existsSync(`${table.path}/.hoodie/lock`)).toBe(false);
  },
);
