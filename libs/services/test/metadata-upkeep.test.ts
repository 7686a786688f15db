import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  readBloomFilters,
  readFileListing,
  readRanges,
  readRecordIndex,
  readSecondaryIndex,
} from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { encodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import { wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { expect, it, vi, onTestFinished } from 'vitest';
import { dyingStorage } from '../../../testing/dying-storage.ts';
import { inLongForm } from '../../../testing/proof/form.ts';
import { compactTable, maintainMetadata } from '../../../testing/services.ts';
import { all, metadataOf } from '../../../testing/stand-in-service.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';
import { deltaCommitsSinceCompaction } from '../src/archiver/limits.ts';
import { metadataSlicesToFold } from '../src/metadata-upkeep/metadata-compaction.ts';

const ALONE = {
  lock: { provider: 'none' },
  timezone: 'UTC',
  timing: { ownExpiryMs: 0, clockSkewMs: 0, readerStartMs: 0 },
};
const BESIDE = { ...ALONE, lock: { provider: 'filesystem' } };
const FORCED = { ...ALONE, force: true, keepMin: 2, keepMax: 2 };
const stepsOf = ({ plans }) => plans.map(({ step }) => step.replace('metadata-', ''));

async function contentOf(path) {
  const metadata = await metadataOf(path);
  const readers = [
    readRanges(metadata, 'column_stats'),
    readRanges(metadata, 'partition_stats'),
    readBloomFilters(metadata),
    readRecordIndex(metadata),
    readSecondaryIndex(metadata, 'secondary_index_idx_city'),
  ];
  const text = (record) =>
    JSON.stringify(record, (_, value) => (typeof value === 'bigint' ? `${value}n` : value));
  const indexes = await Promise.all(readers.map(async (reader) => (await all(reader)).map(text).sort()));
  return { files: await readFileListing(metadata), indexes };
}

it.each([
  ['v6_mor_metadata_indexes', ['compaction', 'cleaning', 'archival']],
  ['v8_mor_metadata_indexes', ['compaction', 'cleaning', 'archival']],
  ['v9_mor_metadata_indexes', ['compaction', 'cleaning', 'archival']],
  ['v9_mor_secondary_index', ['compaction', 'archival']],
  ['v6_mor_rolled_back', ['compaction', 'archival']],
])('keeps every record of %s, and does what its dry run says', async (name, steps) => {
  const path = copyOfTable(name);
  const [files, content] = [filesOf(path), await contentOf(path)];
  const { plans } = await maintainMetadata(path, { ...FORCED, dryRun: true });
  expect(filesOf(path)).toEqual(files);

  const outcome = await maintainMetadata(path, FORCED);

  expect([stepsOf(outcome), outcome.plans]).toEqual([steps, plans]);
  expect(await contentOf(path)).toEqual(content);
  expect(await metadataSlicesToFold(await metadataOf(path))).toEqual([]);
  expect(await maintainMetadata(path, FORCED)).toMatchObject({ status: 'nothing-to-do' });
});

it('compacts when it is due if we are alone, and long after that beside writers', async () => {
  const path = copyOfTable('v6_mor_rolled_back');
  const due = deltaCommitsSinceCompaction((await metadataOf(path)).timeline);
  const newest = wallTimeOf(due.at(-1).time);
  onTestFinished(() => vi.useRealTimers());
  const compacts = async (options, hoursLater) => {
    vi.useFakeTimers({ toFake: ['Date'], now: newest + hoursLater * 3_600_000 });
    return stepsOf(await maintainMetadata(path, { ...options, dryRun: true })).includes('compaction');
  };
  expect(await compacts({ ...ALONE, compactAfter: due.length + 1 }, 48)).toBe(false);
  expect(await compacts({ ...ALONE, compactAfter: due.length }, 0)).toBe(true);
  expect(await compacts({ ...BESIDE, compactAfter: due.length }, 23)).toBe(false);
  expect(await compacts({ ...BESIDE, compactAfter: due.length }, 25)).toBe(true);
  expect(await compacts({ ...BESIDE, compactAfter: 1 }, 0)).toBe(true);
});

it('passes a pending compaction of the data only where instants have completion times', async () => {
  const old = await maintainMetadata(copyOfTable('v6_mor_pending'), FORCED);
  expect(old).toMatchObject({
    status: 'nothing-to-do',
    reason: expect.stringMatching(/compaction \d+ is pending/),
  });
  const path = copyOfTable('v9_mor_pending');
  expect(stepsOf(await maintainMetadata(path, FORCED))).toContain('compaction');
  const { receipts } = await compactTable(path, { ...ALONE, pendingOnly: true });
  const listed = [...(await contentOf(path)).files.values()].flatMap((files) => [...files.keys()]);
  expect(listed.filter((name) => name.endsWith(`${receipts[0].instant}.parquet`))).toHaveLength(
    receipts[0].after.files,
  );
});

it('does not fold a write that has reached only the metadata table', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const { timeline } = await openTable(path);
  rmSync(join(path, timeline.pathOf(timeline.completedWrites.at(-1))));
  expect((await maintainMetadata(path, FORCED)).reason).toMatch(/deltacommit \d+ is pending/);
});

it('leaves a file group that is too large, or a file that it cannot place, and says so', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  expect((await maintainMetadata(path, { ...FORCED, memoryBytes: 1000 })).reason).toMatch(
    /needs a --memory of \d+MB/,
  );
  writeFileSync(join(path, '.hoodie/metadata/record_index/odd_id_0-0-0_1.hfile'), '');
  const outcome = await maintainMetadata(path, FORCED);
  expect(outcome).toMatchObject({ status: 'nothing-to-do', reason: expect.stringContaining('odd_id') });
});

