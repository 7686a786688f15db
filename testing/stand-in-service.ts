import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { joinPath } from '@laketender/storage/storage';
import { baseFileName } from '@laketender/table-format/file-group/file-name';
import { latestSlices, listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import { openForService } from '@laketender/table-format/session/service-session';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { COMPACTION } from '@laketender/table-format/transaction/compaction-kind';

// A compaction without rows: it drives a transaction as the engine does, and its files hold only a label.

export const QUICK = { pollMs: 1, clockSkewMs: 0, readerStartMs: 0 };
export const KEY_COLUMN = column('_hoodie_record_key', { kind: 'string' }, 'a', 'z');

export function column(name, type, min, max) {
  return {
    name,
    type,
    min,
    max,
    valueCount: 5,
    nullCount: min === null ? 5 : 1,
    compressedSize: 1,
    uncompressedSize: 2,
  };
}

export async function sessionAt(path, options = {}) {
  const timing = { ...QUICK, ...options.timing };
  return openForService(await openTable(path), { lock: { provider: 'filesystem' }, ...options, timing });
}

export async function planBacklog(table) {
  const operations = (await listFileGroups(table))
    .map(({ slices, pendingCompaction }) => (pendingCompaction ? null : slices.at(-1)))
    .filter((slice) => slice?.logFiles.length > 0)
    .map(({ partition, fileId, baseInstant, baseFile, logFiles }) => ({
      partition,
      fileId,
      baseInstant,
      baseFile: baseFile?.name ?? null,
      logFiles: logFiles.map(({ name }) => name),
      metrics: { TOTAL_LOG_FILES_SIZE: 1 },
    }));
  return operations.length > 0 ? { operations, extraMetadata: {} } : null;
}

/** Publishes one file for each operation of the plan, and gives what `commit` takes. */
export async function publishFiles(path, attempt, { token = '0-0-0', columns = [KEY_COLUMN] } = {}) {
  const { timeline } = await openTable(path);
  const { operations } = await timeline.compactionPlan(timeline.writeAt(attempt.instantTime));
  const files = [];
  const partitionToWriteStats = {};
  for (const { partition, fileId } of operations) {
    const fileName = baseFileName(fileId, token, attempt.instantTime);
    writeFileSync(attempt.stagingPath(fileName), token);
    await attempt.publish(partition, fileName, attempt.stagingPath(fileName));
    const bloomFilter = { type: 'SIMPLE', serialized: btoa(fileName) };
    files.push({ partition, fileId, fileName, size: token.length, bloomFilter, columns });
    (partitionToWriteStats[partition] ??= []).push({ fileId, path: joinPath(partition, fileName) });
  }
  return {
    files,
    metadata: { partitionToWriteStats, compacted: true, extraMetadata: {}, operationType: 'COMPACT' },
  };
}

/** Runs the pending plans, and then the backlog. Gives the files that it committed. */
export async function compact(path, { token, columns, ...options } = {}) {
  const session = await sessionAt(path, options);
  const committed = [];
  const execute = async (attempt) => {
    if (!attempt) return;
    try {
      const result = await publishFiles(path, attempt, { token, columns });
      await attempt.commit(result);
      committed.push(...result.files);
    } catch (error) {
      await attempt.abort();
      throw error;
    }
  };
  const runPending = async () => {
    for (const { time } of (await openTable(path)).timeline.pendingCompactions)
      await execute((await session.begin(COMPACTION, time)).attempt);
  };
  await runPending();
  await execute(await session.scheduleAndBegin(COMPACTION, planBacklog));
  return committed;
}

/** Every file of a table, relative to it. */
export function filesOf(path) {
  return readdirSync(path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(path, join(entry.parentPath, entry.name)))
    .sort();
}

export async function metadataOf(path) {
  return openMetadataTable(await openTable(path));
}

/** The base files and their sizes, as the metadata table lists them. */
export async function listedBaseFiles(path) {
  return [...(await readFileListing(await metadataOf(path)))]
    .flatMap(([partition, files]) => [...files].map(([name, size]) => `${joinPath(partition, name)} ${size}`))
    .filter((line) => line.includes('.parquet '))
    .sort();
}

export async function latestBaseFiles(path) {
  return (await latestSlices(await openTable(path))).map(({ baseFile }) => baseFile?.name);
}

const CHANGES = [
  'write',
  'create',
  'moveIn',
  'renameFence',
  'delete',
  'deleteIfUnchanged',
  'makeFolder',
  'deleteFolder',
  'deleteFolderIfEmpty',
];

/** The same storage, with `around(perform, description)` in place of each change. */
export function intercepted(storage, around) {
  return new Proxy(storage, {
    get(target, name) {
      const member = target[name];
      if (name === 'within' || name === 'fencedBy')
        return (folder) => intercepted(target[name](folder), around);
      // Without these, each change of a batch is made by itself.
      if (name === 'writeInOrder' || name === 'deleteContents') return undefined;
      if (!CHANGES.includes(name)) return typeof member === 'function' ? member.bind(target) : member;
      return (...args) =>
        around(() => target[name](...args), `${name} ${target.describe(args[name === 'moveIn' ? 1 : 0])}`);
    },
  });
}

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

export function contentsOf(path) {
  return filesOf(path).map((file) => [file, readFileSync(join(path, file), 'latin1')]);
}
