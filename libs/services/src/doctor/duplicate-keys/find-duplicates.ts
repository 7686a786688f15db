import { stageLog } from '@laketender/engine/decode/stage-log';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import { scratchScan } from '@laketender/engine/duckdb/sql';
import { mergeSlice } from '@laketender/engine/merge/merge-slice';
import { narrowSlice } from '@laketender/engine/merge/narrow-slice';
import { prepareBase, prepareLog, prepareSlice } from '@laketender/engine/merge/prepare-slice';
import type { TableShape } from '@laketender/engine/merge/table-shape';
import { Versions } from '@laketender/engine/merge/versions';
import { storedColumn } from '@laketender/engine/read/relation';
import { logBytesOf, type FileSlice } from '@laketender/table-format/file-group/file-slice';
import { fetchKeyColumn, KEY_COLUMN, mayHoldKeysIn, type KeyRange } from './key-column.ts';

export const TASK = 'find duplicate keys';

/**
 * The DuckDB table of the duplicates found: `key` and `slice` (a position) for each row of a duplicate key.
 */
export const DOUBLED = 'doubled';

export interface Duplicates {
  keys: number;
  /** The number of rows that the duplicate keys have in all. */
  rows: number;
  /**
   * The positions of the slices that hold those rows, or whose base file still has a deleted row of such a
   * key.
   */
  slices: number[];
  /** Whether some key has rows in several file groups. */
  spansGroups: boolean;
}

const BASE_FILES_PER_BATCH = 32;
/** A generous estimate of the memory that one key takes while keys are counted. */
const BYTES_PER_KEY = 100;

/**
 * Finds the keys that have several rows among these slices. The `settled` slices are known to have no
 * duplicates among themselves. It compares hashes of the keys in base files and logs, and merges only the
 * slices that share a hash.
 */
export async function findDuplicates(
  db: DuckDbSession,
  shape: TableShape,
  slices: FileSlice[],
  settled: ReadonlySet<FileSlice> = new Set(),
): Promise<{ duplicates: Duplicates | null; bytesRead: number }> {
  const hashes = new KeyHashes(db, shape, slices);
  await hashes.collect(settled);
  const suspects = await hashes.suspectSlices();
  return { duplicates: await confirm(db, shape, slices, suspects), bytesRead: hashes.bytesRead };
}

/**
 * Returns a query for a slice's rows. It is valid until the DuckDB session is cleared or merges another
 * slice. `uses` is as for `narrowSlice`.
 */
export async function rowsOf(
  db: DuckDbSession,
  shape: TableShape,
  slice: FileSlice,
  uses?: string,
): Promise<string> {
  return (await mergeSlice(db, shape, narrowSlice(shape, await prepareSlice(shape, slice), { uses }))).rows;
}

export async function countOf(db: DuckDbSession, query: string): Promise<number> {
  return Number((await db.run(TASK, `SELECT count(*) FROM (${query})`))[0]![0]);
}

/** Fills the table `hashes`, which DuckDB spills to disk when it outgrows the memory. */
class KeyHashes {
  bytesRead = 0;
  private rows = 0;
  /** The key ranges of the slices that are not `settled`. Null while ranges are not being collected. */
  private ranges: KeyRange[] | null = null;

  constructor(
    private readonly db: DuckDbSession,
    private readonly shape: TableShape,
    private readonly slices: FileSlice[],
  ) {}

  async collect(settled: ReadonlySet<FileSlice>): Promise<void> {
    await this.db.run(
      TASK,
      'CREATE OR REPLACE TEMP TABLE hashes (hash UBIGINT, slice INTEGER, in_base BOOLEAN)',
    );
    const positions = [...this.slices.keys()];
    const old = positions.filter((position) => settled.has(this.slices[position]!));
    const fresh = positions.filter((position) => !settled.has(this.slices[position]!));
    const ranges: KeyRange[] = [];
    this.ranges = old.length > 0 ? ranges : null;
    await this.addSlices(fresh, () => Promise.resolve(true));
    this.ranges = null;
    await this.addSlices(old, (path) => mayHoldKeysIn(this.shape.table.storage, path, ranges));
  }

  /**
   * Fills the table `suspects` with the hashes that occur in two slices or twice in a base file. Returns the
   * positions of the slices that have them.
   */
  async suspectSlices(): Promise<number[]> {
    const shares = Math.max(1, Math.ceil((this.rows * BYTES_PER_KEY) / this.db.memoryBytes));
    for (let share = 0; share < shares; share++) {
      await this.db.run(
        TASK,
        `${share === 0 ? 'CREATE OR REPLACE TEMP TABLE suspects AS' : 'INSERT INTO suspects'}
         SELECT hash FROM hashes WHERE hash % ${shares} = ${share} GROUP BY hash
         HAVING min(slice) <> max(slice) OR count(*) FILTER (in_base) > 1`,
      );
    }
    const found = await this.db.run(
      TASK,
      'SELECT DISTINCT slice FROM hashes SEMI JOIN suspects USING (hash) ORDER BY ALL',
    );
    return found.flat() as number[];
  }

