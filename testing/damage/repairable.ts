import { copyFileSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { moveToArchive } from '@laketender/services/archiver/move-to-archive';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { eraseDeltaCommit } from '@laketender/table-format/metadata-table/delta-commit';
import { encodeCommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import { put, SHARED, timelineOf, uncomplete } from '../../libs/services/test/undone-tables.ts';
import { planClean } from '../cleaning.ts';
import { cleanTable, clusterTable, compactTable, maintainMetadata } from '../services.ts';
import { metadataOf, sessionAt } from '../stand-in-service.ts';
import {
  age,
  cluster,
  dying,
  emptyPlan,
  hoursAgo,
  logged,
  nextTime,
  planClustering,
  planCompaction,
  PROPERTIES,
} from './steps.ts';

/** A batch without rows, which holds the schema as any write does. */
async function commitNothing(path) {
  const timeline = await timelineOf(path);
  const { extraMetadata } = await timeline.commitMetadata(timeline.completedWrites[0]);
  const metadata = { partitionToWriteStats: {}, compacted: false, extraMetadata, operationType: 'UPSERT' };
  const [time, { layout }] = [await nextTime(path), timeline];
  for (const state of ['requested', 'inflight']) put(path, layout.pendingPath(time, 'deltacommit', state));
  put(path, layout.completedPath(time, 'deltacommit', time), encodeCommitMetadata(metadata, layout));
}

/** As a writer's archival does after a clean whose deletes failed. */
async function archiveFirstClustering(path) {
  await cluster(path, 1);
  const [first] = (await timelineOf(path)).completedWrites.slice(-1);
  await clusterTable(path, { ...SHARED, sortBy: ['id'] });
  await maintainMetadata(path, { ...SHARED, force: true });
  await commitNothing(path);
  const session = await sessionAt(path);
  await session.exclusively('the archival', ({ table, storage, verify }) =>
    moveToArchive(
      { table, storage, verify, clock: session.clock, timing: { readerStartMs: 0 } },
      table.timeline.instants.filter(({ time }) => time <= first.time),
    ),
  );
}

const MDT_COMMIT = /^write .*metadata.*deltacommit$/;

/** These the doctor repairs. With `undoesLastWrite`, the right rows are those before it. */
export const REPAIRABLE = {
  'torn properties with a backup': {
    rule: 'bad-properties',
    severity: 'critical',
    make(path) {
      copyFileSync(join(path, PROPERTIES), join(path, `${PROPERTIES}.backup`));
      truncateSync(join(path, PROPERTIES), 40);
    },
  },
  'deleted properties with a saved copy': {
    rule: 'bad-properties',
    severity: 'critical',
    make(path) {
      const savedProperties = readFileSync(join(path, PROPERTIES), 'latin1');
      rmSync(join(path, PROPERTIES));
      return { savedProperties };
    },
  },
  'an empty clean plan': {
    rule: 'unreadable-instant',
    severity: 'high',
    make: (path) => emptyPlan(path, 'clean'),
  },
  'an empty rollback plan': {
    rule: 'unreadable-instant',
    severity: 'high',
    make: (path) => emptyPlan(path, 'rollback'),
  },
  'a compaction that died at its commit': {
    rule: 'stalled-service',
    severity: 'high',
    async make(path) {
      await dying(path, compactTable, {}, MDT_COMMIT);
      age(path, 2);
    },
  },
  'a clustering that died at its commit': {
    rule: 'stalled-service',
    severity: 'high',
    async make(path) {
      await dying(path, clusterTable, { sortBy: ['id'] }, MDT_COMMIT);
      age(path, 2);
    },
  },
  'a clean that died among its deletes': {
    rule: 'stalled-service',
    severity: 'high',
    async make(path) {
      await compactTable(path, SHARED);
      await dying(path, cleanTable, { keepVersions: 1 }, /^delete .*\.parquet$/);
      age(path, 2);
    },
  },
  'a write whose heartbeat has expired': {
    rule: 'abandoned-write',
    severity: 'high',
    undoesLastWrite: true,
    make: async (path) => put(path, `.hoodie/.heartbeat/${await uncomplete(path)}`, '', hoursAgo(1)),
  },
  'logs older than the freshness target': {
    rule: 'compaction-overdue',
    severity: 'medium',
    make: (path) => age(path, 7),
  },
  'a compaction plan that omits a log': {
    rule: 'unsafe-plan',
    severity: 'critical',
    async make(path) {
      await planCompaction(path, (plan) => ({
        ...plan,
        operations: plan.operations.map((each) => ({ ...each, logFiles: each.logFiles.slice(0, -1) })),
      }));
    },
  },
  "a clean plan that names a compaction's input": {
    rule: 'unsafe-plan',
    severity: 'critical',
    async make(path) {
      const { partition, baseFile } = await logged(path);
      await planCompaction(path);
      await planClean(path, [join(partition, baseFile.name)]);
    },
  },
  "a clustering plan that has a compaction's file group": {
    rule: 'unsafe-plan',
    severity: 'critical',
    async make(path) {
      await planClustering(path);
      await planCompaction(path);
    },
  },
  'replaced files that are due for archival': {
    rule: 'replaced-files-remain',
    severity: 'high',
    async make(path) {
      await cluster(path, 3);
      return { keepMax: 3, keepCommits: 1 };
    },
  },
  'replaced files whose commit is archived': {
    rule: 'replaced-files-remain',
    severity: 'critical',
    make: archiveFirstClustering,
  },
  'a timeline that an uncompacted metadata table holds': {
    rule: 'archival-blocked',
    severity: 'high',
    async make(path) {
      await compactTable(path, SHARED);
      await cluster(path, 1);
      return { keepMax: 3 };
    },
  },
  'a table that nothing cleans': {
    rule: 'cleaner-behind',
    severity: 'medium',
    async make(path) {
      await cluster(path, 2);
      return { keepCommits: 1 };
    },
  },
  'a clean plan that overtakes a consumer': {
    rule: 'retention-too-short',
    severity: 'high',
    async make(path) {
      await cluster(path, 2);
      await dying(path, cleanTable, { keepCommits: 1 }, /\.heartbeat/);
      return {
        checkpoints: [{ name: 'nightly', instant: (await timelineOf(path)).completedWrites[0].time }],
      };
    },
  },
  'a commit that the metadata table lacks': {
    rule: 'metadata-drift',
    severity: 'critical',
    async make(path) {
      const { time } = (await timelineOf(path)).completedWrites.at(-1);
      await eraseDeltaCommit(await metadataOf(path), time, new LocalStorage(path));
    },
  },
  "a retried task's second base file": {
    rule: 'damaged-file',
    severity: 'high',
    async make(path) {
      const { base, baseFile } = await logged(path);
      writeFileSync(base.replace(baseFile.writeToken, '9-9-9'), readFileSync(base).subarray(0, 100));
    },
  },
  'a base file of an instant that was deleted': {
    rule: 'damaged-file',
    severity: 'medium',
    async make(path) {
      const { base, baseFile } = await logged(path);
      copyFileSync(base, base.replace(`${baseFile.instant}.parquet`, `${await nextTime(path)}.parquet`));
    },
  },
  "a dead writer's lock": {
    rule: 'lock-unsafe',
    severity: 'high',
    make: (path) => put(path, '.hoodie/lock', '', hoursAgo(2)),
  },
  'many small files': {
    rule: 'bad-layout',
    severity: 'medium',
    async make(path) {
      await clusterTable(path, {
        ...SHARED,
        sortBy: ['id'],
        targetFileBytes: 1000,
        smallFileBytes: 2 ** 30,
      });
      return { quietMinutes: 0 };
    },
  },
};
