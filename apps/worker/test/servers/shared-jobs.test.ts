import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { Job, JobBatch } from '@laketender/contracts/jobs';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { Redis } from 'ioredis';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { dataFilesOf, expectIndexesMatchStorage } from '../../../../testing/cleaning.ts';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { comparableRows, readRows } from '../../../../testing/rows.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { Gates } from '../../../../testing/service/gates.ts';
import { eventually, Program } from '../../../../testing/service/program.ts';
import { compactTable } from '../../../../testing/services.ts';
import { RELEASES, StockHudi } from '../../../../testing/stock-hudi.ts';
import { useTestAwsEnvironment } from '../../../../testing/storage/aws-environment.ts';
import { BUCKET, Minio } from '../../../../testing/storage/minio.ts';
import { copyOfTable, expectedLinesOf, scratchFolder } from '../../../../testing/tables.ts';

const TABLE = 'v9_mor_backlog';
const COMPACTION = { service: 'compaction' } as const;
const ONE_SLOT = ['--concurrency', '1'];
useTestAwsEnvironment({});
const gates = Gates.forThisFile();
const service = Deployment.forThisFile(`s3://${BUCKET}`)
  .observingRarely()
  .withWorkFlags(...ONE_SLOT)
  .withEnv({
    ...gates.env,
    LAKETENDER_SHARE_ABOVE: '1KB',
    AWS_SECRET_ACCESS_KEY: 'not the stored one',
    LAKETENDER_SECRET_KEY: 'a key that is long enough',
  });
const killed = new Set<number>();

beforeEach(async () => {
  // The first program is the API.
  const workers = service.programs.slice(1).filter(({ pid }) => !killed.has(pid));
  if (workers.length < 2) await service.startWorker();
});

const batchesOf = ({ id }: Job) => service.api.all<JobBatch>(`/jobs/${id}/batches`, 1);
const logOf = async (job: Job) => (await service.api.logOf(job)).map(({ text }) => text).join('\n');
const workerOf = ({ workerPid }) => service.programs.find(({ pid }) => pid === workerPid)!;
const bookkeepingOf = (path: string) =>
  readdirSync(join(path, '.hoodie'), { recursive: true }).filter((name) => /^\.temp\/|results-/.test(name));

function kill(worker: Program): Promise<unknown> {
  killed.add(worker.pid);
  return worker.signalGroup('SIGKILL');
}

/** Starts a job, and holds both its own process and another worker's batch, the latter after one file. */
async function heldJob(
  path = service.copyOf(TABLE),
  request: object = COMPACTION,
  afterFiles = 1,
  hasMasks = false,
) {
  gates.close('job');
  gates.close('batch', afterFiles);
  const table = await service.api.register({ path, lock: NO_LOCK });
  if (hasMasks)
    await service.api.expecting(200, 'PUT', `/tables/${table.id}/masks`, { masks: { note: 'redact' } });
  const job = await service.api.submit(table, request);
  return { path, job, own: await gates.held('job'), other: await gates.held('batch') };
}

/** The table has its rows, and of the job's instant only the files that its commit names. */
async function expectRewritten(path: string, job: Job, name = TABLE): Promise<Job> {
  const ended = await service.api.finished(job);
  expect(ended, ended.reason).toMatchObject({ state: 'succeeded', receipt: { verified: true } });
  const [plan] = ended.receipt!.plans;
  const committed =
    plan.fileGroups?.map(({ baseFile }) => baseFile) ?? plan.groups.flatMap(({ baseFiles }) => baseFiles);
  const stored = readdirSync(path, { recursive: true }).filter((file) =>
    file.endsWith(`_${plan.instant}.parquet`),
  );
  expect(stored.map((file) => basename(file)).sort()).toEqual(committed.sort());
  expect(await readRows(path, { readOptimized: true })).toEqual(comparableRows(expectedLinesOf(name)));
  expect(bookkeepingOf(path)).toEqual([]);
  await expectIndexesMatchStorage(path);
  return ended;
}