  private async addSlices(
    positions: number[],
    isWanted: (basePath: string) => Promise<boolean>,
  ): Promise<void> {
    for (let start = 0; start < positions.length; start += BASE_FILES_PER_BATCH)
      await this.addBaseFiles(positions.slice(start, start + BASE_FILES_PER_BATCH), isWanted);
    for (const position of positions) await this.addLogs(position);
  }

  private async addBaseFiles(
    positions: number[],
    isWanted: (path: string) => Promise<boolean>,
  ): Promise<void> {
    const copies = new Map<number, string>();
    for (const position of positions) {
      this.db.signal?.throwIfAborted();
      const base = await prepareBase(this.shape, this.slices[position]!);
      if (!base || !(await isWanted(base.path))) continue;
      const { file, bytes } = await fetchKeyColumn(this.db, this.shape.table.storage, base.path);
      this.bytesRead += bytes;
      copies.set(position, file);
    }
    if (copies.size === 0) return;
    const slice = `[${[...copies.keys()].join()}][file_index::BIGINT + 1]`;
    await this.add(
      `SELECT ${KEY_COLUMN} AS key, ${slice} AS slice FROM ${scratchScan([...copies.values()])}`,
      true,
    );
  }

  private async addLogs(position: number): Promise<void> {
    const { db, shape } = this;
    const slice = this.slices[position]!;
    const blocks = slice.logFiles.length > 0 ? await shape.committed.blocksOf(slice) : [];
    const log = await prepareLog(
      shape,
      blocks.filter(({ type }) => type !== 'delete'),
    );
    if (!log) return;
    this.bytesRead += logBytesOf(slice);
    const staged = await stageLog(db, shape.table.storage, [log.blocks], log.rule.ordering.length);
    await this.add(
      `SELECT key, ${position} AS slice FROM (${new Versions(shape, log).logEvents(staged, [])})`,
      false,
    );
  }

  private async add(keys: string, isInBase: boolean): Promise<void> {
    const given = `(${keys}) WHERE key IS NOT NULL`;
    const [[count] = []] = await this.db.run(
      TASK,
      `INSERT INTO hashes SELECT hash(key), slice, ${isInBase} FROM ${given}`,
    );
    this.rows += Number(count);
    if (this.ranges) {
      const found = await this.db.run(TASK, `SELECT min(key), max(key) FROM ${given} GROUP BY slice`);
      for (const [min, max] of found as [string, string][]) this.ranges.push({ min, max });
    }
    await this.db.clear();
  }
}

/**
 * Merges the suspect slices to find the real duplicates. A suspect key may have been deleted from all but one
 * of its slices, or may only share its hash with another key.
 */
async function confirm(
  db: DuckDbSession,
  shape: TableShape,
  slices: FileSlice[],
  suspects: number[],
): Promise<Duplicates | null> {
  if (suspects.length === 0) return null;
  await db.run(TASK, 'CREATE OR REPLACE TEMP TABLE live (key VARCHAR, slice INTEGER)');
  const key = storedColumn(shape, KEY_COLUMN);
  for (const position of suspects) {
    const rows = await rowsOf(db, shape, slices[position]!, key);
    await db.run(
      TASK,
      `INSERT INTO live SELECT ${key}, ${position} FROM (${rows}) SEMI JOIN suspects ON hash(${key}) = suspects.hash`,
    );
    await db.clear();
  }
  const [[keys, rows, spansGroups] = []] = await db.run(
    TASK,
    `CREATE OR REPLACE TEMP TABLE ${DOUBLED} AS
       FROM live SEMI JOIN (SELECT key FROM live GROUP BY key HAVING count(*) > 1) USING (key);
     SELECT count(*), sum(n), bool_or(spans) FROM (SELECT count(*) AS n, min(slice) <> max(slice) AS spans FROM ${DOUBLED} GROUP BY key)`,
  );
  if (Number(keys) === 0) return null;
  // Slices whose base file has a deleted row of the key count too. An index would find that row, and send the
  // key's next upsert to both file groups.
  const inBaseFiles = `SELECT slice FROM hashes SEMI JOIN ${DOUBLED} ON hash = hash(key) WHERE in_base`;
  return {
    keys: Number(keys),
    rows: Number(rows),
    spansGroups: spansGroups === true,
    slices: (
      await db.run(TASK, `SELECT slice FROM ${DOUBLED} UNION ${inBaseFiles} ORDER BY ALL`)
    ).flat() as number[],
  };
}
