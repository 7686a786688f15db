import { LaketenderError } from '@laketender/common/errors';
import { stageLog } from '@laketender/engine/decode/stage-log';
import { DuckDbSession } from '@laketender/engine/duckdb/session';
import { readTable } from '@laketender/engine/read/read-table';
import { withFile } from '@laketender/storage/storage';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { META_FIELDS, parseSchema, withMetaFields } from '@laketender/table-format/avro/table-schema';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { readHFile } from '@laketender/table-format/hfile/read';
import { writeHFile } from '@laketender/table-format/hfile/write';
import { decodeCleanMetadata } from '@laketender/table-format/instants/clean-metadata';
import { decodeCleanPlan } from '@laketender/table-format/instants/clean-plan';
import { encodeLogBlock, scanLogFile } from '@laketender/table-format/log/log-block';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing, readRanges } from '@laketender/table-format/metadata-table/read-indexes';
import { checkPages } from '@laketender/table-format/parquet/check-pages';
import { fieldsOfFooter } from '@laketender/table-format/parquet/file-schema';
import { readParquetFooter } from '@laketender/table-format/parquet/footer';
import { loadTable, openTable } from '@laketender/table-format/table/hudi-table';
import { decodeCommitMetadata } from '@laketender/table-format/timeline/commit-metadata';
import { decodeCompactionPlan } from '@laketender/table-format/timeline/compaction-plan';
import { readHistoryFile } from '@laketender/table-format/timeline/lsm-history';
import { archiveTable, cleanTable, compactTable, rollBackTable } from '../../../../../testing/services.ts';
import { TableWatch } from '../../../src/table-watch/table-watch.ts';
import { mutatedBytes, mutatedJson } from './mutate.ts';

const DRY_RUN = { lock: { provider: 'none' }, timezone: 'UTC', dryRun: true };
const HISTORY_COLUMNS = ['instantTime', 'completionTime', 'action', 'metadata', 'plan'];

let db;

/**
 * Each target damages one of the `files` of its `tables`, which Hudi wrote, and then has `parse` read it. `cases`
 * is their number in the quick form.
 */
