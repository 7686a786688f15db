import { copyFileSync, existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { HeldError, NotATableError, RefusedError } from '@laketender/common/errors';
import { DOCTOR_RULES } from '@laketender/contracts/doctor-rules';
import { LockError } from '@laketender/locks/lock';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { describe, expect, it } from 'vitest';
import { dataFilesOf } from '../../../testing/cleaning.ts';
import { REPAIRABLE } from '../../../testing/damage/repairable.ts';
import { age, cluster, editProperties, hoursAgo, logged } from '../../../testing/damage/steps.ts';
import { UNREPAIRABLE } from '../../../testing/damage/unrepairable.ts';
import { inLongForm, IS_LONG, sampleOf } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  diagnoseTable,
  repairTable,
} from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { copyOfTable, filesOf, scratchFolder, TABLES } from '../../../testing/tables.ts';
import { FORMAT_CHECKS } from '../src/doctor/format-checks.ts';
import { runChecks } from '../src/doctor/run-checks.ts';
import { put, SHARED, timelineOf, uncomplete } from './undone-tables.ts';

const BASES = ['v6_mor_backlog', 'v8_mor_backlog', 'v9_mor_backlog'];

/** Each case on one table version in turn, or on all three. */
const spread = (cases) =>
  Object.entries(cases).flatMap(([name, damage], position) =>
    BASES.filter((_, version) => IS_LONG || version === position % 3).map((base) => ({
      name,
      base,
      ...damage,
    })),
  );

function freshCopy(name) {
  const path = copyOfTable(name);
  age(path, 0);
  return path;
}

async function findingsOf(path, rule, given = {}) {
  return (await diagnoseTable(path, { timezone: 'UTC', ...given })).findings.filter(
    (each) => each.rule === rule,
  );
}

/** Rewrites a base file with a column replaced, as a writer with a fault would have written it. */
async function rewrite(file, replacement) {
  const connection = await (await DuckDBInstance.create()).connect();
  await connection.run(
    `COPY (SELECT * REPLACE (${replacement}) FROM '${file}') TO '${file}.new' (FORMAT parquet)`,
  );
  renameSync(`${file}.new`, file);
}

it('has a damaged table for every rule', () => {
  const rules = [...Object.values(REPAIRABLE), ...Object.values(UNREPAIRABLE)].map(({ rule }) => rule);
  // These two have tests of their own.
  expect(new Set([...rules, 'rows-changed', 'duplicate-keys', 'deleted-files-kept'])).toEqual(
    new Set(DOCTOR_RULES),
  );
});

const HEALTHY = TABLES.filter((name) => !name.endsWith('payload_custom'));
it.each(sampleOf(HEALTHY, 5, 'healthy tables'))('finds nothing above medium in %s', async (name) => {
  const { findings, unchecked } = await diagnoseTable(freshCopy(name));
  expect(findings.filter(({ severity }) => ['critical', 'high'].includes(severity))).toEqual([]);
  expect(unchecked).toEqual([]);
});

// Making those many files takes longer than the other repairs together.
const REPAIRS = sampleOf(spread(REPAIRABLE), 3, 'repairs').filter(
  ({ name }) => IS_LONG || name !== 'many small files',
);

it.each(REPAIRS)(
  'finds and repairs $name, on $base',
  async ({ base, rule, severity, make, undoesLastWrite }) => {
    const path = freshCopy(base);
    const healthy = await readRows(path);
    const options = { ...SHARED, ...(await make(path)), rule };
    const rows = undoesLastWrite ? await readRows(path) : healthy;
    const damaged = filesOf(path);

    expect(await findingsOf(path, rule, options)).toMatchObject([{ severity, repairable: true }]);
    expect(await repairTable(path, { ...options, dryRun: true })).toMatchObject({
      status: 'dry-run',
      plans: expect.arrayContaining([expect.objectContaining({ rule })]),
    });
    expect(filesOf(path)).toEqual(damaged);

    const { receipts, findings } = await repairTable(path, options);
    expect([receipts[0].verified, findings]).toEqual([true, []]);
    expect(await readRows(path)).toEqual(rows);
    const after = await diagnoseTable(path, options);
    expect([after.findings.filter(({ severity }) => severity === 'critical'), after.unchecked]).toEqual([
      [],
      [],
    ]);

    const left = new Set(Object.values(filesOf(path)));
    const lost = Object.keys(damaged).filter(
      (file) => !left.has(damaged[file]) && !/\.crc$|\.temp|\.heartbeat/.test(file),
    );
    expect(lost, 'removed without a copy').toEqual([]);
  },
);

