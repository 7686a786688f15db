import { isDeepStrictEqual } from 'node:util';
import { every, pollUntil } from '@laketender/common/retry';
import type { MySqlSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';
import { createConnection, createPool, escapeId, type Pool, type RowDataPacket } from 'mysql2/promise';
import type { ChangeLog, Database, TableDescription } from '../database/database.ts';
import { digestOf } from '../database/position.ts';
import { SourceError } from '../source-error.ts';
import { cascadesInto } from './cascades.ts';
import { KEY_COLUMNS } from './catalog.ts';
import { optionsOf, titleOf, type Query } from './connection.ts';
import { MySqlLog, partsOf, type Catalog } from './mysql-log.ts';
import { labelsIn } from './statements.ts';
import { typeOfMySql, valueOfMySql } from './types.ts';

const NEEDED = { log_bin: 'ON', binlog_format: 'ROW', binlog_row_image: 'FULL' };
const NUMBERS = ['int', 'long', 'decimal'];
/** Session settings under which the server always formats values and names in the same way. */
const SESSION = "SET time_zone = '+00:00', sql_mode = '', sql_quote_show_create = 1, autocommit = 1";
/** An encrypted log's size counts a header that its positions do not. */
const ENCRYPTION_HEADER_BYTES = 512;
const LOCK_TIMEOUT_SECONDS = 3;
const LOCK_WAIT_TIMEOUT = 1205;
const SYNTAX_ERROR = 1064;
const POLL_MS = 100;

export class MySql implements Database {
  readonly title: string;
  /** The catalog can be polled rarely, since the log announces each migration. */
  readonly describeEveryMs = 10_000;
  readonly hasDeferrableKey = false;
  private readonly pool: Pool;
  private readonly table: string;
  private catalog!: Catalog;

  constructor(
    private readonly source: MySqlSource,
    private readonly id: string,
  ) {
    this.title = titleOf(source);
    this.pool = createPool({ ...optionsOf(source), connectionLimit: source.snapshotLanes });
    this.pool.pool.on('connection', (connection) =>
      connection.query(SESSION, (error) => error && connection.destroy()),
    );
    this.table = this.name(source.table);
  }

  async checkSettings(): Promise<void> {
    const found = await this.variables(Object.keys(NEEDED));
    const wrong = Object.entries(NEEDED).filter(([name, value]) => found[name] !== value);
    if (wrong.length > 0) this.refuse(`it needs ${wrong.map((setting) => setting.join('=')).join(', ')}`);
    await this.checkFilters();
  }

  async describe(): Promise<TableDescription> {
    const named = [this.source.table];
    const rows = await this.query(
      `SELECT COLUMN_NAME AS name, COLUMN_TYPE AS type, CHARACTER_SET_NAME AS charset,
         IS_NULLABLE = 'NO' OR coalesce(COLUMN_DEFAULT, 'NULL') <> 'NULL' OR EXTRA <> '' AS has_default,
         (SELECT max(TABLE_TYPE = 'SYSTEM VERSIONED') FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ?) AS is_versioned
       FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ?
         AND BINARY TABLE_NAME = ? AND BINARY TABLE_SCHEMA = ? ORDER BY ORDINAL_POSITION`,
      [...named, ...named, ...named, this.source.database],
    );
    if (rows.length === 0) this.refuse(`the database ${this.source.database} has no table ${this.table}`);
    if (Number(rows[0]!.is_versioned) === 1)
      this.refuse(
        `the table ${this.table} is system-versioned, so its log has past rows among the present ones`,
      );
    const key = (await this.query(`${KEY_COLUMNS} AND TABLE_NAME = ? ORDER BY SEQ_IN_INDEX`, named)).map(
      ({ name }) => name!,
    );
    if (key.length === 0) this.refuse(`the table ${this.table} has no primary key`);
    // Enums and sets are sorted by number but compared as text, so key ranges would not work.
    if (rows.some(({ name, type }) => key.includes(name!) && /^(enum|set)\(/.test(type!)))
      this.refuse(`the key of ${this.table} has an enum or a set`);
    const columns = rows.map(({ name, type, charset, has_default }) => ({
      name: name!,
      type:
        typeOfMySql(type!) ??
        this.refuse(`the column ${name} is of the type ${type}, which is not supported`),
      identity: digestOf([name, type, charset]),
      hasDefault: Number(has_default) === 1,
      isSpeltOut: typeOfMySql(type!)?.kind === 'string' && !/^((var)?char|\w*text)\b/.test(type!),
    }));
    const server = await this.variables(['server_id', 'server_uuid', 'binlog_row_metadata']);
    const hasFullMetadata = server.binlog_row_metadata === 'FULL';
    this.catalog = {
      columns: rows.map(({ name, type, charset }) => ({
        COLUMN_NAME: name!,
        COLUMN_TYPE: type!,
        CHARACTER_SET_NAME: charset ?? null,
        ENUM_VALUES: labelsIn(type!),
        SET_VALUES: labelsIn(type!),
      })),
      hasFullMetadata,
      cascades: await cascadesInto(this.query, this.source),
    };
    const identity = {
      server: server.server_uuid ?? server.server_id,
      columns: hasFullMetadata ? undefined : digestOf(columns.map((column) => column.identity)),
    };
    return { identity, columns, key };
  }

  async select({ columns }: TableDescription, clauses: string): Promise<InputRow[]> {
    // The server would print a float with six digits, and pad some whole numbers with zeros.
    const selected = columns.map(
      ({ name, type: { kind } }) =>
        `${this.name(name)}${kind === 'float' || kind === 'double' ? ' + 0e0' : ''}`,
    );
    const [rows] = await this.pool.query<RowDataPacket[][]>({
      sql: `SELECT ${selected.join(', ')} FROM ${this.table} ${clauses}`,
      rowsAsArray: true,
    });
    const valueOf = (value: unknown, { type }: TypedColumn): unknown =>
      typeof value === 'string' && NUMBERS.includes(type.kind)
        ? value.replace(/^0+(?=\d)/, '')
        : valueOfMySql(value, type);
    return rows.map((values) =>
      Object.fromEntries(columns.map((column, i) => [column.name, valueOf(values[i], column)])),
    );
  }

  async estimateRows(): Promise<number> {
    return Number((await this.query(`EXPLAIN SELECT 1 FROM ${this.table}`))[0]?.rows ?? 0);
  }

  name(column: string): string {
    return escapeId(column, true);
  }

  /**
   * A number in quotes would be compared as a double. Text is in hexadecimal, which means the same in every
   * SQL mode.
   */
  literal(value: unknown, { type }: TypedColumn): string {
    const text = String(value);
    if (NUMBERS.includes(type.kind) && /^-?[\d.]+$/.test(text)) return text;
    return type.kind === 'bytes'
      ? `x'${Buffer.from(text, 'base64').toString('hex')}'`
      : `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;
  }

  async beginLog(): Promise<{ table: TableDescription; position: string }> {
    for (;;) {
      const before = await this.describe();
      const position = endOf(await this.logFiles());
      // A migration appears in the log before the catalog shows it.
      await this.awaitVisible();
      const table = await this.describe();
      if (isDeepStrictEqual(table, before)) return { table, position };
    }
  }

  /**
   * MariaDB reports the log position that its queries see. MySQL does not, so there this waits for the
   * writers.
   */
  async awaitVisible(): Promise<void> {
    const end = this.ordinalOf(endOf(await this.logFiles()));
    const isVisible = async (): Promise<boolean> => {
      const status = await this.status(['binlog_snapshot_file', 'binlog_snapshot_position']);
      return status.binlog_snapshot_file
        ? this.ordinalOf(`${status.binlog_snapshot_file}:${status.binlog_snapshot_position}`) >= end
        : this.waitForCurrentWriters();
    };
    await pollUntil(isVisible, { backoff: every(POLL_MS) });
  }

  /**
   * No wait is needed. Only events from before a migration are looked up, and the migration has already
   * waited for their transactions.
   */
  awaitVisibleEvents(): Promise<void> {
    return Promise.resolve();
  }

  async gapAt(position: string): Promise<string | null> {
    const { file, offset } = partsOf(position);
    const isThere = (await this.logFiles()).some((each) => each.file === file && each.size >= offset);
    return isThere ? null : `Its binary log no longer has ${position}.`;
  }

  openLog(position: string): Promise<ChangeLog> {
    return Promise.resolve(new MySqlLog(this.source, this.id, position, () => this.catalog));
  }

  async endOfLog(position: string): Promise<{ end: string; bytes: number }> {
    const files = await this.logFiles();
    const { file, offset } = partsOf(position);
    const unread = files.slice(
      Math.max(
        0,
        files.findIndex((each) => each.file === file),
      ),
    );
    return {
      end: endOf(files),
      bytes: Math.max(
        0,
        unread.reduce((sum, { size }) => sum + size, -offset),
      ),
    };
  }

  ordinalOf(position: string): bigint {
    const { file, offset } = partsOf(position);
    return (BigInt(/\d+$/.exec(file)?.[0] ?? 0) << 40n) + BigInt(offset);
  }

  close(): Promise<void> {
    // `end` also fails for a connection that was never established, whose query has already reported that.
    return this.pool.end().catch(() => undefined);
  }

  /** Refuses a server that would leave the table's changes out of its log. */
  private async checkFilters(): Promise<void> {
    const { database } = this.source;
    // MySQL 8.4 knows only the first statement, and MariaDB and MySQL 8.0 only the second.
    const [log] = await this.query('SHOW BINARY LOG STATUS').catch((error: Error & { errno?: number }) =>
      error.errno === SYNTAX_ERROR ? this.query('SHOW MASTER STATUS') : Promise.reject(error),
    );
    const names = (list = ''): boolean => list.split(',').includes(database);
    if (log?.Binlog_Do_DB ? !names(log.Binlog_Do_DB) : names(log?.Binlog_Ignore_DB))
      this.refuse(`its binlog-do-db or binlog-ignore-db keeps ${database} out of the log`);
    const server = await this.variables(['log_replica_updates', 'log_slave_updates', 'read_only']);
    if ((server.log_replica_updates ?? server.log_slave_updates) === 'ON') return;
    if (server.read_only === 'ON' || Number((await this.status(['slaves_running'])).slaves_running) > 0)
      this.refuse('as a replica, it needs log_replica_updates=ON, which MariaDB calls log_slave_updates');
  }

  /**
   * Waits for the table's current writers by taking a read lock, which blocks no writer while it waits. The
   * same request releases the lock, so the lock never outlives this process. If the wait times out on a busy
   * table, the logged transactions have had seconds to commit, and only a wait for a replica takes that long.
   */
  private async waitForCurrentWriters(): Promise<boolean> {
    const connection = await createConnection({ ...optionsOf(this.source), multipleStatements: true });
    try {
      await connection.query(
        `SET lock_wait_timeout = ${LOCK_TIMEOUT_SECONDS}; LOCK TABLES ${this.table} READ; UNLOCK TABLES`,
      );
      return true;
    } catch (error) {
      if ((error as { errno?: number }).errno !== LOCK_WAIT_TIMEOUT) throw error;
      const waiting = await this.status([
        'rpl_semi_sync_source_wait_sessions',
        'rpl_semi_sync_master_wait_sessions',
      ]);
      return Object.values(waiting).every((count) => count === '0');
    } finally {
      await connection.end();
    }
  }

  private async logFiles(): Promise<LogFile[]> {
    return (await this.query('SHOW BINARY LOGS')).map(({ Log_name, File_size, Encrypted }) => ({
      file: Log_name!,
      size: Number(File_size) - (Encrypted === 'Yes' ? ENCRYPTION_HEADER_BYTES : 0),
    }));
  }

  private variables(names: string[]): Promise<Record<string, string>> {
    return this.show('GLOBAL VARIABLES', names);
  }

  private status(names: string[]): Promise<Record<string, string>> {
    return this.show('STATUS', names);
  }

  /** Returns the variables among `names` that the server has, keyed by lower-case name. */
  private async show(what: string, names: string[]): Promise<Record<string, string>> {
    const rows = await this.query(`SHOW ${what} WHERE Variable_name IN ('${names.join("', '")}')`);
    return Object.fromEntries(rows.map(({ Variable_name, Value }) => [Variable_name!.toLowerCase(), Value!]));
  }

  private readonly query: Query = async (sql, values) =>
    (
      await (values ? this.pool.execute<RowDataPacket[]>(sql, values) : this.pool.query<RowDataPacket[]>(sql))
    )[0];

  private refuse(cause: string): never {
    throw new SourceError(`${this.title}: ${cause}.`);
  }
}

interface LogFile {
  file: string;
  size: number;
}

function endOf(files: LogFile[]): string {
  return `${files.at(-1)!.file}:${files.at(-1)!.size}`;
}
