import { readdirSync, statSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as format from '@laketender/table-format';
import { readRows } from '../../../../testing/rows.ts';
import { filesOf } from '../../../table-format/test/stand-in-service.ts';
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
    const table = await format.openTable(path);
    const files = (await liveFilesOf(table)).map((file) => identityOf(join(path, file)));
    const key = JSON.stringify([files, table.timeline.completedWrites.map(({ time }) => time)]);
    if (!known.has(key)) known.set(key, await readRows(path));
    return known.get(key);
  };
}

/** The files from which a snapshot query takes rows. */
export async function liveFilesOf(table) {
  const files = new Set();
  for (const slice of await format.latestSlices(table)) {
    if (slice.baseFile) files.add(format.joinPath(slice.partition, slice.baseFile.name));
    const log = await format.readCommittedBlocks(table.storage, slice, (time) =>
      table.timeline.isCommitted(time),
    );
    for (const { path } of log.blocks) files.add(path);
  }
  return [...files];
}

/** Every instant of both timelines, active or archived, and what the indexes of keys and partitions hold. */
export async function historyOf(path, blank) {
  const table = await format.openTable(path);
  const instants = [];
  for (const each of [table, await format.openMetadataTable(table)]) {
    const archived = (await format.readArchivedInstants(each)).map((one) => ({ ...one, state: 'archived' }));
    const all = [...archived, ...each.timeline.instants];
    instants.push(all.map(({ time, action, state }) => blank(`${time} ${action} ${state}`)).sort());
  }
  const { keys, values } = await indexesOf(path);
  return { instants, keys: keys.map(blank), values };
}

/** The log blocks that no commit owns and no rollback cancels. Once they are old, they would pass for committed. */
export async function orphanedBlocksOf(path) {
  const table = await format.openTable(path);
  const orphans = [];
  for (const each of [table, await format.openMetadataTable(table)]) {
    const isOrphan = (time) => !each.timeline.isCommitted(time);
    for (const file of filesOf(each.storage.location).filter((name) => /^\w+\/\..*\.log\./.test(name))) {
      if (isOrphan(format.parseLogFileName(format.fileNameOf(file)).instant) && each.config.version > 6)
        orphans.push(file);
    }
    if (each.config.version > 6) continue;
    for (const slice of (await format.listFileGroups(each)).flatMap(({ slices }) => slices)) {
      const { blocks } = await format.readCommittedBlocks(each.storage, slice, isOrphan);
      orphans.push(...blocks.map((block) => `${block.path} ${block.instant}`));
    }
  }
  return orphans;
}