it.each(sampleOf(spread(UNREPAIRABLE), 10, 'damage to leave'))(
  'leaves $name to a person, on $base',
  async ({ base, rule, severity, says, make }) => {
    const path = freshCopy(base);
    const given = await make(path);
    const damaged = filesOf(path);
    const findings = await findingsOf(path, rule, given);
    expect(findings).toMatchObject([{ severity, repairable: false }]);
    expect(Object.values(findings[0]).join(' ')).toContain(says);
    await expect(repairTable(path, { ...SHARED, ...given, rule })).rejects.toThrow(RefusedError);
    expect(filesOf(path)).toEqual(damaged);
  },
);

describe('what is not yet a fault', () => {
  it('is a pending write without a heartbeat, until later writes have completed', async () => {
    const path = freshCopy('v9_mor_backlog');
    await uncomplete(path);
    age(path, 23);
    expect(await findingsOf(path, 'abandoned-write')).toEqual([]);
    const earlier = await uncomplete(path, ({ completedWrites }) => completedWrites[1]);
    expect(await findingsOf(path, 'abandoned-write')).toMatchObject([
      { evidence: expect.stringContaining(earlier) },
    ]);
    put(path, `.hoodie/.heartbeat/${earlier}`);
    expect(await findingsOf(path, 'abandoned-write')).toEqual([]);
  });

  it('is an old plan with a live heartbeat or a new marker', async () => {
    const path = freshCopy('v9_mor_pending');
    const timeline = await timelineOf(path);
    const [{ time }] = timeline.pendingCompactions;
    put(path, timeline.layout.pendingPath(time, 'compaction', 'inflight'));
    age(path, 2);
    expect(await findingsOf(path, 'stalled-service')).toHaveLength(1);
    for (const sign of [`.hoodie/.heartbeat/${time}`, `.hoodie/.temp/${time}/east/a.marker.MERGE`]) {
      put(path, sign);
      expect(await findingsOf(path, 'stalled-service'), sign).toEqual([]);
      rmSync(join(path, sign));
    }
  });

  it('is an empty plan or a lock that is minutes old', async () => {
    const path = freshCopy('v6_mor_backlog');
    put(path, '.hoodie/20200101000000000.clean.requested', '', hoursAgo(0.01));
    put(path, '.hoodie/lock', '', hoursAgo(0.5));
    expect([await findingsOf(path, 'unreadable-instant'), await findingsOf(path, 'lock-unsafe')]).toEqual([
      [],
      [],
    ]);
  });

  it('is what shows in only one of two readings', async () => {
    const path = freshCopy('v9_mor_backlog');
    const storage = new LocalStorage(path);
    const properties = readFileSync(join(path, '.hoodie/hoodie.properties'));
    rmSync(join(path, '.hoodie/hoodie.properties'));
    const [check] = FORMAT_CHECKS;
    const racing = (context) =>
      check.run(context).finally(() => put(path, '.hoodie/hoodie.properties', properties));
    expect(await runChecks(storage, [{ ...check, run: racing }], {})).toEqual({
      violations: [],
      effects: [],
      unchecked: [],
    });
  });
});

describe('rows-changed', () => {
  it.each([
    ['compaction', compactTable],
    ...inLongForm(['clustering', (path, options) => clusterTable(path, { ...options, sortBy: ['id'] })]),
  ])('counts the rows of a %s, and holds cleaning and archival', async (service, run) => {
    const path = freshCopy('v8_mor_backlog');
    const [{ instant }] = (await run(path, SHARED)).receipts;
    expect(await diagnoseTable(path)).toMatchObject({ counted: [instant] });
    const output = dataFilesOf(path).find((file) => file.endsWith(`${instant}.parquet`));
    const connection = await (await DuckDBInstance.create()).connect();
    await connection.run(`COPY (FROM '${join(path, output)}' OFFSET 1) TO '${path}/short' (FORMAT parquet)`);
    renameSync(`${path}/short`, join(path, output));

    expect(await findingsOf(path, 'rows-changed')).toMatchObject([
      { severity: 'critical', summary: expect.stringContaining(service), repairable: true },
    ]);
    const { findings } = await repairTable(path, { ...SHARED, rule: 'rows-changed' });
    expect(findings).toMatchObject([{ repairable: false, remedy: expect.stringContaining('are held') }]);
    await expect(cleanTable(path, { ...SHARED, keepVersions: 1 })).rejects.toThrow(HeldError);
    await expect(archiveTable(path, SHARED)).rejects.toThrow(/is not archived/);
  });
});

it('finds files that outlived a clean', async () => {
  const path = freshCopy('v6_mor_no_mdt');
  const { base } = await logged(path);
  const bytes = readFileSync(base);
  await cluster(path, 2);
  await cleanTable(path, { ...SHARED, keepCommits: 1 });
  expect([existsSync(base), await findingsOf(path, 'cleaner-behind')]).toEqual([false, []]);
  put(base, '', bytes);
  expect(await findingsOf(path, 'cleaner-behind')).toMatchObject([
    { summary: expect.stringContaining('outlived') },
  ]);
});

