import {
  appendFileSync,
  copyFileSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileNameOf } from '@laketender/storage/storage';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { put, SHARED, timelineOf, uncomplete } from '../../libs/services/test/undone-tables.ts';
import { cleanTable, createSavepoint } from '../services.ts';
import { cluster, editProperties, emptyPlan, hoursAgo, logged, nextTime, planCompaction } from './steps.ts';

/** These need a person. `says` is in the finding. */
export const UNREPAIRABLE = {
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
    rule: 'damaged-file',
    severity: 'critical',
    says: 'it is missing',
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
      await createSavepoint(path, {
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
      await cleanTable(path, { ...SHARED, keepCommits: 1 });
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
    rule: 'damaged-file',
    severity: 'critical',
    says: 'it is missing',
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
      const time = instantTimeOf(Date.now() + 20 * 60_000);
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
        const at = new Date(wallTimeOf(write.time) - 5.5 * 3_600_000);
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
      const other = `${timeline.layout.folder === '.hoodie' ? '.hoodie/timeline' : '.hoodie'}/${fileNameOf(file)}`;
      put(path, other);
      renameSync(join(path, file), join(path, other));
    },
  },
};
