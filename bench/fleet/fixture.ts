import {
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { errorCodeOf } from '@laketender/common/errors';
import { copyOfTable } from '../../testing/tables.ts';

const NAME = 'v9_mor_order_string';
const COMPLETED = /^(\d{17})_(\d{17})\.deltacommit$/;
/** ext4 allows 65,000 links to one file. */
const COPIES_PER_ORIGINAL = 50_000;

/** A small merge-on-read table that Hudi wrote: a base file, three logs and four commits. */
export class Fixture {
  private path: string;
  private copies = 0;
  private readonly files: string[];
  private readonly folders: string[];
  /** The last upsert, with its files in the order in which a writer makes them. */
  private readonly upsert: { time: string; completion: string; files: { name: string; text: string }[] };
  private lastMs = 0;

  constructor(private readonly folder: string) {
    this.path = copyOfTable(NAME, folder);
    this.files = readdirSync(this.path, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(this.path, join(entry.parentPath, entry.name)));
    this.folders = [...new Set(this.files.map(dirname))];

    const instants = readdirSync(join(this.path, '.hoodie/timeline')).sort();
    const [, time = '', completion = ''] = COMPLETED.exec(
      instants.findLast((name) => COMPLETED.test(name))!,
    )!;
    const files = ['.requested', '.inflight', '.log.', `_${completion}.`].map((part) => {
      const name = this.files.find((each) => each.includes(time) && each.includes(part))!;
      return { name, text: readFileSync(join(this.path, name), 'latin1') };
    });
    this.upsert = { time, completion, files };
  }

  /** Hudi changes no file in place, so copies can share theirs. */
  copyTo(table: string): void {
    if (++this.copies % COPIES_PER_ORIGINAL === 0)
      this.path = copyOfTable(NAME, mkdtempSync(join(this.folder, 'original-')));
    for (const folder of this.folders) mkdirSync(`${table}/${folder}`, { recursive: true });
    for (const file of this.files) linkSync(`${this.path}/${file}`, `${table}/${file}`);
  }

  /**
   * Repeats Hudi's last upsert, byte for byte but for its instant time, under the table's lock. Gives the completion
   * time, or null if the lock is held.
   */
  commitTo(table: string): number | null {
    const lock = join(table, '.hoodie/lock');
    try {
      writeFileSync(lock, '', { flag: 'wx' });
    } catch (error) {
      if (errorCodeOf(error) === 'EEXIST') return null;
      throw error;
    }
    const [time, completion] = [this.tick(), this.tick()];
    const moved = (text: string): string =>
      text.replaceAll(this.upsert.time, time).replaceAll(this.upsert.completion, completion);
    const draft = join(table, '.hoodie/draft.tmp');
    for (const { name, text } of this.upsert.files) {
      writeFileSync(draft, moved(text), 'latin1');
      renameSync(draft, join(table, moved(name)));
    }
    rmSync(lock);
    return this.lastMs;
  }

  /** As Hudi does, it waits for the clock, so that no time lies ahead of the next holder of the lock. */
  private tick(): string {
    const after = Math.max(this.lastMs, Date.now());
    while ((this.lastMs = Date.now()) <= after);
    return new Date(this.lastMs).toISOString().replace(/\D/g, '');
  }
}
