import { randomUUID } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBInstance, DuckDBType, DuckDBValue } from '@duckdb/node-api';
import { messageOf } from '@laketender/common/errors';
import { duckdb } from '@laketender/engine/duckdb/api';
import { DEFAULT_MEMORY_BYTES, shareMemory } from '@laketender/engine/duckdb/memory';
import { text } from '@laketender/engine/duckdb/sql';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { jsonValueOf, type Json } from './json-values.ts';
import { QueryError } from './query-error.ts';
import { checkStaysInSandbox, nodesIn, type Node } from './syntax.ts';

export interface Rows {
  columns: string[];
  /** DuckDB's name for each column's type. */
  types: string[];
  rows: Json[][];
  /** Whether further rows were left out. */
  truncated: boolean;
}

export interface SqlColumn {
  name: string;
  type: DuckDBType;
}

export interface SandboxOptions {
  /** The memory of the whole process, of which the sandbox gets its share. */
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface SandboxLimits {
  memoryBytes: number;
  signal?: AbortSignal | undefined;
}

interface Parsed {
  error_type?: string;
  error_message?: string;
  statements?: { node: Node }[];
}

const MAX_SPILL = '20GB';

/**
 * The DuckDB instance in which a user's SQL runs. It can read one folder, which holds only what that user may
 * see, and nothing else: no other file, no extension, no network address. Its settings are locked.
 */
export class Sandbox {
  /** The folder that holds the staged rows of the query's tables. */
  readonly stagingFolder: string;
  private readonly interrupt = (): void => this.connection.interrupt();

  private constructor(
    private readonly folder: string,
    private readonly instance: DuckDBInstance,
    private readonly connection: DuckDBConnection,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.stagingFolder = join(folder, 'inbox');
    signal?.addEventListener('abort', this.interrupt);
  }

  static async open({ memoryBytes, signal }: SandboxLimits): Promise<Sandbox> {
    const folder = await makeScratchFolder();
    const instance = await duckdb.DuckDBInstance.create(':memory:', {
      memory_limit: `${Math.floor(memoryBytes)}B`,
      temp_directory: join(folder, 'spill'),
      max_temp_directory_size: MAX_SPILL,
      enable_external_file_cache: 'false',
      autoinstall_known_extensions: 'false',
      autoload_known_extensions: 'false',
      allow_community_extensions: 'false',
    });
    const sandbox = new Sandbox(folder, instance, await instance.connect(), signal);
    await mkdir(sandbox.stagingFolder);
    await sandbox.define(`SET TimeZone = 'UTC'; SET allowed_directories = [${text(`${sandbox.stagingFolder}/`)}];
      SET enable_external_access = false; SET lock_configuration = true`);
    return sandbox;
  }

  /** Parses one SELECT into its syntax tree. Refuses SQL that would reach beyond the caller's tables. */
  async parse(sql: string): Promise<Node> {
    if (sql.includes('\0')) throw new QueryError('invalid', 'The SQL holds a NUL character.');
    const json = await this.valueOf(
      `json_serialize_sql(${text(sql)}, skip_null := true, skip_empty := true)`,
    );
    const { statements = [], error_type: kind, error_message: message } = JSON.parse(json) as Parsed;
    if (kind === 'parser') throw new QueryError('invalid', `The SQL does not parse: ${message}`);
    const [first] = statements;
    if (!first || statements.length > 1)
      throw new QueryError(
        kind ? 'forbidden' : 'invalid',
        'A query is one SELECT statement, and changes nothing.',
      );
    checkStaysInSandbox(first.node);
    return first.node;
  }

  /** An admin's expression over one row, as text that is safe to put into other SQL. */
  async expression(sql: string): Promise<string> {
    const query = `SELECT ${sql}\n`;
    const { select_list: list = [], from_table: from, ...rest } = await this.parse(query);
    const isAlone =
      list.length === 1 &&
      from?.type === 'EMPTY' &&
      Object.keys(rest).every((key) => PLAIN_SELECT.includes(key));
    const isOfOneRow = [...nodesIn(list)].every(
      (node) => !['SUBQUERY', 'WINDOW', 'STAR', 'PARAMETER'].includes(node.class ?? ''),
    );
    if (!isAlone || !isOfOneRow || list[0]?.alias)
      throw new QueryError(
        'invalid',
        `${JSON.stringify(sql)} is not one expression over the columns of a row.`,
      );
    const printed = await this.valueOf(`json_deserialize_sql(json_serialize_sql(${text(query)}))`);
    return `(${printed.slice('SELECT '.length)})`;
  }

