import { appendFileSync, copyFileSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { gregorianOf } from '@laketender/engine/merge/julian';
import { readTable } from '@laketender/engine/read/read-table';
import { joinPath, withFile } from '@laketender/storage/storage';
import { latestSlices } from '@laketender/table-format/file-system-view/file-groups';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { calendarMarkOf } from '@laketender/table-format/parquet/calendar';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { bucketOfFile } from '@laketender/table-format/record/bucket';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf, wallTimeOf } from '@laketender/table-format/timeline/instant-time';
import { mergeReleaseOf } from '@laketender/table-format/writers/writer-release';
import { describe, expect, it } from 'vitest';
import { IS_LONG } from '../../../testing/proof/form.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import {
  archiveTable,
  clusterTable,
  compactTable,
  createSavepoint,
  deleteSavepoint,
  diagnoseTable,
  maintainMetadata,
  restoreTable,
} from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfDamagedTable, copyOfTable, expectedLinesOf } from '../../../testing/tables.ts';
import { newPath, write } from '../../../testing/writing.ts';
import { ALONE, timelineOf } from './undone-tables.ts';

const connect = async () => (await DuckDBInstance.create()).connect();

async function marksOf(path) {
  const table = await openTable(path);
  const [{ partition, baseFile }] = await latestSlices(table);
  const footer = await withFile(table.storage, joinPath(partition, baseFile.name), readParquetFooter);
  return calendarMarkOf(footer.keyValues);
}

describe("Spark's calendar marks", () => {
  it('are honoured by reads, and a rewrite marks its own calendar', async () => {
    const path = copyOfDamagedTable('legacy-calendar');
    const rows = await readValues(path);
    expect(rows).toMatchObject(Array(2).fill({ d0: '0001-01-01', t1: '1500-03-01T00:00:00.000000Z' }));

    await clusterTable(path, ALONE);

    expect(await readValues(path)).toEqual(rows);
    expect(await marksOf(path)).toMatchObject({ isJulian: false, isInt96Julian: false });
  });

  it('are not made up for files that had none', async () => {
    const path = copyOfTable('v6_mor_backlog');
    await compactTable(path, ALONE);
    expect(await marksOf(path)).toBeNull();
  });

  it('keep the year, month and day of each Julian date and timestamp', async () => {
    const days: [number, string][] = [];
    const lengths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    for (let year = 1, day = -719_164; year <= 1582; year++) {
      for (const [month, length] of lengths.entries()) {
        const last = length + (month === 1 && year % 4 === 0 ? 1 : 0);
        for (const ofMonth of month < 3 ? [1, last] : []) {
          // As in Spark, a 29 February that the Gregorian calendar lacks becomes 1 March.
          const date = new Date(0);
          date.setUTCFullYear(year, month, ofMonth);
          days.push([day + ofMonth - 1, date.toISOString().slice(0, 10)]);
        }
        day += last;
      }
    }
    days.push([-141_428, '1582-10-04'], [-141_427, '1582-10-15'], [0, '1970-01-01']);
    const mark = { isJulian: true, isInt96Julian: true, zone: 'UTC' };
    const timestamp = { kind: 'timestamp', unit: 'micros', utc: true };
    const date = gregorianOf("(DATE '1970-01-01' + day)", { kind: 'date' }, { kind: 'date' }, mark, 'f');
    const lastMicro = gregorianOf(
      'make_timestamp((day + 1)::BIGINT * 86400000000 - 1)',
      timestamp,
      timestamp,
      mark,
      'f',
    );
    const found = await (
      await connect()
    ).runAndReadAll(
      `SELECT (${date})::VARCHAR, (${lastMicro})::VARCHAR FROM unnest([${days.map(([day]) => day)}]) AS t(day) ORDER BY day`,
    );
    expect(found.getRows()).toEqual(days.map(([, text]) => [text, `${text} 23:59:59.999999`]));
  });

  it('refuse ancient timestamps that were converted in another zone than UTC', async () => {
    const path = copyOfDamagedTable('legacy-calendar');
    const file = join(
      path,
      readdirSync(path).find((name) => name.endsWith('.parquet')),
    );
    const marks = "{'org.apache.spark.version': '2.4.8', 'org.apache.spark.timeZone': 'Asia/Tokyo'}";
    await (
      await connect()
    ).run(
      `COPY (SELECT * REPLACE (TIMESTAMPTZ '1850-01-01 00:00:00+00' AS t1) FROM '${file}') TO '${file}.new' (FORMAT parquet, KV_METADATA ${marks})`,
    );
    renameSync(`${file}.new`, file);
    await expect(readText(path)).rejects.toThrow(/before 1900.*Asia\/Tokyo/);
  });
});

