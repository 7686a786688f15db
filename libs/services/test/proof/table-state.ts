import { readdirSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileNameOf, joinPath } from '@laketender/storage/storage';
import { readArchivedInstants } from '@laketender/table-format/archive/read-archived';
import { readCommittedBlocks } from '@laketender/table-format/file-group/committed-blocks';
import { parseLogFileName } from '@laketender/table-format/file-group/file-name';
import { latestSlices, listFileGroups } from '@laketender/table-format/file-system-view/file-groups';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { readRows } from '../../../../testing/rows.ts';
import { filesOf } from '../../../../testing/stand-in-service.ts';
import { indexesOf } from '../undone-tables.ts';

// What the proofs compare between a table that met a fault and one that met none.

const TIMES = /\d{17}/g;
const IDS = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** Gives a function that blanks the times and ids that this table does not have yet, since each run draws its own. */
export function blankerFor(path) {
  const names = filesOf(path).join();
  const blank = (word) => (found) => (names.includes(found) ? found : word);
  return (text) => text.replace(TIMES, blank('TIME')).replace(IDS, blank('ID'));
}

/** The files, and the folders of markers and fences. */
export function entriesOf(path) {
  return readdirSync(path, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() || entry.parentPath.includes('/.hoodie/.temp'))
    .map((entry) => relative(path, join(entry.parentPath, entry.name)))
    .sort();
}

/** Each write puts a new file in place, so this changes with any write or delete. */
export function fingerprintOf(path) {
  return entriesOf(path).map((entry) => `${entry} ${identityOf(join(path, entry))}`);
}

function identityOf(file) {
  const { ino, size, mtimeMs } = statSync(file);
  return `${ino} ${size} ${mtimeMs}`;
}

/** Reads rows, but not twice from the very same files and commits. */
export function rowReader() {
  const known = new Map();
  return async (path) => {
    const table = await openTable(path);
    const files = (await liveFilesOf(table)).map((file) => identityOf(join(path, file)));
    const key = JSON.stringify([files, table.timeline.completedWrites.map(({ time }) => time)]);
    if (!known.has(key)) known.set(key, await readRows(path));
    return known.get(key);
  };
}

/** The files from which a snapshot query takes rows. */
export async function liveFilesOf(table) {
  const files = new Set();
  for (const slice of await latestSlices(table)) {
    if (slice.baseFile) files.add(joinPath(slice.partition, slice.baseFile.name));
    const log = await readCommittedBlocks(table.storage, slice, (time) => table.timeline.isCommitted(time));
    for (const { path } of log.blocks) files.add(path);
  }
  return [...files];
}

/** Every instant of both timelines, active or archived, and what the indexes of keys and partitions hold. */
export async function historyOf(path, blank) {
  const table = await openTable(path);
  const instants = [];
  for (const each of [table, await openMetadataTable(table)]) {
    const archived = (await readArchivedInstants(each)).map((one) => ({ ...one, state: 'archived' }));
    const all = [...archived, ...each.timeline.instants];
    instants.push(all.map(({ time, action, state }) => blank(`${time} ${action} ${state}`)).sort());
  }
  const { keys, values } = await indexesOf(path);
  return { instants, keys: keys.map(blank), values };
}

/** The log blocks that no commit owns and no rollback cancels. Once they are old, they would pass for committed. */
export async function orphanedBlocksOf(path) {
  const table = await openTable(path);
  const orphans = [];
  for (const each of [table, await openMetadataTable(table)]) {
    const isOrphan = (time) => !each.timeline.isCommitted(time);
    for (const file of filesOf(each.storage.location).filter((name) => /^\w+\/\..*\.log\./.test(name))) {
      if (isOrphan(parseLogFileName(fileNameOf(file)).instant) && each.config.version > 6) orphans.push(file);
    }
    if (each.config.version > 6) continue;
    for (const slice of (await listFileGroups(each)).flatMap(({ slices }) => slices)) {
      const { blocks } = await readCommittedBlocks(each.storage, slice, isOrphan);
      orphans.push(...blocks.map((block) => `${block.path} ${block.instant}`));
    }
  }
  return orphans;
}
