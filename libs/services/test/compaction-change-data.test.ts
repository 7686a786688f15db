import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withFile } from '@laketender/storage/storage';
import { avroTypeOf } from '@laketender/table-format/avro/avro-type';
import { scanLogFile } from '@laketender/table-format/log/log-block';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import { ByteWriter } from '@laketender/table-format/record/byte-writer';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect, it, vi } from 'vitest';
import { inLongForm } from '../../../testing/proof/form.ts';
import { readText, readValues } from '../../../testing/rows.ts';
import { cleanTable, compactTable } from '../../../testing/services.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';
import { copyOfTable, filesOf } from '../../../testing/tables.ts';

const MODE = 'hoodie.table.cdc.supplemental.logging.mode';
const ALONE = { lock: { provider: 'none' }, timezone: 'UTC', timing: { ownExpiryMs: 0 } };
const BY_FLINK = { ...ALONE, writer: { engine: 'flink' } };
const changeFilesIn = (path) =>
  readdirSync(path, { recursive: true }).filter((name) => name.endsWith('.cdc'));

/** The records of the change data files that a commit names, decoded by a library that shares no code with our writer. */
async function changesOf(path, time) {
  const { timeline, storage } = await openTable(path);
  const { partitionToWriteStats } = await timeline.commitMetadata(timeline.writeAt(time));
  const records = [];
  for (const { cdcStats } of Object.values(partitionToWriteStats).flat()) {
    for (const [file, size] of Object.entries(cdcStats ?? {})) {
      const bytes = readFileSync(join(path, file));
      expect(bytes.length).toBe(size);
      for (const { type, header, contentOffset } of (await withFile(storage, file, scanLogFile)).blocks) {
        expect([type, header.instant]).toEqual(['cdc', time]);
        let at = contentOffset + 8;
        for (let left = bytes.readInt32BE(contentOffset + 4); left > 0; left--) {
          const end = at + 4 + bytes.readInt32BE(at);
          records.push(avroTypeOf(header.schema).fromBuffer(bytes.subarray(at + 4, end)));
          at = end;
        }
      }
    }
  }
  return records;
}

/** A table with a base file of three rows, and no change data file. */
async function tableWithBase(version, properties = {}) {
  const table = new SyntheticTable({
    version,
    properties: { 'hoodie.table.cdc.enabled': true, ...properties },
  });
  table.upsert(['updated', 'deleted', 'late'].map((id) => ({ id, ts: 5n })));
  await compactTable(table.path, BY_FLINK);
  expect(changeFilesIn(table.path)).toEqual([]);
  return table.catchUp();
}

function change(table) {
  const rows = [
    { id: 'updated', ts: 6n },
    { id: 'late', ts: 4n },
    { id: 'inserted', ts: 6n },
    { id: 'passing', ts: 6n },
  ];
  table.begin().rows(rows).deletes(['deleted', 'passing']).commit();
  return table.path;
}

it.each([
  [8, 'DATA_BEFORE_AFTER', ['op', 'ts_ms', 'before', 'after']],
  [9, 'data_before', ['op', 'record_key', 'before']],
  [9, 'OP_KEY_ONLY', ['op', 'record_key']],
])(
  'on table version %i, writes the changes since the last base file as %s',
  async (version, mode, columns) => {
    const path = change(await tableWithBase(version, { [MODE]: mode }));

    const [{ instant }] = (await compactTable(path, BY_FLINK)).receipts;

    const expected = [
      { op: 'd', record_key: 'deleted', before: { id: 'deleted', ts: 5n }, after: null },
      { op: 'i', record_key: 'inserted', before: null, after: { id: 'inserted', ts: 6n } },
      { op: 'u', record_key: 'updated', before: { id: 'updated', ts: 5n }, after: { id: 'updated', ts: 6n } },
    ].map((record) => columns.map((name) => [name, { ...record, ts_ms: instant }[name]]));
    const found = (await changesOf(path, instant)).sort((a, b) => a.op.localeCompare(b.op));
    expect(found.map(Object.entries)).toEqual(expected);
  },
);

it('writes a file when nothing changes and when every row goes, since Hudi fails or loses the deletes without one', async () => {
  const table = await tableWithBase(8);
  table.upsert([{ id: 'late', ts: 1n }]);
  const [unchanged] = (await compactTable(table.path, BY_FLINK)).receipts;
  table.catchUp().begin().deletes(['updated', 'deleted', 'late']).commit();
  const [emptied] = (await compactTable(table.path, BY_FLINK)).receipts;

  expect(changeFilesIn(table.path)).toHaveLength(2);
  expect(await changesOf(table.path, unchanged.instant)).toEqual([]);
  expect((await changesOf(table.path, emptied.instant)).map(({ op }) => op)).toEqual(['d', 'd', 'd']);
});

