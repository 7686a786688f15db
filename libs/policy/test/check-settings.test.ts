import { NO_WRITER_SIGNS } from '@laketender/contracts/writer-profile';
import { describe, expect, it } from 'vitest';
import { checkSettings } from '../src/onboarding/check-settings.ts';
import { parseSettings } from '../src/onboarding/parse-settings.ts';
import { writerSettingsFor } from '../src/onboarding/writer-settings.ts';
import { DEFAULTS } from '../src/profiles/built-in.ts';

const MODE = 'hoodie.write.concurrency.mode';
const ZK = 'hoodie.write.lock.zookeeper.';
const LOCKS = [
  { provider: 'filesystem' },
  { provider: 'filesystem', path: '/locks/trips' },
  { provider: 'storage' },
  { provider: 'zookeeper', servers: 'a:2181,b:2181' },
  { provider: 'zookeeper', servers: 'a:2181,b:2181', path: '/hudi/locks/trips' },
];

const PROPERTIES = { payloadClass: null, customMerge: null, hasChangeData: false };

const subject = (changes = {}) => ({
  ...{ path: '/lake/trips', timelineZone: 'UTC', lock: LOCKS[0], writer: {}, settings: DEFAULTS },
  facts: { type: 'MERGE_ON_READ', tableVersion: 9, writerSigns: NO_WRITER_SIGNS, properties: PROPERTIES },
  ...changes,
});

describe('pasted settings are read from', () => {
  it.each([
    ['properties', 'hoodie.a=x:1,y:2\nhoodie.b = true'],
    [
      'properties that Java wrote on Windows',
      '\uFEFF#Mon Jan 1\r\nhoodie.a=x\\:1,\\\r\n   y\\:2\r\n! hoodie.a=no\r\nhoodie.b=true\r\n',
    ],
    ['UTF-16 taken for UTF-8', Buffer.from('\uFEFFhoodie.a=x:1,y:2\nhoodie.b=true', 'utf16le').toString()],
    [
      'spark-defaults.conf',
      'spark.master yarn\nspark.hoodie.a \t x:1,y:2\nspark.hoodie.b\u00A0true  # hoodie.b false',
    ],
    ['JSON', '{"hoodie.a":\n"x:1,y:2", "hoodie.b": true}'],
    [
      "a cluster's JSON",
      '[{"Classification": "hudi-defaults", "Properties": {"hoodie.a": "x:1,y:2", "hoodie.b": "true"}}]',
    ],
    ['a Python dict', "options = {'hoodie.a': 'x:1,y:2', 'hoodie.b': true,}"],
    [
      'option calls',
      '.option("hoodie.a", "x:1,y:2")\n// .option("hoodie.b", "no")\n.option("hoodie.b", true)',
    ],
    ['flags', '--hoodie-conf hoodie.a=x:1,y:2 \\\n  --conf "spark.hoodie.b=true"'],
    ['SQL from a wiki', 'WITH (\n ‘hoodie.a’ = ‘x:1,y:2’, -- ‘hoodie.a’ = ‘no’\n ‘hoodie.b’ = ‘true’\n)'],
    [
      'SET statements, the last of which wins',
      'SET hoodie.b=false;\nSET hoodie.a=x:1,y:2;\nSET hoodie.b=true;',
    ],
    ['YAML', 'options:\n  hoodie.a: x:1,y:2\n  hoodie.b: "true"'],
  ])('%s', (_form, text) => {
    expect(Object.fromEntries([...parseSettings(text)].filter(([key]) => key !== '--hoodie-conf'))).toEqual({
      'hoodie.a': 'x:1,y:2',
      'hoodie.b': 'true',
    });
  });
});

describe('the check names the fix for', () => {
  const explicit = { lock: LOCKS[4] };
  it.each([
    [`${MODE}=single_writer`, {}, [`Set ${MODE}=optimistic_concurrency_control`]],
    ['hoodie.clean.failed.writes.policy=EAGER', {}, ['Set hoodie.clean.failed.writes.policy=LAZY']],
    [
      'hoodie.write.lock.filesystem.path=/elsewhere',
      {},
      ['Set hoodie.write.lock.filesystem.path=/lake/trips/.hoodie'],
    ],
    ['hoodie.write.lock.filesystem.path=file:///lake/trips/.hoodie/', {}, []],
    [
      'hoodie.write.lock.provider=InProcessLockProvider',
      {},
      [expect.stringMatching(/FileSystemBasedLockProvider$/)],
    ],
    [`${ZK}url=B`, explicit, []],
    [`${ZK}url=c:2181`, explicit, [`Set ${ZK}url=a:2181,b:2181`]],
    [`${ZK}url=a:2181/hudi\n${ZK}base_path=/locks`, explicit, []],
    [`${ZK}lock_key=rides`, explicit, [`Set ${ZK}lock_key=trips`]],
    [
      'hoodie.table.services.enabled=true',
      {},
      ['compact.inline', 'clean.automatic', 'archive.automatic'].map((name) => `Set hoodie.${name}=false`),
    ],
    ['hoodie.index.type=HBASE', {}, ["Set the table's writer.index to HBASE."]],
    ['hoodie.index.type=bloom', { writer: { index: 'BLOOM' } }, []],
    [
      '-Duser.timezone=Asia/Tokyo',
      { timelineZone: 'LOCAL', writer: { timezone: 'UTC' } },
      ["Set the table's writer.timezone to Asia/Tokyo."],
    ],
    ['-Duser.timezone=Etc/UTC', { timelineZone: 'LOCAL', writer: { timezone: 'UTC' } }, []],
    [
      "'connector' = 'hudi'",
      {},
      expect.arrayContaining([
        'Set compaction.async.enabled=false',
        "Set the table's writer.engine to flink.",
      ]),
    ],
  ])('%s', (extra, changes, fixes) => {
    const table = subject(changes);
    const { problems, safe } = checkSettings(
      parseSettings(`${writerSettingsFor(table, table.lock, {}).text}\n${extra}`),
      table,
    );
    expect(problems.map(({ fix }) => fix)).toEqual(fixes);
    expect(safe).toBe(problems.length === 0);
  });

  it('a table that was declared to have no writer', () => {
    const { problems } = checkSettings(parseSettings(`${MODE}=x`), subject({ lock: { provider: 'none' } }));
    expect(problems[0].summary).toMatch(/nothing else writes/);
  });
});
