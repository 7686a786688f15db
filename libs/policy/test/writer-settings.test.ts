import { NO_WRITER_SIGNS, WRITER_ENGINES } from '@laketender/contracts/writer-profile';
import { describe, expect, it, vi } from 'vitest';
import { checkSettings } from '../src/onboarding/check-settings.ts';
import { parseSettings } from '../src/onboarding/parse-settings.ts';
import { writerSettingsFor } from '../src/onboarding/writer-settings.ts';
import { DEFAULTS } from '../src/profiles/built-in.ts';

vi.mock('@laketender/locks/registry', async (original) => {
  const { exampleLock } = await import('../../../testing/storage/example-lock.ts');
  return { LOCK_PROVIDERS: [...(await original()).LOCK_PROVIDERS, exampleLock] };
});

const FILE_LOCK = { provider: 'filesystem' };
const LOCKS = [
  FILE_LOCK,
  { provider: 'filesystem', path: '/locks/our trips' },
  { provider: 'storage' },
  { provider: 'zookeeper', servers: 'a:2181,b:2181' },
  { provider: 'zookeeper', servers: 'a:2181,b:2181', path: '/hudi/locks/trips' },
  { provider: 'dynamodb', table: 'locks' },
  { provider: 'dynamodb', table: 'locks', key: 'our trips', region: 'eu-west-1' },
  { provider: 'hive-metastore', uris: 'thrift://a:9083,thrift://b:9083', database: 'sales', table: 'trips' },
];
const WRITERS = [
  {},
  { job: 'append' },
  { job: 'changelog' },
  { nonBlocking: true },
  { index: 'record-index' },
  { release: '1.0.2' },
];
const EVENT_TIME = 'org.apache.hudi.common.model.EventTimeAvroPayload';
const IDENTIFIER = 'hoodie.datasource.write.streaming.checkpoint.identifier';

function table(writer, { version = 9, lock = FILE_LOCK, signs = {}, properties = {}, ...changes } = {}) {
  return {
    path: '/lake/trips',
    timelineZone: 'UTC',
    lock,
    writer,
    settings: { ...DEFAULTS, ...changes.settings },
    facts: {
      type: changes.type ?? 'MERGE_ON_READ',
      tableVersion: version,
      writerSigns: { ...NO_WRITER_SIGNS, ...signs },
      properties: { payloadClass: EVENT_TIME, customMerge: null, hasChangeData: false, ...properties },
    },
  };
}
const adviceFor = (subject, choice = {}) => writerSettingsFor(subject, subject.lock, choice);
const problemsOf = (text, subject) =>
  checkSettings(parseSettings(text), subject).problems.map(
    ({ severity, setting }) => `${severity} ${setting}`,
  );
const withExtra = (extra, subject) => problemsOf(`${adviceFor(subject).text}\n${extra}`, subject);

it('gives and checks the settings of a lock that is added to the registry', () => {
  const subject = table(
    { engine: 'spark' },
    { lock: { provider: 'example', server: 'locks:1', key: 'trips' } },
  );
  const { text, notes } = adviceFor(subject);

  expect(text).toContain('hoodie.write.lock.provider=org.example.ExampleLockProvider');
  expect(notes).toContain("The example lock needs its jar on the writers' class path.");
  expect(problemsOf(text, subject)).toEqual([]);
  expect(withExtra('hoodie.write.lock.example.key=other', subject)).toEqual([
    'error hoodie.write.lock.example.key',
  ]);
});

describe.each(WRITER_ENGINES)('the text for %s', (engine) => {
  it('passes our check for every version, type, lock and kind of job', () => {
    for (const version of [6, 8, 9])
      for (const type of ['MERGE_ON_READ', 'COPY_ON_WRITE'])
        for (const lock of LOCKS)
          for (const writer of WRITERS) {
            const subject = table({ engine, ...writer }, { version, type, lock });
            const { text, settings } = adviceFor(subject);
            expect(Object.fromEntries(parseSettings(text))).toMatchObject(settings);
            expect(checkSettings(parseSettings(text), subject), text).toMatchObject({ engine, problems: [] });
          }
  });

  it.each([6, 8, 9])('has no line on version %d whose omission the check misses', (version) => {
    // These only restate a default of Hudi's, or tune what works without them.
    const optional = /clustering\.|delta.commits|compaction\.schedule\.enabled/;
    const subject = table({ engine }, { version });
    const lines = adviceFor(subject).text.split('\n');
    const isImplied = (line) =>
      line.includes('hoodie.compact.inline=') && (engine === 'streamer' || version > 6);
    for (const line of lines.filter((each) => !optional.test(each) && !isImplied(each)))
      expect(problemsOf(lines.filter((each) => each !== line).join('\n'), subject), line).not.toEqual([]);
  });

  it('pins the version, and retries the lock every 100 ms for 10 minutes', () => {
    expect(adviceFor(table({ engine }, { version: 6 })).settings).toMatchObject({
      'hoodie.write.table.version': '6',
      'hoodie.write.lock.client.wait_time_ms_between_retry': '100',
      'hoodie.write.lock.client.num_retries': '6000',
    });
  });

  it('leaves compaction on where we would refuse the payload class', () => {
    const subject = table({ engine }, { properties: { customMerge: 'the payload class com.acme.Sum' } });
    const { text, notes } = adviceFor(subject);
    expect(text).not.toMatch(/(?<!metadata\.)compact|services\.enabled/);
    expect(text).toMatch(/hoodie\.archive\.automatic/);
    expect(notes.join()).toMatch(/leaves compaction as the writer has it.*com\.acme\.Sum/);
    expect(problemsOf(text, subject)).toEqual([]);
  });

  it('leaves on what the table switches off here, and the clustering of buckets', () => {
    const settings = { cleaning: { ...DEFAULTS.cleaning, enabled: false } };
    const { text } = adviceFor(table({ engine }, { settings, signs: { hasBuckets: true } }));
    expect(text).not.toMatch(/clean\.a|clustering|services\.enabled/);
  });
});

