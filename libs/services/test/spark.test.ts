import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { RefusedError, UnsupportedError } from '@laketender/common/errors';
import { VerificationError } from '@laketender/engine/base-file/write-base-file';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { joinPath, withFile } from '@laketender/storage/storage';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import { latestSlices, listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { openForService } from '@laketender/table-format/session/service-session';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { CLEAN } from '@laketender/table-format/transaction/clean-kind';
import { CLUSTERING } from '@laketender/table-format/transaction/clustering-kind';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';
import { afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readValues } from '../../../testing/rows.ts';
import {
  cleanTable,
  clusterTable,
  compactTable,
  rollBackTable,
  trialTable,
} from '../../../testing/services.ts';
import { copyOfTable, expectedLinesOf, filesOf, scratchFolder } from '../../../testing/tables.ts';
import { Planner } from '../src/clustering/plan.ts';
import { backlogOf, planFor } from '../src/compaction/plan.ts';
import { guardsFor } from '../src/spark/guards.ts';
import { verifyRewrite } from '../src/spark/verification/verify-rewrite.ts';
import { jvmZoneFor, refuseSlowClock } from '../src/spark/writers-zone.ts';

const STAND_IN = fileURLToPath(new URL('stand-in-driver.js', import.meta.url));
const NATIVE = {
  lock: { provider: 'filesystem' },
  timezone: 'UTC',
  timing: { clockSkewMs: 0, readerStartMs: 0 },
};
/** A deleted key has returned behind the plan of the test table, which an index like this one finds. */
const PENDING = { ...NATIVE, index: 'RECORD_INDEX', pendingOnly: true };
const SPARK = { ...PENDING, engine: 'spark' };
const AUTO = { ...NATIVE, engine: 'auto' };
const UNVERIFIED = '.hoodie/.laketender/unverified';

let twin;

beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), 'laketender-test-'));
  twin = copyOfTable('v8_mor_pending', folder);
  await compactTable(twin, PENDING);
  return () => rmSync(folder, { recursive: true });
});
afterEach(() => void vi.unstubAllEnvs());