describe('a table of version 6', () => {
  /** Makes commits look as Hudi 1.x writes them. By default, all. */
  async function byHudi1(path, isChosen: (position: number) => boolean = () => true) {
    const timeline = await timelineOf(path);
    for (const write of timeline.completedWrites.filter((_, position) => isChosen(position))) {
      const file = join(path, timeline.pathOf(write));
      writeFileSync(file, readFileSync(file, 'utf8').replaceAll('"fileId"', '"prevBaseFile":null,"fileId"'));
    }
  }

  const winnersIn = (lines: string[]) =>
    lines
      .map((line) => JSON.parse(line))
      .map(({ id, note }) => `${id} ${note}`)
      .sort();
  /** Each release wrote the same history into its own table, and this is what it read there. */
  const winnersBy = (name: string) => winnersIn(expectedLinesOf(name));

  async function winnersOf(path, release?: string) {
    let text = '';
    for await (const piece of readTable(await openTable(path, { writer: { release } }), {
      format: 'jsonl',
    }))
      text += piece;
    return winnersIn(text.split('\n').filter(Boolean));
  }

  it('is merged as the release does that its commits show, or that was declared', async () => {
    const path = copyOfTable('v6_mor_payload_default');
    const [older, newer] = [winnersBy('v6_mor_payload_default'), winnersBy('v8_mor_payload_default')];
    expect(newer).not.toEqual(older);
    expect([await winnersOf(path), await winnersOf(path, '1.0.2')]).toEqual([older, newer]);

    await byHudi1(path);
    await expect(winnersOf(path, '0.15.0')).rejects.toThrow(/not the declared one/);
    await compactTable(path, ALONE);
    expect(await winnersOf(path)).toEqual(newer);
  });

  it('is refused while both take turns, until one is declared', async () => {
    const path = copyOfTable('v6_mor_payload_default');
    await byHudi1(path, (position) => position % 2 === 1);
    await expect(compactTable(path, ALONE)).rejects.toThrow(/--writer-release/);
    expect(await winnersOf(path, '0.15.0')).toEqual(winnersBy('v6_mor_payload_default'));
  });

  it.each([
    // Java's hash of the list [], since `order` is no key field, and of ['order:7'], modulo 16.
    ['0.15.0', 1],
    ['1.0.2', 10],
  ])('puts a key with a colon into the bucket where Hudi %s looks for it', async (release, bucket) => {
    const path = newPath();
    const options = { tableVersion: 6, index: 'BUCKET', buckets: 16, writer: { release } };
    await write(path, [{ id: 'order:7', n: 1 }], options);
    expect(await write(path, [{ id: 'order:7', n: 2 }], options)).toMatchObject({ inserted: 0, updated: 1 });
    const slices = await latestSlices(await openTable(path));
    expect(slices.map(({ fileId }) => bucketOfFile(fileId))).toEqual([bucket]);
  });

  it('is not merged where Hudi 1.0 and 1.1 differ, until one is declared', async () => {
    const path = copyOfTable('v6_mor_order_string');
    await byHudi1(path);
    await expect(winnersOf(path)).rejects.toThrow(/1\.0 merges it differently.*--writer-release/s);
    expect(await winnersOf(path, '1.2.0')).toEqual(winnersBy('v9_mor_order_string'));
  });
});

