import { readFile } from 'node:fs/promises';
import * as format from '@laketender/table-format';
import type { HudiTable, WritableStorage } from '@laketender/table-format';
import { scratchScan, text } from '../duckdb/sql.ts';
import type { Workbench } from '../duckdb/workbench.ts';
import type { Arrivals } from './arrivals.ts';

/** Each commit of a stream names the files that it has of positions, oldest first. No such file is ever changed. */
interface Index {
  commits: number;
  files: { name: string; rows: number; lastOffset: string | null }[];
}

const TASK = 'order the changes as their source did';
/** A commit merges at most so many old positions into its own file. */
const MAX_MERGED_ROWS = 4_000_000;
/** Without dead letters, the positions of so many of the last changed keys are kept. */
const MAX_KEPT_ROWS = 20_000_000;
const COLUMNS = 'kind, scope, key, arrival, log_time, log_offset';

/**
 * Keeps the position of each key's last upsert and last delete, so that a change that arrives after a newer one is
 * dropped. A position is that in the source's log, if its events give one. While there are dead letters it is also the
 * number of the change's arrival, in which a replay takes its letter's turn.
 */
export class ChangeOrder {
  private constructor(
    private readonly bench: Workbench,
    private readonly storage: WritableStorage,
    private readonly stream: string,
    private readonly arrivals: Arrivals,
    private index: Index,
  ) {}

  static async open(
    bench: Workbench,
    storage: WritableStorage,
    table: HudiTable,
    stream: string,
    arrivals: Arrivals,
  ): Promise<ChangeOrder> {
    const saved = await format.checkpointOf(table, `${stream}.positions`);
    const { commits, files } = JSON.parse(saved ?? '{"commits": 0, "files": []}') as Index;
    // After a restore, a commit can name files that later ones have removed.
    const names = files.length > 0 ? await storage.listNames(folderOf(stream)) : [];
    const index = { commits: commits + 1, files: files.filter(({ name }) => names.includes(name)) };
    return new ChangeOrder(bench, storage, stream, arrivals, index);
  }

  /** Removes the late changes from `events`. Between two upserts an ordering field decides, so there it only marks them. */
  async dropLate(hasOrdering: boolean): Promise<void> {
    if (!this.isTracking) return;
    const { firstOffset, hasReplays } = this.arrivals;
    const newer = this.index.files.filter(
      ({ lastOffset }) =>
        hasReplays || (lastOffset !== null && firstOffset !== undefined && lastOffset > firstOffset),
    );
    const stored = `FROM letters WHERE false ${await this.scanOf(newer)}`;
    await this.loadPositions(stored);
    if (!hasReplays && firstOffset === undefined) return;

    const newest = (filter: string): string =>
      `max({log_time: log_time, log_offset: log_offset}) FILTER (log_offset IS NOT NULL AND ${filter}) OVER earlier`;
    // A log begins anew after a failover, and a clock can step back. So a change is late only if both say so.
    const isBehind = (log: string, arrival: string): string =>
      `coalesce(log_offset < ${log}.log_offset AND log_time <= ${log}.log_time OR arrival < ${arrival}, false)`;
    await this.run(`
      CREATE OR REPLACE TEMP TABLE late AS
      SELECT scope, pos, ${hasOrdering} AND kind = 'upsert' AND NOT ${isBehind('delete_log', 'delete_arrival')} AS is_kept
      FROM (
        SELECT *, ${newest('true')} AS any_log, max(arrival) OVER earlier AS any_arrival,
          ${newest("kind = 'delete'")} AS delete_log, max(arrival) FILTER (kind = 'delete') OVER earlier AS delete_arrival
        FROM (FROM positions UNION ALL BY NAME
          SELECT *, -1 AS pos FROM (${stored}) SEMI JOIN positions USING (scope, key) WHERE kind <> 'letter')
        WINDOW earlier AS (PARTITION BY scope, key ORDER BY pos ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
      ) WHERE pos >= 0 AND (${isBehind('any_log', 'any_arrival')} OR ${isBehind('delete_log', 'delete_arrival')});
      DELETE FROM events USING late WHERE NOT is_kept AND events.pos = late.pos AND events.scope = late.scope;
      UPDATE events SET is_late = true FROM late WHERE events.pos = late.pos AND events.scope = late.scope`);
  }

  /** Forgets the positions of the changes that are no longer among `events`. */
  async noteAccepted(): Promise<void> {
    if (this.isTracking)
      await this.run(
        'CREATE OR REPLACE TEMP TABLE positions AS FROM positions SEMI JOIN events USING (scope, pos)',
      );
  }

