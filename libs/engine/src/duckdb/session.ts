import { mkdir, readdir, rm, symlink, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBType, DuckDBValue } from '@duckdb/node-api';
import { LaketenderError, messageOf } from '@laketender/common/errors';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import type { Storage } from '@laketender/storage/storage';
import { StorageError } from '@laketender/storage/storage-error';
import { acquireDuckDb, type DuckDbLease } from './instances.ts';

export interface DuckDbSessionOptions {
  /** How much memory DuckDB may use before it spills to the scratch folder. */
  memoryBytes: number;
  /** With more than one thread, rows come in no set order. */
  threads?: number;
  signal?: AbortSignal | undefined;
}

/** A DuckDB session: one instance with a scratch folder, which works on one file group at a time. */
export class DuckDbSession {
  readonly memoryBytes: number;
  readonly threads: number;
  readonly signal: AbortSignal | undefined;
  private readonly folder: string;
  private readonly lease: DuckDbLease;
  private readonly connection: DuckDBConnection;
  private readonly links = new Map<string, string>();
  private readonly files: string;
  private fileCount = 0;
  private backgroundWork: Promise<void> = Promise.resolve();
  private readonly interrupt = (): void => this.connection.interrupt();

  private constructor(folder: string, lease: DuckDbLease, options: DuckDbSessionOptions) {
    this.folder = folder;
    this.files = join(folder, 'files');
    this.lease = lease;
    this.connection = lease.connection;
    this.memoryBytes = options.memoryBytes;
    this.threads = options.threads ?? 1;
    this.signal = options.signal;
    this.signal?.addEventListener('abort', this.interrupt);
  }

  static async open(options: DuckDbSessionOptions): Promise<DuckDbSession> {
    const folder = await makeScratchFolder();
    const { memoryBytes, threads = 1 } = options;
    const lease = await acquireDuckDb({ memoryBytes, threads, spillFolder: join(folder, 'spill') });
    const db = new DuckDbSession(folder, lease, options);
    await mkdir(db.files).catch((error: unknown) =>
      Promise.reject(new StorageError('create', db.files, error)),
    );
    return db;
  }

  /** A name for a new scratch file. */
  newFile(): string {
    return join(this.files, `${++this.fileCount}.parquet`);
  }

  /** A name for a scratch copy of a table's file. Messages call the copy by that file's full name. */
  newCopyOf(fullName: string): string {
    const name = this.newFile();
    this.links.set(name, fullName);
    return name;
  }

  /**
   * Returns a symlink to `file` with a plain name. DuckDB would read `*`, `?` and `[` in a partition's name
   * as a glob pattern.
   */
  async link(file: string): Promise<string> {
    const name = this.newFile();
    await symlink(file, name).catch((error: unknown) =>
      Promise.reject(new StorageError('write', name, error)),
    );
    this.links.set(name, file);
    return name;
  }

  /**
   * Returns a plain local path for a table's file. A remote file is downloaded, and `clear` removes the copy.
   */
  async fetch(storage: Storage, path: string): Promise<string> {
    const spare = this.newCopyOf(storage.describe(path));
    const file = await storage.localPath(path, spare, this.signal);
    return file === spare ? spare : this.link(file);
  }

  /** `task` completes the sentence "Cannot …", should the statement fail. */
  async run(task: string, sql: string): Promise<DuckDBValue[][]> {
    try {
      this.signal?.throwIfAborted();
      return (await this.connection.runAndReadAll(sql)).getRows();
    } catch (error) {
      throw this.explain(task, error);
    }
  }

  /** A query's rows, a few thousand at a time. */
  async *stream(task: string, sql: string): AsyncGenerator<DuckDBValue[][]> {
    try {
      yield* (await this.connection.stream(sql)).yieldRows();
    } catch (error) {
      throw this.explain(task, error);
    }
  }

  /** A query's columns as arrays. Each must be an INTEGER without nulls. */
  async integers(task: string, sql: string): Promise<Int32Array[]> {
    try {
      this.signal?.throwIfAborted();
      const result = await this.connection.run(sql);
      const columns = Array.from({ length: result.columnCount }, () => new Int32Array(result.rowCount));
      for (let position = 0, first = 0; position < result.chunkCount; position++) {
        const chunk = result.getChunk(position);
        const { rowCount } = chunk;
        for (const [i, column] of columns.entries()) {
          const vector = chunk.getColumnVector(i);
          for (let row = 0; row < rowCount; row++) column[first + row] = vector.getItem(row) as number;
        }
        first += rowCount;
      }
      return columns;
    } catch (error) {
      throw this.explain(task, error);
    }
  }

  /** A query's columns, without running it. */
  async describe(task: string, sql: string): Promise<{ name: string; type: DuckDBType }[]> {
    try {
      const result = await this.connection.run(`FROM (${sql}) LIMIT 0`);
      return result.columnNames().map((name, position) => ({ name, type: result.columnType(position) }));
    } catch (error) {
      throw this.explain(task, error);
    }
  }

  /**
   * Starts background work that does not need the session, such as an upload, once the previous background
   * work is done. The work continues after `clear`.
   */
  async startInBackground(work: () => Promise<void>): Promise<void> {
    await this.backgroundWork;
    this.backgroundWork = work();
    // A failure of the work is thrown by the next call, or by `awaitBackground`.
    this.backgroundWork.catch(() => {});
  }

  /** Waits for what `startInBackground` started. */
  awaitBackground(): Promise<void> {
    return this.backgroundWork;
  }

  /**
   * Removes the scratch files. This is quicker before a result is published, since the result's sync to disk
   * would delay the removal.
   */
  async clear(): Promise<void> {
    this.links.clear();
    await Promise.all((await readdir(this.files)).map((name) => unlink(join(this.files, name))));
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.backgroundWork]);
    this.signal?.removeEventListener('abort', this.interrupt);
    this.lease.end();
    await rm(this.folder, { recursive: true, force: true });
  }

  private explain(task: string, error: unknown): unknown {
    if (this.signal?.aborted) return this.signal.reason;
    let message = messageOf(error).split('\n')[0] ?? '';
    for (const [link, file] of this.links) message = message.replaceAll(link, () => file);
    if (/No space left on device|max_temp_directory_size|offload data block/.test(messageOf(error))) {
      message = `the disk of the scratch folder ${this.folder} is full. Free some space, or set TMPDIR. (${message})`;
    } else if (message.startsWith('Out of Memory')) {
      message = `it needs more memory. Raise --memory. (${message})`;
    }
    return new LaketenderError(`Cannot ${task}: ${message}`, { cause: error });
  }
}