it.each([
  [6, {}, {}, 'laketender'],
  [6, {}, { isBackToBack: true }, 'writer'],
  [6, {}, { engine: 'streamer' }, 'writer'],
  [6, { engine: 'spark-streaming' }, {}, 'writer'],
  [6, { engine: 'flink' }, {}, 'writer'],
  [8, { engine: 'spark-streaming' }, {}, 'laketender'],
  [8, { engine: 'flink' }, {}, 'writer'],
  [8, { engine: 'flink', nonBlocking: true }, {}, 'laketender'],
  [8, {}, { engine: 'flink', isNonBlocking: true }, 'laketender'],
  [9, { engine: 'flink' }, {}, 'laketender'],
])('on version %d, with %j declared and %j seen, the planner is %s', (version, writer, signs, planner) => {
  expect(adviceFor(table(writer, { version, signs })).planner).toBe(planner);
});

it('lets a planner that was set win', () => {
  const settings = { compaction: { ...DEFAULTS.compaction, planner: 'laketender' } };
  expect(adviceFor(table({ engine: 'flink' }, { version: 6, settings })).planner).toBe('laketender');
});

it("keeps a stream's checkpoint identifier, and gives several streams none to share", () => {
  const identifierFor = (streamIds) =>
    adviceFor(table({}, { signs: { engine: 'spark-streaming', streamIds } })).settings[IDENTIFIER];
  expect([[], ['orders'], ['eu', 'us']].map(identifierFor)).toEqual([
    'default_single_writer',
    'orders',
    undefined,
  ]);
});

it('keeps a non-blocking job non-blocking', () => {
  const subject = table({ engine: 'flink' }, { signs: { isNonBlocking: true, hasBuckets: true } });
  const mode = 'hoodie.write.concurrency.mode';
  expect(adviceFor(subject).settings[mode]).toBe('non_blocking_concurrency_control');
  expect(withExtra(`${mode}=optimistic_concurrency_control`, subject)).toEqual([`error ${mode}`]);
});

it('leaves the concurrency mode of any other Flink job alone', () => {
  expect(adviceFor(table({ engine: 'flink' })).text).not.toMatch(/concurrency\.mode/);
});

it('asks a Flink job for heartbeats by the name that its release reads', () => {
  const [newer, older] = ['hoodie.clean.failed.writes.policy', 'hoodie.cleaner.policy.failed.writes'];
  const withOlderName = (subject) => problemsOf(adviceFor(subject).text.replace(newer, older), subject);
  expect(withOlderName(table({ engine: 'flink' }, { version: 8 }))).toEqual([`error ${newer}`]);
  expect(withOlderName(table({ engine: 'flink', release: '0.15.0' }, { version: 6 }))).toEqual([]);
});

