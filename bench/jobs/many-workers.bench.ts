import { cpSync, mkdtempSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { Job, JobBatch } from '@laketender/contracts/jobs';
import { expect, it, onTestFinished } from 'vitest';
import { Deployment } from '../../testing/service/deployment.ts';
import { Program } from '../../testing/service/program.ts';
import { BUCKET, Minio } from '../../testing/storage/minio.ts';
import { startRelay, type Call } from '../../testing/storage/relay.ts';
import { medianOf, printFigure, printHeading } from './figures.ts';
import { writtenTable } from './written-table.ts';

const BIN = fileURLToPath(new URL('../../bin/laketender.js', import.meta.url));
const FILE_GROUPS = 40;
const ROUNDS = Number(process.env.ROUNDS ?? 3);
const LATENCY_MS = 10;
const UPLINK_KB = Number(process.env.UPLINK_KB ?? 400);
const WARM_UP_UPLINK_KB = 1500;

const minio = Minio.forThisFile();
const service = Deployment.forThisFile(`s3://${BUCKET}`).withEnv({
  LAKETENDER_OBSERVE_SECONDS: '30',
  LAKETENDER_LEASE_SECONDS: '30',
});

it('times a compaction on two workers of one core each, and on one', async () => {
  const original = await writtenTable(2_000_000, FILE_GROUPS);
  await Promise.all([startWorker('one', 0), startWorker('two', 0), startWorker('two', 1)]);
  const compactIn = (pool: string): Promise<Job> => {
    const path = mkdtempSync(join(service.root, 'orders-'));
    cpSync(original, path, { recursive: true, preserveTimestamps: true });
    return compact(path, 'filesystem', pool);
  };
  const [alone, shared]: [Job[], Job[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    alone.push(await compactIn('one'));
    shared.push(await compactIn('two'));
  }

  printHeading(`A compaction of 2 million rows in ${FILE_GROUPS} file groups, on workers of one core each`);
  await printComparison(alone, shared, 2, 1.8);
});

it('times a compaction on 16 workers with a slow store, and on one', async () => {
  const original = await writtenTable(400_000, FILE_GROUPS);
  let uplinkKb = WARM_UP_UPLINK_KB;
  const pools = ['single', ...Array.from({ length: 16 }, () => 'sixteen')];
  await Promise.all(
    pools.map(async (pool, position) => {
      const { port } = await startRelay(
        minio.port,
        slowLink(() => uplinkKb),
      );
      await startWorker(pool, position, { AWS_ENDPOINT_URL: minio.clientSettings(port).endpoint });
    }),
  );
  const compactIn = async (pool: string): Promise<Job> =>
    compact(await minio.upload(original), 'storage', pool);
  // Each process loads the store's client at its first request, which 16 would here have to do on the same cores.
  await compactIn('sixteen');
  uplinkKb = UPLINK_KB;
  const shared = await compactIn('sixteen');
  const alone = await compactIn('single');

  printHeading(
    `A compaction of ${FILE_GROUPS} file groups on S3, with an uplink of ${uplinkKb} KB/s for each worker`,
  );
  printFigure(
    'The upload of one file group',
    (shared.receipt?.after.bytes ?? NaN) / FILE_GROUPS / uplinkKb,
    'ms',
  );
  await printComparison([alone], [shared], 16, 12);
});

/** Starts a worker with one slot, on one core. */
async function startWorker(pool: string, position: number, env: NodeJS.ProcessEnv = {}): Promise<void> {
  const core = String(position % availableParallelism());
  const command = [process.execPath, BIN, 'worker', '--pool', pool, '--concurrency', '1'];
  const worker = new Program('taskset', ['--cpu-list', core, ...command], {
    env: { ...service.environment, ...env },
  });
  onTestFinished(() => worker.dispose());
  await worker.prints(/Taking jobs/);
}

/** Delays every request, and sends the bodies of one worker's requests one after another, at the uplink's rate. */
function slowLink(uplinkKb: () => number): (call: Call) => Promise<'pass'> {
  let freeAt = 0;
  return async ({ headers }) => {
    const bytes = Number(headers['content-length'] ?? headers['x-amz-decoded-content-length'] ?? 0);
    if (bytes > 0) freeAt = Math.max(freeAt, performance.now()) + bytes / uplinkKb();
    await sleep(LATENCY_MS + (bytes > 0 ? freeAt - performance.now() : 0));
    return 'pass';
  };
}

async function compact(path: string, provider: 'filesystem' | 'storage', pool: string): Promise<Job> {
  const { api } = service;
  let job = await api.compact(await api.register({ path, lock: { provider }, pool }));
  while (job.finishedAt === null) job = await api.get(`/jobs/${job.id}?wait=60`);
  expect(job, job.reason).toMatchObject({
    state: 'succeeded',
    attempts: 1,
    receipt: { verified: true, after: { files: FILE_GROUPS } },
  });
  return job;
}

async function printComparison(alone: Job[], shared: Job[], workers: number, atLeast: number): Promise<void> {
  const results = [...alone, ...shared]
    .flatMap(({ receipt }) => receipt?.plans ?? [])
    .map((plan) => 'checksum' in plan && `${plan.rows} ${plan.checksum}`);
  expect(new Set(results).size, 'Every run has the same rows').toBe(1);
  printFigure('On one worker', wallOf(alone), 'ms');
  printFigure('  CPU time', cpuOf(alone), 'ms');
  await printPhases(shared, workers);
  printFigure('Faster by', wallOf(alone) / wallOf(shared), 'times', { atLeast });
}

/** Prints where the time of the median run went. */
async function printPhases(shared: Job[], workers: number): Promise<void> {
  printFigure(`On ${workers} workers`, wallOf(shared), 'ms');
  printFigure('  CPU time', cpuOf(shared), 'ms');
  const job = shared.find((each) => wallOf([each]) === wallOf(shared))!;
  const batches = await service.api.all<JobBatch>(`/jobs/${job.id}/batches`);
  const [first = null] = batches.map(({ startedAt }) => startedAt).sort();
  const last =
    batches
      .map(({ finishedAt }) => finishedAt)
      .sort()
      .at(-1) ?? null;
  const busyMs = batches.reduce((sum, batch) => sum + between(batch.startedAt, batch.finishedAt), 0);
  printFigure('  Staging and planning', between(job.startedAt, first), 'ms');
  printFigure(`  Its ${batches.length} batches`, between(first, last), 'ms');
  printFigure(
    '  Share of that in which a worker has a batch',
    (100 * busyMs) / workers / between(first, last),
    '%',
  );
  printFigure('  The commit', between(last, job.finishedAt), 'ms');
}

function wallOf(jobs: Job[]): number {
  return medianOf(jobs.map((job) => between(job.startedAt, job.finishedAt)));
}

function cpuOf(jobs: Job[]): number {
  return medianOf(jobs.map(({ receipt }) => receipt?.cpuMs ?? NaN));
}

function between(from: string | null, to: string | null): number {
  return Date.parse(to ?? '') - Date.parse(from ?? '');
}
