import { linkSync, mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { LocalStorage } from '@laketender/storage/local/local-storage';
import { joinPath } from '@laketender/storage/storage';
import { openMetadataTable } from '@laketender/table-format/metadata-table/metadata-table';
import { readFileListing } from '@laketender/table-format/metadata-table/read-indexes';
import { openTable } from '@laketender/table-format/table/hudi-table';
import { expect } from 'vitest';
import { dataFilesOf, expectIndexesMatchStorage } from '../../../../testing/cleaning.ts';
import { intercepted } from '../../../../testing/stand-in-service.ts';
import { copyOfTable, scratchFolder } from '../../../../testing/tables.ts';
import { OPTIONS } from './scenarios.ts';
import * as state from './table-state.ts';

/** Which logs the metadata table gets depends on how new names hash, and on version 6 cancelled ones stay. */
const METADATA_LOG = /^\.hoodie\/metadata\/\w+\/\..*\.log\./;

/** A scenario that has been run once without a fault. That run is the measure of every other. */
export class Rehearsal {
  /** What the undisturbed run did to storage, in order. */
  changes = [];
  private readonly folder = scratchFolder();
  private readonly rowsOf = state.rowReader();
  private copies = 0;

  static async of(scenario) {
    const rehearsal = new Rehearsal();
    await rehearsal.rehearse(scenario);
    return rehearsal;
  }

  /** From now on, each copy is of this table. */
  async startFrom(path) {
    this.start = path;
    this.changes = [];
    const copy = this.copy();
    const storage = intercepted(new LocalStorage(copy), (perform, description) => {
      this.changes.push(this.blank(description.replace(`${copy}/`, '')));
      return perform();
    });
    expect((await this.run(copy, { storage })).status).toBe('done');
    return copy;
  }

  /** A table that waits for the service. */
  copy() {
    const path = join(this.folder, String(++this.copies));
    linkTree(this.start, path);
    return path;
  }

  discard(path) {
    rmSync(path, { recursive: true, force: true });
  }

  run(path, options = {}) {
    return this.scenario.run(path, { ...OPTIONS, ...this.settings, ...options });
  }

  async runAgain(path, options = {}) {
    try {
      await this.run(path, options);
    } catch (error) {
      if (!this.scenario.done?.test(error.message)) throw error;
    }
  }

  /** The names on storage. Tables that differ in nothing else are in the same state. */
  shapeOf(path) {
    return state.entriesOf(path).map(this.blank).sort();
  }

  /** Readers see the old rows or the new, whether they list storage or ask the metadata table. */
  async expectReadable(path) {
    expect(this.allowedRows, 'the rows').toContainEqual(await this.rowsOf(path));
    const table = await openTable(path);
    const listing = await readFileListing(await openMetadataTable(table));
    const listed = [...listing].flatMap(([partition, files]) =>
      [...files.keys()].map((name) => joinPath(partition, name)),
    );
    const unlisted = (await state.liveFilesOf(table)).filter((file) => !listed.includes(file));
    expect(unlisted, 'live files that the metadata table lacks').toEqual([]);
    const stored = dataFilesOf(path);
    const missing = listed.filter((file) => !stored.includes(file) && !this.toDelete.has(file));
    expect(missing, 'listed files that storage lacks').toEqual([]);
  }

  /** The job is done once, and the table is as the undisturbed run left it. */
  async expectFinished(path) {
    expect(await this.endOf(path), 'the finished table').toEqual(this.end);
    expect(await state.orphanedBlocksOf(path), 'blocks without a commit').toEqual([]);
    await expectIndexesMatchStorage(path);
  }

  private async rehearse(scenario) {
    this.scenario = scenario;
    const start = copyOfTable(scenario.table);
    this.settings = await scenario.prepare?.(start);
    this.blank = state.blankerFor(start);
    const finished = await this.startFrom(start);
    this.end = await this.endOf(finished);
    const between = (await scenario.passesThrough?.(this.copy(), this.settings)) ?? [];
    this.allowedRows = [await this.rowsOf(start), ...between, this.end.rows];
    this.toDelete = new Set(dataFilesOf(start).filter((file) => !dataFilesOf(finished).includes(file)));
    await this.expectFinished(finished);
  }

  private async endOf(path) {
    const files = this.shapeOf(path).filter((file) => !METADATA_LOG.test(file));
    return { files, ...(await state.historyOf(path, this.blank)), rows: await this.rowsOf(path) };
  }
}

/** No service changes a file in place, so a copy can share them. */
function linkTree(source, target) {
  mkdirSync(target);
  for (const entry of readdirSync(source, { withFileTypes: true })) {
    (entry.isDirectory() ? linkTree : linkSync)(join(source, entry.name), join(target, entry.name));
  }
}
