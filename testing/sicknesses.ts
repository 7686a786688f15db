import {
  appendFileSync,
  copyFileSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import * as engine from '@laketender/engine';
import * as format from '@laketender/table-format';
import { expect } from 'vitest';
import { put, SHARED, timelineOf, uncomplete } from '../libs/engine/test/undone-tables.ts';
import { eraseDeltaCommit } from '../libs/table-format/src/metadata-table/delta-commit.ts';
import { metadataOf, planBacklog, sessionAt } from '../libs/table-format/test/stand-in-service.ts';
import { planClean } from './cleaning.ts';
import { dyingStorage } from './dying-storage.ts';

// Each way in which a table falls sick. `make` takes a merge-on-read table of Hudi's with a metadata table, five
// writes or more, and logs that delete rows, and gives what the operator would declare.

const PROPERTIES = '.hoodie/hoodie.properties';

/** Dates every file of a table back. The odd minutes keep that from looking like a time zone. */
export function age(path, hours) {
  for (const file of readdirSync(path, { recursive: true }))
    utimesSync(join(path, file), hoursAgo(hours), hoursAgo(hours));
}

export function hoursAgo(hours) {
  return new Date(Date.now() - hours * 3_600_000 - (hours > 0 ? 7 * 60_000 : 0));
}

export function editProperties(path, edit) {
  writeFileSync(join(path, PROPERTIES), edit(readFileSync(join(path, PROPERTIES), 'latin1')), 'latin1');
}

async function nextTime(path) {
  return format.instantTimeOf(format.wallTimeOf((await timelineOf(path)).newestTime) + 1);
}

async function emptyPlan(path, action) {
  const file = (await timelineOf(path)).layout.pendingPath(await nextTime(path), action, 'requested');
  put(path, file, '', hoursAgo(1));
}

/** Runs a service that dies at the first change that matches, and takes away the lock that it leaves. */
async function dying(path, service, options, point) {
  const storage = dyingStorage(path, (change) => point.test(change));
  await expect(service(path, { ...SHARED, ...options, storage })).rejects.toThrow('killed');
  rmSync(join(path, '.hoodie/lock'), { force: true });
}

export async function logged(path) {
  const slices = await format.latestSlices(await format.openTable(path));
  const slice = slices.find(({ baseFile, logFiles }) => baseFile && logFiles.length > 1);
  const at = ({ name }) => join(path, slice.partition, name);
  return { ...slice, base: at(slice.baseFile), logs: slice.logFiles.map(at) };
}

async function planCompaction(path, edit = (plan) => plan) {
  return (await sessionAt(path)).schedule(format.COMPACTION, async (table) => edit(await planBacklog(table)));
}

/** Each sorts in another way, and so rewrites every file. */
async function cluster(path, times) {
  for (let round = 0; round < times; round++) {
    const { status } = await engine.clusterTable(path, {
      ...SHARED,
      sortBy: round % 2 ? ['id'] : ['ts', 'id'],
    });
    expect(status).toBe('done');
  }
}

/** As a writer's archival does after a clean whose deletes failed. */
async function archiveFirstClustering(path) {
  await cluster(path, 1);
  const [first] = (await timelineOf(path)).completedWrites.slice(-1);
  await engine.clusterTable(path, { ...SHARED, sortBy: ['id'] });
  await engine.maintainMetadata(path, { ...SHARED, force: true });
  const session = await sessionAt(path);
  await session.exclusively('the archival', ({ table, storage, verify }) =>
    format.moveToArchive(
      { table, storage, verify, clock: session.clock },
      table.timeline.instants.filter(({ time }) => time <= first.time),
    ),
  );
}

const MDT_COMMIT = /^write .*metadata.*deltacommit$/;

/** These the doctor repairs. With `undoesLastWrite`, the right rows are those before it. */
export const CURABLE = {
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
      await dying(path, engine.compactTable, {}, MDT_COMMIT);
      age(path, 2);
    },
  },
  'a clustering that died at its commit': {
    rule: 'stalled-service',
    severity: 'high',
    async make(path) {
      await dying(path, engine.clusterTable, { sortBy: ['id'] }, MDT_COMMIT);
      age(path, 2);
    },
  },
  'a clean that died among its deletes': {
    rule: 'stalled-service',
    severity: 'high',
    async make(path) {
      await engine.compactTable(path, SHARED);
      await dying(path, engine.cleanTable, { keepVersions: 1 }, /^delete .*\.parquet$/);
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
      await dying(path, engine.clusterTable, { sortBy: ['id'] }, /\.heartbeat/);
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
      await engine.compactTable(path, SHARED);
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
      await dying(path, engine.cleanTable, { keepCommits: 1 }, /\.heartbeat/);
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
      await eraseDeltaCommit(await metadataOf(path), time, new format.LocalStorage(path));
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
      await engine.clusterTable(path, { ...SHARED, sortBy: ['id'], targetFileBytes: 30_000 });
      return { quietMinutes: 0 };
    },
  },
};