  /** Writes the batch's positions, and gives the entry that its commit must carry. */
  async save(instant: string): Promise<Record<string, string>> {
    const { hasLetters } = this.arrivals;
    let rowsLeft = MAX_KEPT_ROWS;
    const isKept = ({ rows, lastOffset }: Index['files'][number]): boolean =>
      hasLetters === true || (lastOffset !== null && (rowsLeft -= rows) >= 0);
    const files = this.index.files.toReversed().filter(isKept).toReversed();
    if (this.isTracking) await this.append(files, `${instant}.parquet`);
    this.index = { ...this.index, files };
    return { [format.checkpointKeyOf(`${this.stream}.positions`)]: JSON.stringify(this.index) };
  }

  /** After the commit, removes the earlier files that it does not name. */
  async sweep(instant: string): Promise<void> {
    const folder = folderOf(this.stream);
    for (const name of await this.storage.listNames(folder))
      if (name < instant && !this.index.files.some((file) => file.name === name))
        await this.storage.delete(format.joinPath(folder, name));
  }

  private get isTracking(): boolean {
    const { hasLetters, hasReplays, firstOffset } = this.arrivals;
    return hasLetters === true || hasReplays || firstOffset !== undefined;
  }

  /** Makes `letters` of the batch's dead letters, and `positions` of its events. */
  private async loadPositions(stored: string): Promise<void> {
    const { query } = this.arrivals;
    const arrivalAt = (number: string): string =>
      `((${this.index.commits}::HUGEINT << 64) + (pos::HUGEINT << 32) + ${number})::DECIMAL(38, 0)`;
    // A letter whose arrival was not recorded came before all that were.
    await this.run(`
      CREATE OR REPLACE TEMP TABLE letters AS
      SELECT 'letter' AS kind, '' AS scope, letter AS key, ${arrivalAt('number')} AS arrival, log_time, log_offset
      FROM (${query}) WHERE is_rejected;
      CREATE OR REPLACE TEMP TABLE positions AS
      SELECT pos, if(is_delete, 'delete', 'upsert') AS kind, scope, key,
        if(letter IS NULL, ${arrivalAt(String(2 ** 32 - 1))}, coalesce(turn, 0)) AS arrival, log_time, log_offset
      FROM events LEFT JOIN (FROM (${query}) WHERE NOT is_rejected) USING (pos)
      LEFT JOIN (SELECT key AS letter, max(arrival) AS turn FROM (FROM letters UNION ALL (${stored}))
        WHERE kind = 'letter' GROUP BY ALL) USING (letter)`);
  }

  /** The new file takes in the last ones that are not much larger, so there are few. */
  private async append(files: Index['files'], name: string): Promise<void> {
    const own = `SELECT ${COLUMNS} FROM positions UNION ALL FROM letters`;
    const needed = this.arrivals.hasLetters ? 'true' : 'log_offset IS NOT NULL';
    let rows = Number((await this.run(`SELECT count(*) FROM (${own}) WHERE ${needed}`))[0]![0]);
    if (rows === 0) return;
    const merged: Index['files'] = [];
    while (files.length > 0 && files.at(-1)!.rows <= Math.min(2 * rows, MAX_MERGED_ROWS - rows)) {
      rows += files.at(-1)!.rows;
      merged.push(files.pop()!);
    }
    const all = `${own} ${await this.scanOf(merged)}`;
    const copy = this.bench.newFile();
    await this.run(`COPY (
      SELECT kind, scope, key, arrival, newest.log_time, newest.log_offset FROM (
        SELECT kind, scope, key, max(arrival) AS arrival,
          max({log_time: log_time, log_offset: log_offset}) FILTER (log_offset IS NOT NULL) AS newest
        FROM (${all}) WHERE ${needed} GROUP BY kind, scope, key)
      ) TO ${text(copy)} (FORMAT parquet, COMPRESSION zstd, WRITE_BLOOM_FILTER false)`);
    const [[count, lastOffset] = []] = await this.run(
      `SELECT count(*), max(log_offset) FROM ${scratchScan([copy])}`,
    );
    await this.storage.write(format.joinPath(folderOf(this.stream), name), await readFile(copy));
    files.push({ name, rows: Number(count), lastOffset: lastOffset as string | null });
  }

  /** What follows a query, to add the rows of these files to it. */
  private async scanOf(files: Index['files']): Promise<string> {
    const paths = [];
    for (const { name } of files)
      paths.push(
        await this.bench.fetch(this.storage, format.joinPath(folderOf(this.stream), format.fileNameOf(name))),
      );
    return paths.length > 0 ? `UNION ALL SELECT ${COLUMNS} FROM ${scratchScan(paths)}` : '';
  }

  private run(sql: string): Promise<unknown[][]> {
    return this.bench.run(TASK, sql);
  }
}

function folderOf(stream: string): string {
  return `${format.OWN_FOLDER}/positions/${stream}`;
}