it('finds a second file group in a bucket, and sets it aside only because no commit wrote it', async () => {
  const path = freshCopy('v9_mor_bucket');
  const log = dataFilesOf(path).find((file) => file.includes('.00000001-'));
  const twin = log.replace('00000001-0000', '00000001-abcd');
  copyFileSync(join(path, log), join(path, twin));
  expect(await findingsOf(path, 'bad-layout')).toMatchObject([
    { severity: 'critical', evidence: expect.stringMatching(/00000001-0000.*00000001-abcd/) },
  ]);
  await repairTable(path, { ...SHARED, rule: 'bad-layout' });
  expect([existsSync(join(path, log)), existsSync(join(path, twin))]).toEqual([true, false]);
});

it('finds milliseconds that are labelled as microseconds', async () => {
  const path = freshCopy('v9_mor_order_timestamp');
  const [{ partition, baseFile }] = await latestSlices(await openTable(path));
  await rewrite(join(path, partition, baseFile.name), 'make_timestamp(1700000000000)::TIMESTAMPTZ AS ord');
  expect(await findingsOf(path, 'unsafe-merge')).toMatchObject([
    { severity: 'high', evidence: expect.stringContaining('2023-11-14') },
  ]);
});

it('finds a complex key of one field in both its spellings', async () => {
  const path = freshCopy('v9_cow_small_files');
  editProperties(path, (text) => text.replace('keygenerator.type=SIMPLE', 'keygenerator.type=COMPLEX'));
  expect(await findingsOf(path, 'version-trouble')).toEqual([]);
  const [{ partition, baseFile }] = await latestSlices(await openTable(path));
  await rewrite(join(path, partition, baseFile.name), "'id:' || _hoodie_record_key AS _hoodie_record_key");
  expect(await findingsOf(path, 'version-trouble')).toMatchObject([
    { severity: 'critical', evidence: expect.stringContaining('"id:') },
  ]);
});

describe('a repair', () => {
  it('checks its condition again under the lock', async () => {
    const path = freshCopy('v9_mor_backlog');
    const plan = '.hoodie/timeline/20200101000000000.clean.requested';
    put(path, plan, '', hoursAgo(1));
    const storage = intercepted(new LocalStorage(path), (perform, change) => {
      if (change === `create ${path}/.hoodie/lock`) put(path, plan.replace('requested', 'inflight'));
      return perform();
    });
    const outcome = await repairTable(path, { ...SHARED, storage, rule: 'unreadable-instant' });
    expect([outcome.status, existsSync(join(path, plan))]).toEqual(['nothing-to-do', true]);
  });

  it("waits for the writers' lock", async () => {
    const path = freshCopy('v9_mor_backlog');
    await REPAIRABLE['an empty clean plan'].make(path);
    put(path, '.hoodie/lock');
    const timing = { ...SHARED.timing, lockTimeoutMs: 20 };
    await expect(repairTable(path, { ...SHARED, timing, rule: 'unreadable-instant' })).rejects.toThrow(
      LockError,
    );
  });

  it('drops no metadata table while a write is pending', async () => {
    const path = freshCopy('v9_mor_pending');
    await REPAIRABLE['a commit that the metadata table lacks'].make(path);
    await expect(repairTable(path, { ...SHARED, rule: 'metadata-drift' })).rejects.toThrow(/is pending/);
  });

  it('deletes no replaced group that was written to since', async () => {
    const path = freshCopy('v9_mor_backlog');
    const { partition, fileId } = await logged(path);
    await REPAIRABLE['replaced files whose commit is archived'].make(path);
    const timeline = await timelineOf(path);
    const time = instantTimeOf(wallTimeOf(timeline.newestTime) + 1);
    const commit = { partitionToWriteStats: { [partition]: [{ fileId }] }, operationType: 'UPSERT' };
    put(path, timeline.layout.completedPath(time, 'deltacommit', time), JSON.stringify(commit));
    const ofGroup = () => dataFilesOf(path).filter((file) => file.includes(fileId));
    const before = ofGroup();
    const { findings } = await repairTable(path, { ...SHARED, rule: 'replaced-files-remain' });
    expect(findings).toMatchObject([
      { repairable: false, evidence: expect.stringContaining(`${time} wrote to it`) },
    ]);
    expect(ofGroup()).toEqual(before);
  });
});

it('refuses a folder that is no table', async () => {
  await expect(diagnoseTable(scratchFolder())).rejects.toThrow(NotATableError);
});