describe('the check of a Flink job', () => {
  const mode = 'hoodie.write.concurrency.mode';
  const optimistic = `'${mode}' = 'OPTIMISTIC_CONCURRENCY_CONTROL'`;
  const preferWriter = `'hoodie.write.lock.conflict.resolution.strategy' = 'org.apache.hudi.client.transaction.PreferWriterConflictResolutionStrategy'`;

  it.each([
    [`'${mode}' = 'SINGLE_WRITER'`, {}, []],
    [`'${mode}' = 'several'`, {}, [`error ${mode}`]],
    [optimistic, {}, [`error ${mode}`]],
    [`${optimistic},\n${preferWriter}`, {}, []],
    [`${optimistic},\n'write.operation' = 'insert'`, { job: 'append' }, []],
    ["'hoodie.auto.adjust.lock.configs' = 'true'", {}, ['error hoodie.auto.adjust.lock.configs']],
    ["'changelog.enabled' = 'true'", {}, ['warning changelog.enabled']],
    ["'changelog.enabled' = 'true'", { job: 'changelog' }, []],
    ["'connector' = 'hudi'", { job: 'changelog' }, ['warning changelog.enabled']],
    ["'connector' = 'hudi'", { job: 'append' }, ['error write.operation']],
    ["'write.operation' = 'insert'", { job: 'append' }, []],
    ["'cdc.enabled' = 'true'", {}, ['error cdc.enabled']],
    [`'payload.class' = '${EVENT_TIME}'`, {}, []],
    ["'payload.class' = 'com.acme.Sum'", {}, ['error payload.class']],
    ["'hoodie.write.lock.filesystem.path' = '/lake/trips/.hoodie/.aux'", {}, []],
    ["'hoodie.write.lock.filesystem.expire' = '0'", {}, ['error hoodie.write.lock.filesystem.expire']],
    ["'hoodie.write.lock.client.num_retries' = 'many'", {}, ['error hoodie.write.lock.client.num_retries']],
    ["'hoodie.write.table.version' = '8'", {}, ['error hoodie.write.table.version']],
  ])('reads %s under %j', (extra, writer, problems) => {
    expect(withExtra(extra, table({ engine: 'flink', ...writer }))).toEqual(problems);
  });

  it.each([
    [FILE_LOCK, 'warning'],
    [{ provider: 'filesystem', path: '/locks' }, 'error'],
    [{ provider: 'storage' }, 'error'],
  ])("rates Flink's default lock under %j as %s", (lock, severity) => {
    const subject = table({ engine: 'flink' }, { lock });
    const text = adviceFor(subject).text.replace(/.*\.lock\..*\n/g, '');
    expect(problemsOf(text, subject)).toEqual([`${severity} hoodie.write.lock.provider`]);
  });
});

it('rejects a Flink job that names no lock and takes none by default', () => {
  const subject = table({ engine: 'flink' }, { version: 6 });
  const text = adviceFor(subject).text.replace(/.*\.lock\..*\n/g, '');
  expect(problemsOf(text, subject)).toEqual(['error hoodie.write.lock.provider']);
});

it("gives an ALTER TABLE session the writers' lock, and no plans to make", () => {
  const { alterTable } = adviceFor(table({ engine: 'flink' }, { version: 8, lock: LOCKS[1] }));
  expect(alterTable).toContain('SET hoodie.write.lock.filesystem.path=`/locks/our trips`;');
  expect(alterTable).toContain('SET hoodie.write.concurrency.schema.conflict.resolution.enable=false;');
  expect(alterTable).not.toContain('schedule');
});

it("does not take other programs' keys for Flink's", () => {
  const foreign = 'metadata.name: trips\nmetadata.broker.list=kafka:9092\nwrite.format=x\nconnector: kafka';
  expect(withExtra(foreign, table({}))).toEqual([]);
});

it("rejects a batch job's text for a stream", () => {
  expect(problemsOf(adviceFor(table({})).text, table({ engine: 'spark-streaming' }))).toEqual([
    `error ${IDENTIFIER}`,
    'error hoodie.datasource.compaction.async.enable',
  ]);
});

describe('a table whose commits show a Spark stream', () => {
  const signs = { engine: 'spark-streaming' };

  it.each(['flink', 'streamer', 'spark'])('fails the check while %s is declared', (engine) => {
    expect(withExtra('', table({ engine }, { signs }))).toEqual(['error writer.engine']);
  });

  it("passes a batch job's settings with a warning", () => {
    const subject = table({}, { signs });
    const { safe, problems } = checkSettings(
      parseSettings(adviceFor(subject, { engine: 'spark' }).text),
      subject,
      'spark',
    );
    expect([safe, problems.map(({ setting }) => setting)]).toEqual([true, ['writer.engine']]);
  });

  it("keeps deleted keys findable for Spark's index, though Flink is declared", () => {
    const { writer } = adviceFor(table({ engine: 'flink' }, { signs }));
    expect(writer.looksOnlyInBaseFiles).toBe(true);
    expect(adviceFor(table({ engine: 'flink' })).writer.looksOnlyInBaseFiles).toBe(false);
  });
});

it('keeps a Flink job on Hudi 1.2 from starting with a compaction of the metadata table', () => {
  const TRIGGER = 'metadata.compaction.delta_commits';
  const flink = table({ engine: 'flink' });
  const others = [
    table({ engine: 'flink', release: '1.2.0' }, { version: 8 }),
    table({ engine: 'flink' }, { version: 8 }),
    table({ engine: 'flink' }, { settings: { metadata: { enabled: false } } }),
  ];
  expect([flink, ...others].map((each) => adviceFor(each).settings[TRIGGER])).toEqual([
    '50',
    '50',
    undefined,
    undefined,
  ]);
  expect(withExtra(`'${TRIGGER}' = '10'`, flink)).toEqual([`warning ${TRIGGER}`]);
});