export const TARGETS = {
  'log blocks and their Avro records': {
    tables: ['v6_mor_backlog', 'v9_mor_order_two_fields', 'v6_mor_hfile_logs', 'v8_mor_parquet_logs'],
    files: /^(?!\.hoodie).*\.log\./,
    cases: 150,
    async parse(storage, path) {
      const slice = { partition: '', logFiles: [{ name: path }] };
      const { blocks } = await readCommittedBlocks(storage, slice, () => true);
      const groupOf = ({ type, header }) =>
        type === 'delete' ? null : { fields: parseSchema(header.schema ?? '', path).fields };
      db ??= await DuckDbSession.open({ memoryBytes: 2 ** 27 });
      await db.clear();
      await stageLog(db, storage, [blocks.map((block) => ({ ...block, group: groupOf(block) }))], 2);
    },
  },
  HFiles: {
    tables: ['v6_mor_rolled_back', 'v9_mor_record_index'],
    files: /\.hfile$/,
    cases: 300,
    parse: async (storage, path) => [...readHFile(await storage.read(path), path).entries],
  },
  'records of the metadata table': {
    tables: ['v6_mor_rolled_back', 'v9_mor_rolled_back'],
    files: /metadata\/(files|column_stats)\/\..*_2\d{16}\.log\.|metadata\/files\/.*\.log\.[2-9]/,
    cases: 20,
    mutate: withDamagedRecord,
    async parse(storage, path) {
      const metadata = await openMetadataTable(await openTable(storage));
      await (path.includes('/files/')
        ? readFileListing(metadata)
        : drain(readRanges(metadata, 'column_stats')));
    },
  },
  'Parquet footers and pages': {
    tables: ['v6_cow_no_meta_fields', 'v9_cow_no_meta_fields', 'v6_mor_two_level_lists'],
    files: /\.parquet$/,
    cases: 150,
    parse: (storage, path) =>
      withFile(storage, path, async (file) => {
        const footer = readParquetFooter(file).then((found) => fieldsOfFooter(found, path));
        rethrowFirst([await unlessTyped(footer), await unlessTyped(checkPages(file))]);
      }),
  },
  'Parquet files of the archive': {
    tables: ['v8_mor_archived', 'v9_mor_archived'],
    files: /history\/.*\.parquet$/,
    cases: 200,
    parse: (storage, path) => drain(readHistoryFile(storage, path, HISTORY_COLUMNS)),
  },
  'Avro containers of the timeline': {
    tables: ['v8_mor_pending', 'v9_mor_archived', 'v6_mor_archived'],
    files: /^\.hoodie\/(timeline\/\d+_\d+\.\w+|.*\.(compaction|clean)\.requested|\d+\.clean)$/,
    cases: 400,
    async parse(storage, path) {
      const decode = path.endsWith('.clean')
        ? decodeCleanMetadata
        : path.endsWith('.clean.requested')
          ? decodeCleanPlan
          : path.endsWith('.requested')
            ? decodeCompactionPlan
            : decodeCommitMetadata;
      decode(await storage.read(path), path);
    },
  },
  'Avro schemas': {
    tables: ['v6_mor_backlog', 'v6_mor_evolved_nested'],
    files: /^\.hoodie\/\d+\.deltacommit$/,
    cases: 300,
    mutate: (bytes, random) => Buffer.from(mutatedJson(JSON.parse(bytes).extraMetadata.schema, random)),
    async parse(storage, path) {
      withMetaFields(parseSchema(String(await storage.read(path)), path), META_FIELDS);
    },
  },
  'JSON of the timeline and the indexes': {
    tables: ['v6_mor_replaced', 'v9_mor_record_index', 'v9_mor_archived'],
    files: /^\.hoodie\/\d+\.\w*commit$|index\.json$|manifest_\d+$/,
    cases: 15,
    mutate: (bytes, random) => Buffer.from(mutatedJson(String(bytes), random)),
    parse: (storage) => useTable(storage),
  },
  properties: {
    tables: ['v6_mor_backlog', 'v9_mor_record_index'],
    files: /hoodie\.properties$/,
    cases: 200,
    parse: (storage, path) => loadTable(storage.within(path.slice(0, -'.hoodie/hoodie.properties'.length))),
  },
  'file names': {
    tables: ['v6_mor_rolled_back', 'v9_mor_pending'],
    files: /\d{17}/,
    cases: 10,
    rename: (name, random) =>
      mutatedBytes(Buffer.from(name), random).toString('latin1').replace(/[/\0]/g, '_').slice(0, 120),
    parse: (storage) => useTable(storage),
  },
  'whole tables, rows included': {
    tables: [
      'v6_mor_rolled_back',
      'v8_mor_archived',
      'v6_mor_archived',
      'v9_mor_replaced',
      'v9_mor_restored',
    ],
    files: /./,
    cases: 8,
    parse: (storage) =>
      useTable(storage, async () => drain(readTable(await openTable(storage), { format: 'jsonl' }))),
  },
};

export async function closeTargets() {
  await db?.close();
}

/** What the observer does, and the staging of each service. A refusal by one does not spare the others. */
async function useTable(storage, ...more) {
  const { location } = storage;
  const uses = [
    () => new TableWatch(storage, 'UTC').observe(),
    async () => {
      const metadata = await openMetadataTable(await openTable(storage));
      return metadata && readFileListing(metadata);
    },
    async () => readArchivedInstants(await openTable(storage), { withCommits: true }),
    () => compactTable(location, DRY_RUN),
    () => cleanTable(location, { ...DRY_RUN, keepCommits: 1 }),
    () => archiveTable(location, { ...DRY_RUN, keepMin: 2, keepMax: 2 }),
    () => rollBackTable(location, DRY_RUN),
    ...more,
  ];
  const refusals = [];
  for (const use of uses) refusals.push(await unlessTyped(use()));
  rethrowFirst(refusals);
}

/** A damaged record in a sound block, since damage to the block itself fails at its compression. */
async function withDamagedRecord(bytes, random) {
  const file = { name: '', size: bytes.length, read: async (at, length) => bytes.subarray(at, at + length) };
  const block = (await scanLogFile(file)).blocks.find(({ type }) => type === 'hfile');
  if (!block) return mutatedBytes(bytes, random);
  const { info, entries } = readHFile(await file.read(block.contentOffset, block.contentLength), '');
  const cells = [...entries];
  const cell = random.pick(cells);
  cell.value = mutatedBytes(cell.value, random);
  const content = writeHFile(cells, new Map([['schema', info.get('schema')]]));
  return encodeLogBlock('hfile', block.header, content);
}

/** Gives a typed error as a value, and lets any other pass. */
function unlessTyped(work) {
  return work.then(
    () => null,
    (error) => (error instanceof LaketenderError ? error : Promise.reject(error)),
  );
}

function rethrowFirst(refusals) {
  const first = refusals.find(Boolean);
  if (first) throw first;
}

async function drain(items) {
  for await (const item of items) void item;
}