it('compacts on two workers in one commit, with the result of one process and the cost of both', async () => {
  const { path, job, other } = await heldJob();
  const running = (await batchesOf(job)).filter(({ state }) => state === 'running');
  expect(new Set(running.map(({ worker }) => worker)).size).toBe(2);
  gates.open('batch');
  gates.open('job');

  const { receipt, attempts } = await expectRewritten(path, job);

  const [alone] = (await compactTable(copyOfTable(TABLE), { lock: NO_LOCK })).receipts;
  const { rows, checksum, before } = alone;
  const batches = await batchesOf(job);
  expect([attempts, receipt!.plans]).toMatchObject([
    1,
    [{ rows, checksum, before, sharing: { batches: batches.length, workers: 2, reruns: 0 } }],
  ]);
  expect(batches.reduce((sum, { bytes }) => sum + bytes, 0)).toBe(before.bytes);
  expect(batches.filter(({ state }) => state !== 'done')).toEqual([]);
  const log = await logOf(job);
  expect(log).toContain(`Verified ${alone.fileGroups.length} of ${alone.fileGroups.length}`);
  expect(log).toMatch(new RegExp(`rows, on .*:${other.workerPid}$`, 'm'));
});

it('stops every batch on a cancel, and leaves the table as it was', async () => {
  const path = service.copyOf(TABLE);
  const before = dataFilesOf(path);
  const { job, other } = await heldJob(path);

  await service.api.cancel(job);
  gates.open('job');
  expect(await service.api.finished(job)).toMatchObject({ state: 'cancelled' });
  gates.open('batch');
  await workerOf(other).prints(new RegExp(`of job ${job.id} was stopped`));

  expect([dataFilesOf(path), bookkeepingOf(path)]).toEqual([before, []]);
  expect((await batchesOf(job)).map(({ state }) => state)).toContain('stopped');
});

it('runs only the batch again whose process is killed, and deletes what that had published', async () => {
  const { path, job, other } = await heldJob();
  process.kill(other.pid, 'SIGKILL');
  gates.open('batch');
  gates.open('job');

  expect(await expectRewritten(path, job)).toMatchObject({
    attempts: 1,
    receipt: { plans: [{ sharing: { reruns: 1 } }] },
  });
});