/** Gives a function that lists what the stand-in was told. */
function installSpark(behaviour = {}) {
  const home = scratchFolder();
  const [log, bundle] = [join(home, 'log'), join(home, 'bundle.jar')];
  mkdirSync(join(home, 'bin'));
  writeFileSync(
    join(home, 'bin/spark-submit'),
    `#!/bin/sh\nexec '${process.execPath}' '${STAND_IN}' "$@"\n`,
    { mode: 0o755 },
  );
  for (const file of [log, bundle]) writeFileSync(file, '');
  vi.stubEnv('SPARK_HOME', home);
  vi.stubEnv('HUDI_SPARK_BUNDLE', bundle);
  vi.stubEnv('STAND_IN', JSON.stringify({ ...behaviour, log }));
  return () =>
    readFileSync(log, 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
}

function pendingCompaction(behaviour) {
  const path = copyOfTable('v8_mor_pending');
  return { path, told: installSpark({ twin, ...behaviour }) };
}

async function schedule(path, kind, makePlan) {
  const session = await openForService(await openTable(path, NATIVE), NATIVE);
  return session.schedule(kind, async (table) => makePlan(table, await listFileGroups(table), session));
}

function scheduleClustering(path) {
  return schedule(path, CLUSTERING, async (table, groups, session) => {
    const planner = new Planner({}, { layout: 'linear', columns: [] }, session.clock);
    return planner.planFor((await planner.choose(table, groups)).groups);
  });
}

/** Without the notes that only we read. */
function hudisFilesOf(folder) {
  const files = Object.entries(filesOf(folder)).filter(([file]) => !file.includes('/.laketender/'));
  return files.map(([file, hash]) => `${file.slice(folder.length)} ${hash}`).sort();
}

function isRunning(pid) {
  const listing = execFileSync('ps', ['-Ao', 'pid=,stat='], { encoding: 'utf8' });
  return new RegExp(`^\\s*${pid} +[^Z ]`, 'm').test(listing);
}

describe('auto', () => {
  it('lets the native refusal stand without Spark, and says how to get one', async () => {
    vi.stubEnv('SPARK_HOME', '');
    await expect(compactTable(copyOfTable('v6_mor_payload_custom'), AUTO)).rejects.toMatchObject({
      exitStatus: 3,
      message: expect.stringMatching(/FirstValueAvroPayload.*SPARK_HOME/),
    });
  });

  it.each([
    ['v6_mor_payload_custom', {}, 'spark', /native engine refused.*FirstValueAvroPayload/],
    ['v8_mor_commit_time', { aboveBytes: 1024 }, 'spark', /above the limit of 1.0 KiB/],
    ['v8_mor_commit_time', {}, undefined, /native engine was chosen/],
  ])(
    'says why it chooses its engine for %s with %j, and a dry run starts no Spark',
    async (name, spark, engine, why) => {
      const [path, told] = [copyOfTable(name), installSpark()];
      const before = filesOf(path);
      const { plans, engineReason } = await compactTable(path, { ...AUTO, spark, dryRun: true });
      expect(plans.map((plan) => plan.engine)).toEqual([engine]);
      expect(engineReason).toMatch(why);
      expect([told(), filesOf(path)]).toEqual([[], before]);
    },
  );

  it('allows the size limit for each worker of the pool that can have a file group', async () => {
    installSpark();
    const path = copyOfTable('v8_mor_backlog');
    const dryRun = { ...AUTO, dryRun: true, lock: { provider: 'none' } };
    const [{ bytes, fileGroups }] = (await compactTable(path, dryRun)).plans;
    const reasonOn = async (workers, aboveBytes) => {
      const pool = { shareAboveBytes: 1, capacity: async () => ({ workers, slots: 2 * workers }) };
      return (await compactTable(path, { ...dryRun, spark: { aboveBytes }, pool })).engineReason;
    };

    expect(await reasonOn(2, bytes / 2.5)).toMatch(/Spark was chosen.* for each of 2 workers/);
    expect(await reasonOn(3, bytes / 2.5)).toMatch(/native engine was chosen/);
    expect(await reasonOn(1000, bytes / 100)).toMatch(`for each of ${fileGroups} workers`);
  });

  it('does not take a refusal for safety to Spark', async () => {
    const told = installSpark();
    await expect(
      compactTable(copyOfTable('v8_mor_commit_time'), { ...AUTO, index: 'BUCKET' }),
    ).rejects.toThrow(/was declared/);
    expect(told()).toEqual([]);
  });
});

describe("Hudi's settings", () => {
  it.each([
    ['v6_mor_no_mdt', '6', [false, false, false, false]],
    ['v6_mor_metadata_indexes', '6', [true, true, true, false]],
    ['v9_mor_record_index', '9', [true, false, true, true]],
  ])('pin the version of %s, and name the indexes that it has and lacks', async (name, version, indexes) => {
    const guards = await guardsFor(await openTable(copyOfTable(name)));
    const names = ['enable', 'index.bloom.filter.enable', 'index.column.stats.enable', 'record.index.enable'];
    expect(names.map((key) => guards[`hoodie.metadata.${key}`])).toEqual(indexes.map(String));
    expect(guards).toMatchObject({
      'hoodie.write.table.version': version,
      'hoodie.write.auto.upgrade': 'false',
    });
  });

  it.each([
    ['hoodie.metadata.enable', 'false', /cannot be changed/],
    ['spark.hoodie.write.table.version', '9', /needs it to be 8/],
    ['hoodie.table.name', 'other', /table's definition/],
    ['spark.submit.deployMode', 'cluster', /deployMode=client/],
    ['fs.s3a.endpoint', 'x', /spark\.hadoop/],
  ])('refuse %s=%s before Spark starts', async (key, value, cause) => {
    const told = installSpark();
    const run = compactTable(copyOfTable('v8_mor_pending'), { ...SPARK, spark: { conf: { [key]: value } } });
    await expect(run).rejects.toMatchObject({ exitStatus: 3, message: expect.stringMatching(cause) });
    expect(told()).toEqual([]);
  });

  it.each([
    ['SPARK_HOME', '', /not configured/],
    ['SPARK_HOME', '/nowhere', /holds no Spark/],
    ['HUDI_SPARK_BUNDLE', '/nowhere.jar', /names no jar/],
    ['LAKETENDER_SPARK_JARS', '/nowhere.jar', /jar for Spark is missing/],
    ['LAKETENDER_SPARK_CONF', 'secret', /^Setting 1 of/],
    ['LAKETENDER_SPARK_ABOVE', 'much', /Give a size/],
  ])('refuse the variable %s=%s', async (name, value, cause) => {
    installSpark();
    vi.stubEnv(name, value);
    const options = name.endsWith('ABOVE') ? AUTO : SPARK;
    await expect(compactTable(copyOfTable('v8_mor_pending'), options)).rejects.toThrow(cause);
  });

  it("run the JVM in the writers' zone, and refuse a clock that is behind the timeline", async () => {
    const table = await openTable(copyOfTable('v6_mor_empty'));
    const clockAt = (hours, source = 'inferred') => ({ source, offsetMs: () => hours * 3_600_000 });
    expect(jvmZoneFor(table, clockAt(-3.5))).toBe('-03:30');
    expect(jvmZoneFor({ ...table, timezone: 'Europe/Berlin' }, clockAt(1, 'declared'))).toBe('Europe/Berlin');
    const then = wallTimeOf(table.timeline.newestTime);
    expect(() => refuseSlowClock(table, clockAt(0), then)).not.toThrow();
    expect(() => refuseSlowClock(table, clockAt(-12, 'unknown'), then)).toThrow(/--timezone/);
  });
});

describe('a compaction on Spark', () => {
  it("is verified, then committed under the writers' lock, with the user's settings and no secret shown", async () => {
    const { path, told } = pendingCompaction();
    vi.stubEnv('LAKETENDER_ADMIN_TOKEN', 'for us alone');
    const lines = [];
    const conf = {
      'spark.executor.memory': '2g',
      'spark.hadoop.fs.s3a.secret.key': 'hunter2',
      'hoodie.parquet.compression.codec': 'zstd',
    };
    const onProgress = (line) => lines.push(line);
    const { receipts } = await compactTable(path, {
      ...SPARK,
      spark: { master: 'local[3]', conf },
      onProgress,
    });
    expect(receipts).toMatchObject([
      { engine: 'spark', plannedBy: 'writer', verification: { method: 'merge', when: 'before-commit' } },
    ]);
    expect(hudisFilesOf(path)).toEqual(hudisFilesOf(twin));
    const [{ commandLine, jvm, token }, start] = told();
    expect(commandLine.join(' ')).toMatch(
      /^--master local\[3\] --jars \S+bundle.jar .*spark.executor.memory=2g/,
    );
    expect([commandLine.join().includes('hunter2'), token, isRunning(jvm)]).toEqual([
      false,
      undefined,
      false,
    ]);
    expect(start.conf).toEqual({ 'spark.hadoop.fs.s3a.secret.key': 'hunter2' });
    expect(lines).toContain('spark: settings {"spark.hadoop.fs.s3a.secret.key":"***"}');
    expect(
      told().find(({ step }) => step === 'open').arguments.options['hoodie.parquet.compression.codec'],
    ).toBe('zstd');
    expect(told()).toContainEqual({ isLocked: true });
  });

  it.each([
    ['ignores the logs', /rows of \d+ keys differ from our own merge, such as/],
    ...inLongForm(
      ['miscounts', /and Hudi counted/],
      ['skips a file group', /wrote 0 files for/],
      ['throws', /Hudi failed to run the compaction: java.io.IOException: disk on fire/],
    ),
    ['dies', /ended before its work was done \(status 7\)/],
    ['commits nothing', /reported no error, but has not completed/],
  ])('leaves the table as it was if Hudi %s', async (fault, cause) => {
    const { path, told } = pendingCompaction({ fault });
    const before = hudisFilesOf(path);
    await expect(compactTable(path, SPARK)).rejects.toThrow(cause);
    expect([hudisFilesOf(path), isRunning(told()[0].jvm)]).toEqual([before, false]);
  });

  it('takes the logs behind a pending plan for a backlog, as the native engine does', async () => {
    const { path } = pendingCompaction();
    const plansOn = async (engine) => {
      const { plans } = await compactTable(path, { ...PENDING, engine, pendingOnly: false, dryRun: true });
      return plans.map(({ instant, fileGroups }) => ({ instant, fileGroups }));
    };

    const plans = await plansOn('spark');

    expect(plans.map(({ instant }) => instant)).toEqual([expect.any(String), null]);
    expect(plans).toEqual(await plansOn('native'));
  });

  it('fails if a later plan is refused, though an earlier one has committed', async () => {
    const { path } = pendingCompaction();
    const [earlier] = (await openTable(path)).timeline.pendingCompactions;
    const onProgress = (line) => {
      if (line.startsWith('Hudi is compacting') && !line.includes(earlier.time))
        throw new RefusedError('The later plan cannot run.');
    };

    const run = compactTable(path, { ...SPARK, pendingOnly: false, onProgress });

    await expect(run).rejects.toThrow('The later plan cannot run.');
    const { pendingCompactions } = (await openTable(path)).timeline;
    expect(pendingCompactions.map(({ time }) => time)).not.toContain(earlier.time);
  });

  it.each([
    ['drops an index', /hoodie.table.metadata.partitions was \S+, and is unset/],
    ['is taken over', /another process has taken it over/],
  ])('is not let commit if it %s', async (fault, cause) => {
    const { path, told } = pendingCompaction({ fault });
    await expect(compactTable(path, SPARK)).rejects.toThrow(cause);
    expect(told().map(({ step }) => step)).not.toContain('commit');
  });

  it('is not committed under a simple index if a key that it drops has been written again', async () => {
    const { path, told } = pendingCompaction();
    const before = hudisFilesOf(path);
    await expect(compactTable(path, { ...SPARK, index: undefined })).rejects.toThrow(
      /has been written again.*bucket or record index/,
    );
    expect(told().map(({ step }) => step)).not.toContain('commit');
    expect(hudisFilesOf(path)).toEqual(before);
  });

  it('leaves out the file groups with deletes beside a stream, unless its index finds keys in logs', async () => {
    installSpark();
    const path = copyOfTable('v8_mor_backlog');
    const dryRun = { ...SPARK, pendingOnly: false, dryRun: true, writer: { engine: 'spark-streaming' } };
    const groupsOf = ({ plans }) => plans[0]?.fileGroups ?? 0;

    const underSimple = await compactTable(path, { ...dryRun, index: 'SIMPLE' });

    expect(underSimple.reason).toMatch(/left out, since their logs hold deletes.*bucket or record index/);
    expect(groupsOf(underSimple)).toBeLessThan(groupsOf(await compactTable(path, dryRun)));
    const large = { ...dryRun, index: 'SIMPLE', engine: 'auto', spark: { aboveBytes: 1024 } };
    expect((await compactTable(path, large)).engineReason).toMatch(/native engine was chosen/);
  });

  it('fails if the metadata table has missed its commit', async () => {
    const { path } = pendingCompaction({ fault: 'misses the metadata table' });
    await expect(compactTable(path, SPARK)).rejects.toThrow(/left it out of the metadata table/);
  });

  it('leaves no process and no file when it is cancelled', async () => {
    const { path, told } = pendingCompaction({ fault: 'hangs' });
    const [before, controller] = [filesOf(path), new AbortController()];
    const onProgress = (line) => line === 'spark: still at it' && controller.abort(new Error('Cancelled'));
    await expect(compactTable(path, { ...SPARK, signal: controller.signal, onProgress })).rejects.toThrow(
      'Cancelled',
    );
    expect([filesOf(path), isRunning(told()[0].jvm)]).toEqual([before, false]);
  });

  it.each([
    [{ tableVersion: 6 }, /knows none after 6/],
    ...inLongForm(
      [{ tableVersion: null }, /not a Spark bundle/],
      [{ missingClasses: ['a.Payload'] }, /lacks the class a.Payload/],
    ),
    [{ ambientKeys: ['hoodie.table.type'] }, /hudi-defaults.conf/],
  ])('plans nothing for a Spark that reports %j', async (described, cause) => {
    const path = copyOfTable('v8_mor_commit_time');
    const before = filesOf(path);
    installSpark({ described });
    const run = compactTable(path, { ...SPARK, pendingOnly: false });
    await expect(run).rejects.toMatchObject({ exitStatus: 3, message: expect.stringMatching(cause) });
    expect(filesOf(path)).toEqual(before);
  });

  it('fails on a decimal that is stored as an integer', async () => {
    const table = await openTable(copyOfTable('v6_mor_no_mdt'));
    const [slice] = await latestSlices(table);
    const time = instantTimeOf(Date.now());
    const path = joinPath(slice.partition, baseFileName(slice.fileId, '0-0-0', time));
    const db = await DuckDbSession.open({ memoryBytes: 2 ** 28 });
    const copy = `COPY (SELECT {'amount': 1.5::DECIMAL(9, 2)} AS price) TO '${table.storage.describe(path)}'`;
    await db.run('write', copy).finally(() => db.close());
    const stats = [{ partitionPath: slice.partition, path, numWrites: 1 }];
    const run = verifyRewrite(table, { service: 'clustering', time, inputs: [slice], stats }, {}, {});
    await expect(run).rejects.toThrow(/stores the decimal amount as an integer/);
  });

  it('refuses a plan that has overlooked a log', async () => {
    const path = copyOfTable('v8_mor_commit_time');
    await schedule(path, COMPACTION, async (table, groups) =>
      planFor(
        (await backlogOf(table, groups, false)).map((slice) => ({
          ...slice,
          logFiles: slice.logFiles.slice(1),
        })),
      ),
    );
    installSpark();
    await expect(compactTable(path, SPARK)).rejects.toThrow(/does not name it, so Hudi would lose them/);
  });

  it('is checked by its untouched rows where only the payload class can merge', async () => {
    const folder = copyOfTable('v6_mor_no_mdt');
    appendFileSync(
      join(folder, '.hoodie/hoodie.properties'),
      '\nhoodie.compaction.payload.class=a.Payload\n',
    );
    const table = await openTable(folder);
    const [slice, other] = await latestSlices(table);
    const time = instantTimeOf(Date.now());
    const path = joinPath(slice.partition, baseFileName(slice.fileId, '0-0-0', time));
    const verify = async (source) => {
      cpSync(source, table.storage.describe(path));
      const { rowCount } = await withFile(table.storage, path, readParquetFooter);
      const stats = [{ partitionPath: slice.partition, path, numWrites: rowCount }];
      return verifyRewrite(
        table,
        { service: 'compaction', time, inputs: [slice], stats },
        {},
        { memoryBytes: 2 ** 29 },
      );
    };
    const base = table.storage.describe(joinPath(slice.partition, slice.baseFile.name));
    expect(await verify(base)).toMatchObject({
      method: 'keys',
      limitedBy: expect.stringContaining('a.Payload'),
    });
    await expect(
      verify(table.storage.describe(joinPath(other.partition, other.baseFile.name))),
    ).rejects.toThrow(/though no log touches them/);
  });
});

describe('a clustering on Spark', () => {
  it('holds cleaning from its commit until it is verified, which a later clean can finish', async () => {
    const path = copyOfTable('v9_cow_no_meta_fields');
    const [rows, time] = [await readValues(path), await scheduleClustering(path)];
    const clustered = join(scratchFolder(), 'twin');
    cpSync(path, clustered, { recursive: true });
    await clusterTable(clustered, { ...NATIVE, pendingOnly: true });
    installSpark({ twin: clustered });
    const controller = new AbortController();
    const onProgress = (line) => line.startsWith('Verifying') && controller.abort(new Error('Cancelled'));
    await expect(clusterTable(path, { ...SPARK, signal: controller.signal, onProgress })).rejects.toThrow(
      'Cancelled',
    );
    expect(readdirSync(join(path, UNVERIFIED))).toEqual([time]);

    // Two partitions' new files have changed places.
    const [first, second] = Object.keys(filesOf(path)).filter((file) => file.endsWith(`${time}.parquet`));
    const swap = () =>
      [
        [first, `${first}~`],
        [second, first],
        [`${first}~`, second],
      ].forEach(([from, to]) => renameSync(from, to));
    swap();
    await expect(cleanTable(path, { ...NATIVE, keepVersions: 1 })).rejects.toMatchObject({
      exitStatus: 3,
      cause: expect.any(VerificationError),
    });
    swap();
    expect((await cleanTable(path, { ...NATIVE, keepVersions: 1 })).status).toBe('done');
    expect([existsSync(join(path, UNVERIFIED, time)), await readValues(path)]).toEqual([false, rows]);
  });

  it('does not hold cleaning if it died before its commit', async () => {
    const path = copyOfTable('v9_cow_no_meta_fields');
    const mark = join(path, UNVERIFIED, await scheduleClustering(path));
    mkdirSync(join(path, UNVERIFIED), { recursive: true });
    writeFileSync(mark, '');
    await cleanTable(path, NATIVE);
    expect(existsSync(mark)).toBe(false);
  });
});

it.each([
  ['clustering', clusterTable, scheduleClustering],
  [
    'clean',
    cleanTable,
    (path) =>
      schedule(path, CLEAN, (table, [{ partition, fileId }]) => ({
        ...{ policy: 'KEEP_LATEST_COMMITS', earliestToRetain: null, lastCompletedWrite: '' },
        ...{ droppedPartitions: [], extraMetadata: {} },
        files: new Map([[partition, [baseFileName(fileId, '0-0-0', '20200101000000000')]]]),
      })),
  ],
])(
  "refuses to let Hudi run a copied table's %s, which names the original's files",
  async (_, serve, plan) => {
    const [original, copy] = [copyOfTable('v9_cow_no_meta_fields'), join(scratchFolder(), 'copy')];
    await plan(original);
    cpSync(original, copy, { recursive: true });
    installSpark();
    expect((await serve(original, { ...SPARK, dryRun: true })).plans).toHaveLength(1);
    await expect(serve(copy, SPARK)).rejects.toThrow(/outside the table, and Hudi would take that path/);
  },
);

it('fails a rollback that Hudi reports and has not done', async () => {
  const path = copyOfTable('v8_mor_failed_write');
  const [{ time }] = (await openTable(path)).timeline.pendingWrites;
  installSpark();
  const options = { ...SPARK, pendingOnly: false, lock: { provider: 'none' }, instant: time };
  await expect(rollBackTable(path, options)).rejects.toThrow(/has completed no rollback/);
});

describe('a trial', () => {
  it.each([
    ['v6_mor_rolled_back', 'compaction'],
    ...inLongForm(['v9_mor_archived', 'compaction']),
    ['v9_cow_no_meta_fields', 'clustering'],
  ])('copies enough of %s for its %s, and leaves nothing behind', async (name, service) => {
    const [path, scratch] = [copyOfTable(name), scratchFolder()];
    const before = filesOf(path);
    installSpark();
    const report = await trialTable(path, { of: service, scratch });
    expect(report).toMatchObject({
      status: 'same',
      differingKeys: 0,
      spark: { checksum: report.native.checksum },
    });
    expect([filesOf(path), readdirSync(scratch)]).toEqual([before, []]);
    expect(report.native.rows).toBe(expectedLinesOf(name).length);
  });

  it('names the keys on which the engines differ', async () => {
    installSpark({ fault: 'ignores the logs' });
    const report = await trialTable(copyOfTable('v8_mor_commit_time'), {});
    expect(report.status).toBe('different');
    expect(report.differingKeys).toBeGreaterThanOrEqual(report.examples.length);
    expect(report.examples).toContainEqual({
      partition: expect.any(String),
      key: expect.any(String),
      kind: 'values',
    });
  });

  it('has nothing to try without logs, and refuses what native refuses, or a scratch folder in the table', async () => {
    installSpark();
    expect((await trialTable(copyOfTable('v9_cow_no_meta_fields'), {})).status).toBe('nothing-to-do');
    await expect(trialTable(copyOfTable('v6_mor_payload_custom'), {})).rejects.toThrow(UnsupportedError);
    const path = copyOfTable('v8_mor_pending');
    await expect(trialTable(path, { scratch: join(path, 'copies') })).rejects.toThrow(/inside the table/);
  });
});
