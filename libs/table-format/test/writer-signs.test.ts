import { mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { copyOfFlinkTable, FLINK_TABLES } from '../../../testing/flink-tables.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable } from '../../../testing/tables.ts';
import { openTable } from '../src/table/hudi-table.ts';
import { writerProfileOf } from '../src/writers/writer-signs.ts';

const profileAt = async (path, writer = {}) => writerProfileOf(await openTable(path), { writer });

it.each(FLINK_TABLES)('knows the job that wrote %s', async (name) => {
  const appends = name.includes('append');
  expect(await profileAt(copyOfFlinkTable(name))).toMatchObject({
    engine: 'flink',
    engineSource: 'storage',
    job: appends ? 'append' : 'upsert',
    keepsLocationsOutside: !appends,
    looksOnlyInBaseFiles: false,
    leavesGaps: false,
  });
});

it.each([
  ['v9_mor_backlog', undefined, null, true],
  ['v9_mor_backlog', 'global-bloom', 'GLOBAL_BLOOM', true],
  ['v9_mor_backlog', 'blom', null, true],
  ['v9_mor_backlog', 'RECORD_INDEX', 'RECORD_INDEX', false],
  ['v9_mor_bucket', undefined, 'BUCKET', false],
])('takes %s under the declared index %s for %s', async (name, declared, index, looksOnlyInBaseFiles) => {
  expect(await profileAt(copyOfTable(name), { index: declared })).toMatchObject({
    engine: 'spark',
    index,
    looksOnlyInBaseFiles,
  });
});

it.each([
  ['Flink 1.18', 'flink'],
  ['DeltaStreamer', 'streamer'],
  ['Spark Structured Streaming', 'spark-streaming'],
  ['pyspark', 'spark'],
  ['kafka-connect', 'flink'],
])('reads the stored engine %j of a Flink table as %s', async (text, engine) => {
  const path = copyOfFlinkTable('v9_flink_mor_upserts');
  expect(await profileAt(path, { engine: text })).toMatchObject({ engine });
});

describe('the timeline', () => {
  /** Writes that begin `everyMs` apart. `edit` gets the name of each one's completed file. */
  function written(count, { everyMs = 60_000, edit = () => {} } = {}) {
    const table = new SyntheticTable({ version: 6 });
    let now = Date.UTC(2024, 0, 1);
    table.tick = () => new Date((now += everyMs)).toISOString().replace(/\D/g, '');
    for (let n = 0; n < count; n++) table.upsert([{ id: 'a', ts: BigInt(n) }]);
    for (const name of readdirSync(table.timeline).filter((each) => each.endsWith('.deltacommit')))
      edit(join(table.timeline, name));
    return table.path;
  }
  const withExtra = (key) => (file) => {
    const commit = JSON.parse(readFileSync(file, 'utf8'));
    writeFileSync(file, JSON.stringify({ ...commit, extraMetadata: { [key]: '{"orders":"7"}' } }));
  };
  const asSpark = (file) => writeFileSync(`${file}.inflight`, '{}');
  function flinkStarted(path, year) {
    const file = join(path, '.hoodie/.aux/view_storage_conf');
    mkdirSync(join(path, '.hoodie/.aux'));
    writeFileSync(file, '');
    utimesSync(file, new Date(year, 5), new Date(year, 5));
    return path;
  }

  it('shows a writer that leaves no gaps', async () => {
    expect(await profileAt(written(8, { everyMs: 1000 }))).toMatchObject({ leavesGaps: false });
    expect(await profileAt(written(8))).toMatchObject({ leavesGaps: true });
  });

  it.each([
    ['_hudi_streaming_sink_checkpoint', 'spark-streaming'],
    ['deltastreamer.checkpoint.key', 'streamer'],
    ['streamer.checkpoint.key.v2', 'streamer'],
  ])('shows by %s that the engine is %s', async (key, engine) => {
    expect(await profileAt(written(1, { edit: withExtra(key) }))).toMatchObject({
      engine,
      leavesGaps: false,
    });
  });

  it.each([
    ['five writes of Spark follow its last start', 5, asSpark, 2023, 'spark'],
    ['only two do', 2, asSpark, 2023, 'flink'],
    ['it has started since', 5, asSpark, 2025, 'flink'],
    ['the writes could be its own', 5, () => {}, 2023, 'flink'],
  ])('decides whether Flink is gone where %s', async (_case, count, edit, year, engine) => {
    expect(await profileAt(flinkStarted(written(count, { edit }), year))).toMatchObject({ engine });
  });
});
