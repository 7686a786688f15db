import { chmodSync, chownSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { DamagedFileError, UnsupportedError } from '@laketender/common/errors';
import { withCleanRefusals } from '@laketender/storage/clean-refusals';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { isBookkeepingPath } from '@laketender/storage/watched-storage';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { describe, expect, it } from 'vitest';
import { inLongForm, IS_LONG } from '../../../testing/proof/form.ts';
import { readRows } from '../../../testing/rows.ts';
import {
  archiveTable,
  cleanTable,
  clusterTable,
  compactTable,
  createSavepoint,
  diagnoseTable,
  expirePartitions,
  maintainMetadata,
  rollBackTable,
} from '../../../testing/services.ts';
import { intercepted } from '../../../testing/stand-in-service.ts';
import { copyOfDamagedTable, copyOfTable, filesOf, scratchFolder, TABLES } from '../../../testing/tables.ts';
import { ALONE, put, SHARED } from './undone-tables.ts';

const SERVICES = {
  clean: (path, options) => cleanTable(path, { ...options, keepVersions: 1 }),
  compact: compactTable,
  cluster: (path, options) => clusterTable(path, { ...options, sortBy: ['id'] }),
  archive: (path, options) => archiveTable(path, { ...options, keepMin: 2, keepMax: 3 }),
  expire: (path, options) => expirePartitions(path, { ...options, olderThanDays: 1e-9 }),
  savepoint: createSavepoint,
  rollback: rollBackTable,
  metadata: (path, options) => maintainMetadata(path, { ...options, force: true }),
};

async function tableWithWorkFor(service) {
  if (service === 'clean') return copyOfDamagedTable('empty-encryption-key');
  if (service === 'rollback') return copyOfTable('v8_mor_failed_write');
  if (service !== 'archive') return copyOfTable('v8_mor_backlog');
  // Archival waits for the metadata table's first compaction.
  const path = copyOfTable('v9_cow_small_files');
  await SERVICES.metadata(path, ALONE);
  return path;
}

const tableFilesOf = (path) =>
  Object.fromEntries(Object.entries(filesOf(path)).filter(([file]) => !isBookkeepingPath(file)));

/** Runs work as a command does. If it ends with status 3, the table must be as it was. */
async function exitStatusOf(path, work) {
  const before = tableFilesOf(path);
  const status = await withCleanRefusals(work).then(
    () => 0,
    (error) => error.exitStatus ?? Promise.reject(error),
  );
  if (status === 3) expect(tableFilesOf(path)).toEqual(before);
  return status;
}

describe('exit status 3 means that nothing was written', () => {
  it.each(Object.keys(SERVICES).filter((name) => IS_LONG || ['clean', 'savepoint'].includes(name)))(
    'whichever change of %s meets a refusal',
    async (name) => {
      const statuses: number[] = [];
      for (let hasRefused = true, point = 1; hasRefused; point += IS_LONG ? 1 : point) {
        const path = await tableWithWorkFor(name);
        let changes = 0;
        const refusing = (perform) =>
          ++changes === point ? Promise.reject(new UnsupportedError('Not this.')) : perform();
        const run = () =>
          SERVICES[name](path, {
            ...ALONE,
            force: true,
            storage: intercepted(openWritableStorage(path), refusing),
          });
        statuses.push(await exitStatusOf(path, run));
        hasRefused = changes >= point;
      }
      expect(statuses).toContain(3);
      expect(statuses.at(-1)).toBe(0);
      if (['clean', 'archive'].includes(name)) expect(statuses).toContain(1);
    },
    600_000,
  );

  const REFUSING = ['v6_cow_orc', 'v6_mor_failed_write', 'v9_mor_payload_custom', 'v9_mor_secondary_index'];
  it.each(IS_LONG ? TABLES : REFUSING)('for each service on %s', async (table) => {
    const path = copyOfTable(table);
    const statuses: number[] = [];
    for (const service of Object.values(SERVICES))
      statuses.push(await exitStatusOf(path, () => service(path, ALONE)));
    expect(statuses).not.toContain(1);
    if (REFUSING.includes(table)) expect(statuses).toContain(3);
  });
});

describe('a metadata table whose HFile has an encryption key', () => {
  it('is cleaned if the key is empty', async () => {
    const path = copyOfDamagedTable('empty-encryption-key');
    const rows = await readRows(path);
    expect(await SERVICES.clean(path, SHARED)).toMatchObject({
      status: 'done',
      receipts: [{ verified: true }],
    });
    expect(await readRows(path)).toEqual(rows);
  });

  it('is refused before a file is deleted if it is not', async () => {
    const path = copyOfDamagedTable('empty-encryption-key');
    const file = '.hoodie/metadata/files/files-0000-0_0-269-602_00000000000000000.hfile';
    const bytes = readFileSync(join(path, file));
    // The trailer's message follows its magic and its length. This adds a key of one byte to it.
    const lengthAt = bytes.length - 4096 + 8;
    bytes.set([13 * 8 + 2, 1, 7], lengthAt + 1 + bytes[lengthAt]);
    bytes[lengthAt] += 3;
    put(path, file, bytes);
    await expect(SERVICES.clean(path, SHARED)).rejects.toThrow(/an encrypted HFile/);
    expect(await exitStatusOf(path, () => SERVICES.clean(path, SHARED))).toBe(3);
  });
});

it('refuses a table from before table versions by its version, and takes a torn file for damage', async () => {
  const path = scratchFolder();
  const old = 'hoodie.table.name=old\nhoodie.table.type=COPY_ON_WRITE\nhoodie.archivelog.folder=archived\n';
  put(path, '.hoodie/hoodie.properties', old);
  await expect(openTable(path)).rejects.toThrow(/table version 0 is not supported/);
  expect((await diagnoseTable(path)).findings).toMatchObject([{ rule: 'version-trouble' }]);
  put(path, '.hoodie/hoodie.properties', `hoodie.table.cdc.enabled=false\n${old}`);
  await expect(openTable(path)).rejects.toThrow(DamagedFileError);
});

it.each([[0o2770, 0o660], ...inLongForm([0o700, 0o600])])(
  "gives new folders and files the table's owner and group, and its modes %i and %i",
  async (folderMode, fileMode) => {
    const path = copyOfTable('v8_mor_backlog');
    // Only root can give a table away.
    const [uid, gid] = process.getuid() === 0 ? [4321, 8765] : [process.getuid(), process.getgid()];
    const entries = () => ['', ...readdirSync(path, { recursive: true })].map((name) => join(path, name));
    const modeOf = (entry) => (lstatSync(entry).isDirectory() ? folderMode : fileMode);
    for (const entry of entries()) {
      chownSync(entry, uid, gid);
      chmodSync(entry, modeOf(entry));
    }

    for (const name of ['compact', 'cluster', 'clean', 'metadata', 'archive', 'savepoint'])
      await SERVICES[name](path, SHARED);

    const isForeign = (entry) => {
      const found = lstatSync(entry);
      return found.uid !== uid || found.gid !== gid || (found.mode & 0o7777) !== modeOf(entry);
    };
    expect(entries()).toContain(join(path, '.hoodie/.heartbeat'));
    expect(entries().filter(isForeign)).toEqual([]);
  },
);