  /** Runs a statement of the engine's own. Its errors are not turned into `QueryError`s. */
  async define(sql: string): Promise<void> {
    await this.connection.run(sql);
  }

  /** Returns a name for an internal table or view. It is random, so no user's SQL can know it. */
  newName(kind: string): string {
    return `${kind} ${randomUUID()}`;
  }

  /** The SQL of a tree. */
  print(node: Node): Promise<string> {
    // Query locations are dropped, since one can be a number that JSON rounds.
    const json = JSON.stringify({ error: false, statements: [{ node }] }, (key, value: unknown) =>
      key.startsWith('query_location') ? undefined : value,
    );
    return this.valueOf(`json_deserialize_sql(${text(json)})`);
  }

  /** A query's columns, without running it. */
  describe(sql: string): Promise<SqlColumn[]> {
    return this.explaining(async () => {
      const prepared = await this.connection.prepare(sql);
      const columns = Array.from({ length: prepared.columnCount }, (_, i) => ({
        name: prepared.columnName(i),
        type: prepared.columnType(i),
      }));
      prepared.destroySync();
      return columns;
    });
  }

  /** Runs a statement that the engine has built around a user's SQL. */
  run(sql: string): Promise<DuckDBValue[][]> {
    return this.explaining(async () => (await this.connection.runAndReadAll(sql)).getRows());
  }

  /** Like `run`, but yields a few thousand rows at a time. */
  async *stream(sql: string): AsyncGenerator<DuckDBValue[][]> {
    try {
      yield* (await this.connection.stream(sql)).yieldRows();
      this.signal?.throwIfAborted();
    } catch (error) {
      throw this.explain(error);
    }
  }

  async answer(sql: string, limits: { rows: number; bytes: number }): Promise<Rows> {
    try {
      this.signal?.throwIfAborted();
      const result = await this.connection.stream(sql);
      const answer: Rows = {
        columns: result.columnNames(),
        types: result.columnTypes().map(String),
        rows: [],
        truncated: false,
      };
      let bytes = 0;
      for await (const batch of result.yieldRows()) {
        for (const row of batch) {
          const values = row.map(jsonValueOf);
          bytes += JSON.stringify(values).length;
          if (answer.rows.length === limits.rows || bytes > limits.bytes)
            return { ...answer, truncated: true };
          answer.rows.push(values);
        }
      }
      this.signal?.throwIfAborted();
      return answer;
    } catch (error) {
      throw this.explain(error);
    }
  }

  async close(): Promise<void> {
    this.signal?.removeEventListener('abort', this.interrupt);
    this.connection.closeSync();
    this.instance.closeSync();
    await rm(this.folder, { recursive: true, force: true });
  }

  private async valueOf(expression: string): Promise<string> {
    const reader = await this.connection.runAndReadAll(`SELECT ${expression}::VARCHAR`);
    return reader.getRows()[0]?.[0] as string;
  }

  private async explaining<T>(work: () => Promise<T>): Promise<T> {
    try {
      this.signal?.throwIfAborted();
      return await work();
    } catch (error) {
      throw this.explain(error);
    }
  }

  private explain(cause: unknown): unknown {
    if (this.signal?.aborted) return this.signal.reason;
    const message = messageOf(cause).replaceAll(this.folder, '…');
    return message.startsWith('Out of Memory')
      ? new QueryError('limit', 'The query needs more memory than its worker allows.', { cause })
      : new QueryError('invalid', message, { cause });
  }
}

const PLAIN_SELECT = ['type', 'cte_map', 'aggregate_handling', 'query_location', 'query_location_length'];

export function openSandbox({
  memoryBytes = DEFAULT_MEMORY_BYTES,
  signal,
}: SandboxOptions): Promise<Sandbox> {
  return Sandbox.open({ memoryBytes: shareMemory(memoryBytes, 1).memoryBytes, signal });
}