it('takes its compaction back when a base file is damaged', async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const folder = join(path, '.hoodie/metadata/secondary_index_idx_city');
  const damaged = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.hfile')),
  );
  writeFileSync(damaged, 'not an HFile');
  const files = filesOf(path);
  await expect(maintainMetadata(path, FORCED)).rejects.toThrow(`${damaged} is damaged`);
  expect(filesOf(path)).toEqual(files);
});

const POINTS = [
  /compaction\.inflight/,
  /column_stats.*hfile/,
  /\.commit$/,
  /clean\.inflight/,
  /delete .*files-/,
  /\.clean$/,
];

it.each([...inLongForm('v6_mor_metadata_indexes'), 'v9_mor_metadata_indexes'])(
  'carries on with %s after each death',
  async (name) => {
    const path = copyOfTable(name);
    const content = await contentOf(path);
    for (const point of POINTS) {
      const storage = dyingStorage(
        path,
        (change) =>
          !change.startsWith('delete ') === !point.source.startsWith('delete') && point.test(change),
      );
      await expect(maintainMetadata(path, { ...FORCED, storage }), point.source).rejects.toThrow('killed');
      expect(await contentOf(path), point.source).toEqual(content);
    }
    const { receipts } = await maintainMetadata(path, FORCED);
    expect(receipts[0]).toMatchObject({ step: 'metadata-cleaning', rolledBackAttempt: true });
    expect((await metadataOf(path)).timeline.instants.filter(({ state }) => state !== 'completed')).toEqual(
      [],
    );
    expect(await contentOf(path)).toEqual(content);
  },
);

it("finishes its own dead compaction beside writers, and waits for one that may be Hudi's", async () => {
  const path = copyOfTable('v9_mor_secondary_index');
  const storage = dyingStorage(path, (change) => change.endsWith('.commit'));
  await expect(maintainMetadata(path, { ...FORCED, storage })).rejects.toThrow('killed');
  expect(stepsOf(await maintainMetadata(path, { ...BESIDE, dryRun: true }))).toEqual(['compaction']);

  const { timeline } = await metadataOf(path);
  const [pending] = timeline.pendingCompactions;
  const hudis = encodeCompactionPlan({
    ...(await timeline.compactionPlan(pending)),
    extraMetadata: {},
  });
  writeFileSync(join(path, '.hoodie/metadata', timeline.pathOf(pending, 'requested')), hudis);
  const context = { ...BESIDE, force: true, timing: { ...BESIDE.timing, hudiExpiryMs: 3_600_000 } };
  expect((await maintainMetadata(path, context)).reason).toMatch(/is being run: Hudi/);
  const { receipts } = await maintainMetadata(path, {
    ...context,
    timing: { ...BESIDE.timing, hudiExpiryMs: 0 },
  });
  expect(receipts).toMatchObject([{ instant: pending.time, plannedBy: 'writer', rolledBackAttempt: true }]);
});