/** These need a person. `says` is in the finding. */
export const INCURABLE = {
  'properties that fail their checksum, with no copy': {
    rule: 'bad-properties',
    severity: 'critical',
    says: 'checksum does not match',
    make: (path) => editProperties(path, (text) => text.replace('hoodie.table.name=', '$&x')),
  },
  'properties without a type': {
    rule: 'bad-properties',
    severity: 'critical',
    says: 'lacks hoodie.table.type',
    make: (path) => editProperties(path, (text) => text.replace(/^hoodie\.table\.type=.*$/m, '')),
  },
  'an empty compaction plan': {
    rule: 'unreadable-instant',
    severity: 'critical',
    says: 'is empty',
    make: (path) => emptyPlan(path, 'compaction'),
  },
  'a completed write that is cut short': {
    rule: 'unreadable-instant',
    severity: 'critical',
    says: 'does not parse',
    async make(path) {
      const timeline = await timelineOf(path);
      const file = timeline.pathOf(timeline.completedWrites[1]);
      put(path, file, readFileSync(join(path, file)).subarray(0, 200), hoursAgo(1));
    },
  },
  'a compaction plan whose input is gone': {
    rule: 'unsafe-plan',
    severity: 'critical',
    says: 'a file that is gone',
    async make(path) {
      const { logs } = await logged(path);
      await planCompaction(path);
      rmSync(logs[0]);
    },
  },
  'two compaction plans with one file group': {
    rule: 'unsafe-plan',
    severity: 'critical',
    says: 'the same file group',
    async make(path) {
      const [time, { layout }] = [await planCompaction(path), await timelineOf(path)];
      const at = (each) => join(path, layout.pendingPath(each, 'compaction', 'requested'));
      copyFileSync(at(time), at(await nextTime(path)));
    },
  },
  'a timeline that a savepoint holds': {
    rule: 'archival-blocked',
    severity: 'high',
    says: 'has a savepoint',
    async make(path) {
      await engine.createSavepoint(path, {
        ...SHARED,
        instant: (await timelineOf(path)).completedWrites[0].time,
      });
      return { keepMax: 2 };
    },
  },
  'a timeline that a pending write holds': {
    rule: 'archival-blocked',
    severity: 'high',
    says: 'is pending',
    async make(path) {
      await cluster(path, 1);
      await uncomplete(path, ({ completedWrites }) => completedWrites[1]);
      return { keepMax: 2 };
    },
  },
  'a clean that has overtaken a consumer': {
    rule: 'retention-too-short',
    severity: 'high',
    says: 'has yet to read',
    async make(path) {
      await cluster(path, 2);
      await engine.cleanTable(path, { ...SHARED, keepCommits: 1 });
      return {
        checkpoints: [{ name: 'nightly', instant: (await timelineOf(path)).completedWrites[0].time }],
      };
    },
  },
  'a retention shorter than the longest query': {
    rule: 'retention-too-short',
    severity: 'high',
    says: 'a query of 1000000 h',
    make: () => ({ keepCommits: 1, longestQueryHours: 1_000_000 }),
  },
  'a lost base file': {
    rule: 'metadata-drift',
    severity: 'critical',
    says: 'current rows are lost',
    make: async (path) => rmSync((await logged(path)).base),
  },
  'a base file that is cut short': {
    rule: 'damaged-file',
    severity: 'critical',
    says: 'has 1000 bytes',
    make: async (path) => truncateSync((await logged(path)).base, 1000),
  },
  'a base file whose footer is overwritten': {
    rule: 'damaged-file',
    severity: 'critical',
    says: 'no readable Parquet footer',
    async make(path) {
      const { base } = await logged(path);
      writeFileSync(base, readFileSync(base).fill(0, statSync(base).size - 8));
    },
  },
  'a committed log block whose lengths disagree': {
    rule: 'damaged-file',
    severity: 'critical',
    says: 'is torn',
    async make(path) {
      const [log] = (await logged(path)).logs;
      writeFileSync(log, readFileSync(log).fill(1, statSync(log).size - 4));
    },
  },
  'a torn block that no commit wrote': {
    rule: 'damaged-file',
    severity: 'medium',
    says: 'no commit wrote',
    make: async (path) => appendFileSync((await logged(path)).logs.at(-1), '#HUDI#\0\0\0'),
  },
  'a write in flight beside the lock none': {
    rule: 'lock-unsafe',
    severity: 'critical',
    says: 'is in flight',
    async make(path) {
      put(path, `.hoodie/.heartbeat/${await uncomplete(path)}`);
      return { lock: { provider: 'none' } };
    },
  },
  "a writer's lock that is not the declared one": {
    rule: 'lock-unsafe',
    severity: 'critical',
    says: 'a writer took .hoodie/lock',
    make(path) {
      put(path, '.hoodie/lock');
      return { lock: { provider: 'zookeeper', servers: '127.0.0.1:1' } };
    },
  },
  'an instant in the future': {
    rule: 'clock-skew',
    severity: 'high',
    says: 'ahead of now',
    async make(path) {
      const time = format.instantTimeOf(Date.now() + 20 * 60_000);
      put(path, (await timelineOf(path)).layout.pendingPath(time, 'deltacommit', 'requested'));
    },
  },
  'a writer in another time zone': {
    rule: 'clock-skew',
    severity: 'high',
    says: '+5.5 h from the times of their files',
    async make(path) {
      const timeline = await timelineOf(path);
      for (const write of timeline.completedWrites) {
        const at = new Date(format.wallTimeOf(write.time) - 5.5 * 3_600_000);
        utimesSync(join(path, timeline.pathOf(write, 'requested')), at, at);
      }
    },
  },
  'a payload class of its own': {
    rule: 'unsafe-merge',
    severity: 'high',
    says: 'com.example.Payload',
    make: (path) =>
      editProperties(
        path,
        (text) =>
          `${text}hoodie.record.merge.mode=CUSTOM\nhoodie.compaction.payload.class=com.example.Payload\n`,
      ),
  },
  'table version 7': {
    rule: 'version-trouble',
    severity: 'critical',
    says: 'table version 7',
    make: (path) => editProperties(path, (text) => text.replace(/(table\.version=)\d/, '$17')),
  },
  'a metadata table at another version': {
    rule: 'version-trouble',
    severity: 'critical',
    says: 'its metadata table at 5',
    make: (path) =>
      editProperties(join(path, '.hoodie/metadata'), (text) => text.replace(/(table\.version=)\d/, '$15')),
  },
  'instants in both timeline folders': {
    rule: 'version-trouble',
    severity: 'critical',
    says: 'folder of another version',
    async make(path) {
      const timeline = await timelineOf(path);
      const file = timeline.pathOf(timeline.completedWrites.at(-1));
      const other = `${timeline.layout.folder === '.hoodie' ? '.hoodie/timeline' : '.hoodie'}/${format.fileNameOf(file)}`;
      put(path, other);
      renameSync(join(path, file), join(path, other));
    },
  },
};