describe.runIf(IS_LONG)('in the long form', () => {
  const minio = Minio.forThisFile();

  it('finishes without a worker that is killed, and Hudi reads the result and writes on it', async () => {
    const { path, job, other } = await heldJob();
    await kill(workerOf(other));
    gates.open('job');

    expect(await expectRewritten(path, job)).toMatchObject({
      attempts: 1,
      receipt: { plans: [{ sharing: { workers: 1, reruns: 1 } }] },
    });
    const hudi = new StockHudi(RELEASES[9], scratchFolder());
    onTestFinished(() => hudi.stop());
    await hudi.judge(TABLE, path, 'reads', 'upserts');
  });

  it.each([
    [TABLE, COMPACTION, 1],
    ['v9_mor_record_index', { service: 'clustering', sortBy: ['id'] }, 0],
  ])('lets a frozen worker add nothing to %s when it wakes', async (name, request, afterFiles) => {
    const { path, job, other } = await heldJob(service.copyOf(name), request, afterFiles);
    const frozen = workerOf(other);
    void frozen.signalGroup('SIGSTOP');
    gates.open('job');
    await expectRewritten(path, job, name);

    gates.open('batch');
    // Its process tries to publish before its worker can stop it.
    process.kill(other.pid, 'SIGCONT');
    await eventually(() => expect(readFileSync(`/proc/${other.pid}/status`, 'utf8')).toContain('zombie'));
    void frozen.signalGroup('SIGCONT');
    await frozen.prints(new RegExp(`of job ${job.id} was stopped`));
    await expectRewritten(path, job, name);
  });

  it("starts afresh when the job's own worker is killed, and stops the batches of the dead attempt", async () => {
    const { path, job, own, other } = await heldJob();
    await kill(workerOf(own));
    await workerOf(other).prints(new RegExp(`of job ${job.id} was stopped`));
    gates.open('job');
    gates.open('batch');

    const ended = await expectRewritten(path, job);
    expect(ended).toMatchObject({ attempts: 2, receipt: { plans: [{ rolledBackAttempt: true }] } });
  });

  it('hands a batch back at once when its worker is stopped', async () => {
    const { path, job, other } = await heldJob();
    killed.add(other.workerPid);
    expect(await workerOf(other).signal('SIGTERM')).toBe(0);
    gates.open('job');

    expect(await expectRewritten(path, job)).toMatchObject({ attempts: 1 });
  });

  it('finishes two jobs that fill every slot', async () => {
    gates.close('job');
    const paths = [service.copyOf(TABLE), service.copyOf(TABLE)];
    const tables = await Promise.all(paths.map((path) => service.api.register({ path, lock: NO_LOCK })));
    const jobs = await Promise.all(tables.map((table) => service.api.compact(table)));
    for (const job of jobs)
      await service.api.jobOnce(job, ({ progress }) => /^(Sharing|Verified)/.test(progress ?? ''));
    gates.open('job');

    for (const [position, job] of jobs.entries()) await expectRewritten(paths[position]!, job);
  });

  it.each([false, true])(
    "fails for a damaged file in another worker's batch (masks: %s)",
    async (hasMasks) => {
      const { path, job, own, other } = await heldJob(service.copyOf(TABLE), COMPACTION, 1, hasMasks);
      const { fileGroups } = (await batchesOf(job)).find(({ worker }) =>
        worker?.endsWith(`:${own.workerPid}`),
      )!;
      // The batch is run again on files that have been damaged since the job's own process read its share.
      await service.api.jobOnce(job, ({ progress }) => !!progress?.startsWith(`Verified ${fileGroups} of`));
      const { timeline } = await openTable(path);
      const pending = timeline.pendingCompactions[0]!.time;
      const inputs = dataFilesOf(path).filter((file) => file.endsWith('.parquet') && !file.includes(pending));
      for (const file of inputs.map((name) => join(path, name)))
        writeFileSync(file, readFileSync(file).fill(7, 40, 200));
      process.kill(other.pid, 'SIGKILL');
      await workerOf(other).prints(
        new RegExp(`of job ${job.id} failed.*${hasMasks ? 'masks' : 'is damaged'}`),
      );
      gates.open('job');

      expect(await service.api.finished(job)).toMatchObject({
        state: 'failed',
        code: 'damaged',
        attempts: 1,
        reason: expect.stringContaining(hasMasks ? "only in the job's log" : '.parquet is damaged'),
      });
      expect(await logOf(job)).toMatch(
        new RegExp(`runs here, since it failed on .*:${other.workerPid}\\. .*is damaged`),
      );
      expect([dataFilesOf(path).filter((file) => file.includes(pending)), bookkeepingOf(path)]).toEqual([
        [],
        [],
      ]);
    },
  );

  it('goes on without a worker that cannot reach the table', async () => {
    gates.close('job');
    gates.close('batch');
    const path = service.copyOf(TABLE);
    const table = await service.api.register({ path, lock: NO_LOCK, pool: 'mixed' });
    const start = async (env: NodeJS.ProcessEnv) => {
      const worker = Program.laketender(['worker', '--pool', 'mixed', ...ONE_SLOT], {
        ...service.environment,
        ...env,
      });
      onTestFinished(() => worker.dispose());
      await worker.prints(/Taking jobs/);
      return worker;
    };
    const outsider = await start({
      LAKETENDER_TABLE_ROOTS: scratchFolder(),
      LAKETENDER_LEASE_SECONDS: '600',
    });
    // While it is frozen, it counts for the pool but cannot take the job itself.
    void outsider.signal('SIGSTOP');
    await start({});
    const job = await service.api.compact(table);
    await gates.held('job');
    void outsider.signal('SIGCONT');
    await outsider.prints(/failed.*LAKETENDER_TABLE_ROOTS/);
    gates.open('job');

    expect(await expectRewritten(path, job)).toMatchObject({
      receipt: { plans: [{ sharing: { workers: 1 } }] },
    });
  });

  it('shares a table on S3 by its stored credentials, through a flushed Redis and a killed process', async () => {
    const path = await minio.copyOf(TABLE);
    const { endpoint, region, credentials } = minio.clientSettings();
    const { accessKeyId, secretAccessKey } = credentials;
    const settings = { prefix: `s3://${BUCKET}`, endpoint, region, accessKeyId, secretAccessKey };
    await service.api.expecting(200, 'PUT', '/storages/lake', settings);
    const { job, other } = await heldJob(path, COMPACTION, 0);
    const redis = new Redis(service.servers!.env.REDIS_URL);
    await redis.flushall().finally(() => redis.disconnect());
    process.kill(other.pid, 'SIGKILL');
    gates.open('batch');
    await workerOf(other).prints(new RegExp(`of job ${job.id} is done`));
    gates.open('job');

    const { receipt } = await service.api.finished(job);
    expect(receipt).toMatchObject({ plans: [{ sharing: { workers: 2, reruns: 1 } }] });
    const files = Object.keys(await minio.filesOf(path));
    expect(files.filter((file) => file.endsWith(`_${receipt!.plans[0]!.instant}.parquet`))).toHaveLength(
      receipt!.after.files,
    );
    expect(files.filter((file) => /\.temp\/|results-/.test(file))).toEqual([]);
    expect(await readRows(path, { readOptimized: true })).toEqual(comparableRows(expectedLinesOf(TABLE)));
  });
});