describe('a table of version 8', () => {
  const releaseOf = async (path, release?: string) =>
    mergeReleaseOf(await openTable(path, { writer: { release } }));

  it('is by Hudi 1.1 or later if that made it, unless its last write or the declaration is of 1.0', async () => {
    const [plain, indexed] = ['v8_mor_order_string', 'v8_mor_backlog'].map((name) => copyOfTable(name));
    expect(await releaseOf(plain)).toBe('1.0');
    for (const path of [plain, indexed])
      appendFileSync(join(path, '.hoodie/hoodie.properties'), 'hoodie.table.format=native\n');
    expect([await releaseOf(plain), await releaseOf(plain, '1.0.2'), await releaseOf(indexed)]).toEqual([
      '1.1',
      '1.0',
      '1.0',
    ]);
  });

  it('is by Hudi 1.1 or later once its metadata table shows such a write, and then refuses 1.0', async () => {
    const [path, later] = ['v8_mor_backlog', 'v9_mor_backlog'].map((name) => copyOfTable(name));
    const newestIn = async (table) => {
      const { storage, timeline } = await openMetadataTable(await openTable(table));
      return storage.describe(timeline.pathOf(timeline.completedWrites.at(-1)));
    };
    copyFileSync(await newestIn(later), await newestIn(path));
    expect([await releaseOf(path), await releaseOf(path, '1.0.2')]).toEqual(['1.1', 'unclear']);
  });
});

it.each([6, 9])(
  'shows no late version that loses in an incremental read of table version %i',
  async (version) => {
    const table = new SyntheticTable({ version });
    const { time: since } = table.upsert([
      { id: 'a', ts: 5n },
      { id: 'b', ts: 5n },
    ]);
    table.upsert([
      { id: 'a', ts: 1n },
      { id: 'b', ts: 9n },
    ]);
    expect(await readValues(table.path, { selection: { kind: 'incremental', since } })).toEqual([
      { id: 'b', ts: 9 },
    ]);
  },
);

it.each(['v6_mor_restored', 'v9_mor_restored'])(
  'gives no range to a reader whose writes a restore of %s has undone',
  async (name) => {
    const path = copyOfTable(name);
    const { instants, completedWrites } = await timelineOf(path);
    const restore = instants.find(({ action }) => action === 'restore');
    const undone = instantTimeOf(wallTimeOf(restore.time) - 1);
    const kept = completedWrites.findLast(({ time }) => time < restore.time).time;

    for (const kind of ['incremental', 'changes']) {
      await expect(readText(path, { selection: { kind, since: undone } })).rejects.toThrow(
        /has undone the write/,
      );
      await readText(path, { selection: { kind, since: kept } });
    }
    const checkpoints = [undone, kept, '20990101000000000'].map((instant) => ({ name: instant, instant }));
    const { findings } = await diagnoseTable(path, { timezone: 'UTC', checkpoints });
    expect(findings.find(({ rule }) => rule === 'retention-too-short').evidence.split('\n')).toEqual([
      expect.stringContaining(`${undone}: The restore ${restore.time}`),
      expect.stringContaining('is in the future'),
    ]);
  },
);

it.runIf(IS_LONG)('gives no range to such a reader once the restore is archived', async () => {
  const path = newPath();
  const put = async (id) => (await write(path, [{ id }], { type: 'COPY_ON_WRITE' })).instant;
  const [first, kept, undone] = [await put(1), await put(2), await put(3)];
  await createSavepoint(path, { ...ALONE, instant: kept });
  await restoreTable(path, { ...ALONE, savepoint: kept });
  await deleteSavepoint(path, { ...ALONE, instant: kept });
  for (const id of [4, 5, 6]) await put(id);
  await maintainMetadata(path, { ...ALONE, force: true });
  await archiveTable(path, { ...ALONE, keepMin: 2, keepMax: 2 });
  expect((await timelineOf(path)).instants.map(({ action }) => action)).not.toContain('restore');

  const idsSince = async (since) =>
    (await readValues(path, { selection: { kind: 'incremental', since } })).map(({ id }) => id).sort();
  await expect(idsSince(undone)).rejects.toThrow(/has undone the writes/);
  expect([await idsSince(first), await idsSince(kept)]).toEqual([
    [2, 4, 5, 6],
    [4, 5, 6],
  ]);
});
