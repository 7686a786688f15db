import type { MySqlSource } from '@laketender/contracts';
import type { InputRow, TypedColumn } from '@laketender/table-format';
import { createPool, escapeId, type Pool, type PoolConnection, type RowDataPacket } from 'mysql2/promise';
import type { ChangeLog, Database, TableDescription } from '../database/database.ts';
import { SourceError } from '../source-error.ts';
import { KEY_COLUMNS } from './catalog.ts';
import { optionsOf, titleOf } from './connection.ts';
import { MySqlLog, partsOf } from './mysql-log.ts';
import { typeOfMySql, valueOfMySql } from './types.ts';

/** Without the last, the log does not say which columns a row had when it was written. */
const NEEDED = { log_bin: 'ON', binlog_format: 'ROW', binlog_row_image: 'FULL', binlog_row_metadata: 'FULL' };
const NUMBERS = ['int', 'long', 'decimal'];

export class MySql implements Database {
  readonly title: string;
  private readonly pool: Pool;
  private readonly table: string;
  /** Each column's type as the server spells it. */
  private spellings = new Map<string, string>();

  constructor(
    private readonly source: MySqlSource,
    private readonly id: string,
  ) {
    this.title = titleOf(source);
    this.pool = createPool({ ...optionsOf(source), connectionLimit: source.snapshotLanes });
    this.table = this.name(source.table);
  }

  async checkSettings(): Promise<void> {
    const found = new Map(
      (await this.rows("SHOW GLOBAL VARIABLES WHERE Variable_name LIKE '%bin%'")).map((row) => [
        row.Variable_name,
        row.Value,
      ]),
    );
    const wrong = Object.entries(NEEDED).filter(([name, value]) => found.get(name) !== value);
    if (wrong.length > 0) this.refuse(`it needs ${wrong.map((setting) => setting.join('=')).join(', ')}`);
  }

  async describe(): Promise<TableDescription> {
    const named = [this.source.table];
    const rows = await this.rows(
      `SELECT COLUMN_NAME AS name, COLUMN_TYPE AS type,
         IS_NULLABLE = 'NO' OR coalesce(COLUMN_DEFAULT, 'NULL') <> 'NULL' OR EXTRA <> '' AS has_default
       FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND BINARY TABLE_NAME = ? ORDER BY ORDINAL_POSITION`,
      [...named, ...named],
    );
    if (rows.length === 0) this.refuse(`the database ${this.source.database} has no table ${this.table}`);
    const key = (await this.rows(`${KEY_COLUMNS} AND TABLE_NAME = ? ORDER BY SEQ_IN_INDEX`, named)).map(
      ({ name }) => name!,
    );
    this.spellings = new Map(rows.map(({ name, type }) => [name!, type!]));
    if (key.length === 0) this.refuse(`the table ${this.table} has no primary key`);
    // These are sorted by number, and compared as text.
    if (key.some((name) => /^(enum|set)\(/.test(this.spellings.get(name)!)))
      this.refuse(`the key of ${this.table} has an enum or a set`);
    const columns = rows.map(({ name, type, has_default }) => ({
      name: name!,
      type:
        typeOfMySql(type!) ??
        this.refuse(`the column ${name} is of the type ${type}, which is not supported`),
      hasDefault: Number(has_default) === 1,
    }));
    return { columns, key };
  }

  async select({ columns }: TableDescription, clauses: string): Promise<InputRow[]> {
    // The server would print a float with six digits, and pad some whole numbers with zeros.
    const selected = columns.map(
      ({ name, type: { kind } }) =>
        `${this.name(name)}${kind === 'float' || kind === 'double' ? ' + 0e0' : ''}`,
    );
    const rows = await this.withConnection(async (connection) => {
      await connection.query("SET time_zone = '+00:00'");
      return (
        await connection.query<RowDataPacket[][]>({
          sql: `SELECT ${selected.join(', ')} FROM ${this.table} ${clauses}`,
          rowsAsArray: true,
        })
      )[0];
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
    return Number((await this.rows(`EXPLAIN SELECT 1 FROM ${this.table}`))[0]?.rows ?? 0);
  }

  name(column: string): string {
    return escapeId(column, true);
  }

  /** A number in quotes would be compared as a double. Text is in hexadecimal, which means the same in every SQL mode. */
  literal(value: unknown, { type }: TypedColumn): string {
    const text = String(value);
    if (NUMBERS.includes(type.kind) && /^-?[\d.]+$/.test(text)) return text;
    return type.kind === 'bytes'
      ? `x'${Buffer.from(text, 'base64').toString('hex')}'`
      : `_utf8mb4 x'${Buffer.from(text).toString('hex')}'`;
  }

  /** A transaction is in the log a moment before queries see it. The lock waits for those on our table. */
  beginLog(): Promise<string> {
    return this.withConnection(async (connection) => {
      await connection.query('SET lock_wait_timeout = 10');
      await connection.query(`LOCK TABLES ${this.table} READ`);
      try {
        return endOf((await connection.query<RowDataPacket[]>('SHOW BINARY LOGS'))[0]);
      } finally {
        await connection.query('UNLOCK TABLES');
      }
    });
  }

  async openLog(position: string): Promise<ChangeLog> {
    const { file } = partsOf(position);
    if (!(await this.rows('SHOW BINARY LOGS')).some(({ Log_name }) => Log_name === file))
      this.refuse(`its binary log ${file} is gone, so changes are missing. Ingest into a new table`);
    return new MySqlLog(this.source, this.id, position, (name) => this.spellings.get(name));
  }

  async endOfLog(position: string): Promise<{ end: string; bytes: number }> {
    const [files, { file, offset }] = [await this.rows('SHOW BINARY LOGS'), partsOf(position)];
    const unread = files.slice(
      Math.max(
        0,
        files.findIndex(({ Log_name }) => Log_name === file),
      ),
    );
    return {
      end: endOf(files),
      bytes: Math.max(
        0,
        unread.reduce((sum, { File_size }) => sum + Number(File_size), -offset),
      ),
    };
  }

  ordinalOf(position: string): bigint {
    const { file, offset } = partsOf(position);
    return (BigInt(/\d+$/.exec(file)?.[0] ?? 0) << 40n) + BigInt(offset);
  }

  close(): Promise<void> {
    // It also fails for a connection that never came about, which its query has reported.
    return this.pool.end().catch(() => undefined);
  }

  private async withConnection<T>(work: (connection: PoolConnection) => Promise<T>): Promise<T> {
    const connection = await this.pool.getConnection();
    return work(connection).finally(() => connection.release());
  }

  /** Values go as parameters of a prepared statement. */
  private async rows(sql: string, values?: string[]): Promise<Record<string, string>[]> {
    return (
      await (values ? this.pool.execute<RowDataPacket[]>(sql, values) : this.pool.query<RowDataPacket[]>(sql))
    )[0];
  }

  private refuse(cause: string): never {
    throw new SourceError(`${this.title}: ${cause}.`);
  }
}

function endOf(files: Record<string, unknown>[]): string {
  return `${String(files.at(-1)!.Log_name)}:${String(files.at(-1)!.File_size)}`;
}
