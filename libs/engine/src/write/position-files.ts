import { readFile } from 'node:fs/promises';
import { fileNameOf, joinPath, OWN_FOLDER, type WritableStorage } from '@laketender/storage/storage';
import type { LogPosition } from '@laketender/table-format/record/change';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { checkpointKeyOf, checkpointOf } from '@laketender/table-format/write/checkpoints';
import type { DuckDbSession } from '../duckdb/session.ts';
import { scratchScan, text } from '../duckdb/sql.ts';
import { constants } from './routing.ts';

/** Each commit of a stream lists its position files, oldest first. A position file is never changed. */
interface Index {
  commits: number;
  files: PositionFile[];
}

interface PositionFile {
  name: string;
  rows: number;
  lastOffset: string | null;
  /** Whether an update in the file left a value out. */
  leavesOut: boolean;
}

/** A change that the table has applied, with its position in the source's log. */
export interface LoggedChange {
  position: LogPosition | undefined;
  isDelete: boolean;
  /** The columns whose values the change left out. */
  leftOut: string[];
}

export const ORDERING_TASK = 'order the changes as their source did';
/** `left_out` is a JSON list of columns, or empty. */
export const POSITION_COLUMNS = 'kind, scope, key, arrival, log_time, log_offset, left_out';
/** A commit merges at most this many old positions into its own file. */
const MAX_MERGED_ROWS = 4_000_000;
/** Without dead letters, positions are kept for this many of the most recently changed keys. */
const MAX_KEPT_ROWS = 20_000_000;

/** Stores the source position of each key's last changes in a stream, as files in the table's folder. */
export class PositionFiles {
  private constructor(
    private readonly db: DuckDbSession,
    private readonly storage: WritableStorage,
    private readonly stream: string,
    /** Counts the stream's commits, the next one included. */
    readonly commits: number,
    private files: PositionFile[],
  ) {}

  static async open(
    db: DuckDbSession,
    storage: WritableStorage,
    table: HudiTable,
    stream: string,
  ): Promise<PositionFiles> {
    const saved = await checkpointOf(table, `${stream}.positions`);
    const { commits, files } = JSON.parse(saved ?? '{"commits": 0, "files": []}') as Index;
    // After a restore, a commit can name files that later commits have removed.
    const names = files.length > 0 ? await storage.listNames(folderOf(stream)) : [];
    const present = files.filter(({ name }) => names.includes(name));
    return new PositionFiles(db, storage, stream, commits + 1, present);
  }

  get leavesOut(): boolean {
    return this.files.some(({ leavesOut }) => leavesOut);
  }

  /** The metadata entry that the next commit must carry. */
  get entry(): Record<string, string> {
    const index: Index = { commits: this.commits, files: this.files };
    return { [checkpointKeyOf(`${this.stream}.positions`)]: JSON.stringify(index) };
  }

  /** Returns a `UNION ALL` clause that adds to a query the rows of the files whose last offset is wanted. */
  union(isWanted: (lastOffset: string | null) => boolean): Promise<string> {
    return this.unionOf(this.files.filter(({ lastOffset }) => isWanted(lastOffset)));
  }

  /** Returns the changes of these keys whose log offset is after `offset`. */
  async changesAfter(
    offset: string,
    keys: [scope: string, key: string][],
  ): Promise<(LoggedChange & { scope: string; key: string })[]> {
    const paths = await this.fetch(this.files.filter(({ lastOffset }) => (lastOffset ?? '') > offset));
    if (paths.length === 0 || keys.length === 0) return [];
    const rows = await this.db.run(
      ORDERING_TASK,
      `SELECT scope, key, kind = 'delete', log_offset, log_time::DOUBLE, left_out FROM ${scratchScan(paths)}
       SEMI JOIN ${constants('sought(scope, key)', keys)} USING (scope, key) WHERE log_offset > ${text(offset)}`,
    );
    await this.db.clear();
    return (rows as [string, string, boolean, string, number, string][]).map(
      ([scope, key, isDelete, logOffset, time, leftOut]) => ({
        scope,
        key,
        isDelete,
        position: { offset: logOffset, time },
        leftOut: JSON.parse(leftOut || '[]') as string[],
      }),
    );
  }

  forgetOldest(): void {
    let rowsLeft = MAX_KEPT_ROWS;
    this.files = this.files
      .toReversed()
      .filter(({ rows, lastOffset }) => lastOffset !== null && (rowsLeft -= rows) >= 0)
      .toReversed();
  }

  /**
   * Writes a position file with the rows of the query `own` that meet the condition `needed`. The latest
   * files are merged into it unless they are much larger, which keeps the number of files small.
   */
  async append(instant: string, own: string, needed: string): Promise<void> {
    const { db, files } = this;
    const run = (sql: string): Promise<unknown[][]> => db.run(ORDERING_TASK, sql);
    let rows = Number((await run(`SELECT count(*) FROM (${own}) WHERE ${needed}`))[0]![0]);
    if (rows === 0) return;
    const merged: PositionFile[] = [];
    while (files.length > 0 && files.at(-1)!.rows <= Math.min(2 * rows, MAX_MERGED_ROWS - rows)) {
      rows += files.at(-1)!.rows;
      merged.push(files.pop()!);
    }
    const all = `${own} ${await this.unionOf(merged)}`;
    const copy = db.newFile();
    await run(`COPY (
      SELECT kind, scope, key, arrival, newest.log_time, newest.log_offset, left_out FROM (
        SELECT kind, scope, key, left_out, max(arrival) AS arrival,
          max({log_time: log_time, log_offset: log_offset}) FILTER (log_offset IS NOT NULL) AS newest
        FROM (${all}) WHERE ${needed} GROUP BY kind, scope, key, left_out, log_offset IS NULL)
      ) TO ${text(copy)} (FORMAT parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false)`);
    const [[count, lastOffset, leavesOut] = []] = await run(
      `SELECT count(*), max(log_offset), bool_or(left_out <> '') FROM ${scratchScan([copy])}`,
    );
    const name = `${instant}.parquet`;
    await this.storage.write(joinPath(folderOf(this.stream), name), await readFile(copy));
    files.push({
      name,
      rows: Number(count),
      lastOffset: lastOffset as string | null,
      leavesOut: leavesOut === true,
    });
  }

  /** Called after the commit. Removes the earlier position files that the commit does not name. */
  async sweep(instant: string): Promise<void> {
    const folder = folderOf(this.stream);
    for (const name of await this.storage.listNames(folder))
      if (name < instant && !this.files.some((file) => file.name === name))
        await this.storage.delete(joinPath(folder, name));
  }

  private async unionOf(files: PositionFile[]): Promise<string> {
    const paths = await this.fetch(files);
    return paths.length > 0 ? `UNION ALL SELECT ${POSITION_COLUMNS} FROM ${scratchScan(paths)}` : '';
  }

  private async fetch(files: PositionFile[]): Promise<string[]> {
    const paths = [];
    for (const { name } of files)
      paths.push(await this.db.fetch(this.storage, joinPath(folderOf(this.stream), fileNameOf(name))));
    return paths;
  }
}

function folderOf(stream: string): string {
  return `${OWN_FOLDER}/positions/${stream}`;
}