it.each([
  ['Spark writes', 'v9_mor_change_capture', ALONE],
  ['is at version 6', 'v6_mor_change_capture', BY_FLINK],
])('writes none for a table that %s', async (_, name, options) => {
  const path = copyOfTable(name);
  const before = changeFilesIn(path);

  expect(await compactTable(path, options)).toMatchObject({ status: 'done' });

  expect(changeFilesIn(path)).toEqual(before);
});

it('refuses an unknown logging mode before it writes anything', async () => {
  const table = new SyntheticTable({ properties: { 'hoodie.table.cdc.enabled': true, [MODE]: 'ALL' } });
  const before = filesOf(change(table));

  await expect(compactTable(table.path, BY_FLINK)).rejects.toThrow(`${MODE}=ALL is not supported`);

  expect(filesOf(table.path)).toEqual(before);
});

it('commits nothing if a change data file does not hold what it should', async () => {
  const path = change(await tableWithBase(9));
  const string = vi.spyOn(ByteWriter.prototype, 'string').mockImplementation(function (value) {
    this.long(value.length);
    this.raw(Buffer.from(value === 'deleted' ? 'damaged' : value));
  });

  await expect(compactTable(path, BY_FLINK).finally(() => string.mockRestore())).rejects.toThrow(
    /change data.*should have/,
  );

  expect(changeFilesIn(path)).toEqual([]);
  expect((await openTable(path)).timeline.completedWrites.at(-1).action).toBe('deltacommit');
});

it('takes the file back with a compaction that is stopped before its commit', async () => {
  const path = change(await tableWithBase(9));
  const stop = new AbortController();
  let published = [];
  const onProgress = (message) => {
    if (!message.startsWith('Verified')) return;
    published = changeFilesIn(path);
    stop.abort();
  };

  await expect(compactTable(path, { ...BY_FLINK, signal: stop.signal, onProgress })).rejects.toThrow();

  expect(published).toHaveLength(1);
  expect(changeFilesIn(path)).toEqual([]);
});

it('cleans the file with its slice, and leaves our own change feed as it was', async () => {
  const table = await tableWithBase(9);
  const feed = () => readText(table.path, { selection: { kind: 'changes', since: 'earliest' } });
  change(table);
  const before = await feed();
  await compactTable(table.path, BY_FLINK);
  expect((await feed()).split('\n').sort()).toEqual(before.split('\n').sort());
  const [first] = changeFilesIn(table.path);
  await cleanTable(table.path, { ...ALONE, keepVersions: 1 });
  expect(existsSync(join(table.path, first))).toBe(true);

  table.catchUp().upsert([{ id: 'late', ts: 9n }]);
  await compactTable(table.path, BY_FLINK);
  await cleanTable(table.path, { ...ALONE, keepVersions: 1 });

  expect(changeFilesIn(table.path)).toEqual([expect.not.stringContaining(first)]);
});

it.each([
  ...inLongForm('v9_mor_backlog'),
  'v8_mor_payload_partial',
  'v9_mor_no_meta_fields',
  'v9_mor_metadata_indexes',
])(
  'gives changes that turn the old base files of %s into the new, and lists them in the metadata table',
  async (name) => {
    const path = copyOfTable(name);
    const properties = join(path, '.hoodie/hoodie.properties');
    writeFileSync(
      properties,
      `${readFileSync(properties, 'utf8').replace(/^hoodie.table.cdc.*$/gm, '')}\nhoodie.table.cdc.enabled=true\n`,
    );
    const ids = async () => (await readValues(path, { readOptimized: true })).map(({ id }) => id).sort();
    const before = await ids();

    const [{ instant }] = (await compactTable(path, BY_FLINK)).receipts;

    const changes = await changesOf(path, instant);
    const gone = new Set(changes.map(({ before }) => before?.id));
    const come = changes.flatMap(({ after }) => after?.id ?? []);
    expect(come).not.toEqual([]);
    expect([...before.filter((id) => !gone.has(id)), ...come].sort()).toEqual(await ids());
    const metadata = await openMetadataTable(await openTable(path));
    const listing = metadata ? [...(await readFileListing(metadata))] : [];
    const listed = listing.flatMap(([partition, files]) =>
      [...files.keys()].map((file) => join(partition, file)),
    );
    if (metadata) expect(listed).toEqual(expect.arrayContaining(changeFilesIn(path)));
  },
);
