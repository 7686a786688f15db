import { setTimeout as sleep } from 'node:timers/promises';
import type { PostgresSource } from '@laketender/contracts';
import type { InputRow, TypedColumn } from '@laketender/table-format';
import pg from 'pg';
import type { ChangeLog, Database, TableDescription } from '../database/database.ts';
import { SourceError } from '../source-error.ts';
import { PRIMARY_KEY } from './catalog.ts';
import { configOf, lsnOf, titleOf } from './connection.ts';
import { PostgresLog } from './postgres-log.ts';
import { slotOf } from './slot.ts';
import { parserOf, typeOfPostgres } from './types.ts';

const LEAST_VERSION = 130_000;
const LOCK_PATIENCE_MS = 30_000;

export class Postgres implements Database {
  readonly title: string;
  private readonly pool: pg.Pool;
  private readonly table: string;
  private readonly slot: string;
  /** Tables that inherit from ours are not ours, but its partitions are. */
  private only = 'ONLY';

  constructor(
    private readonly source: PostgresSource,
    id: string,
  ) {
    this.title = titleOf(source);
    // A lost connection also fails its query.
    this.pool = new pg.Pool({ ...configOf(source), max: source.snapshotLanes }).on('error', () => undefined);
    this.table = `${this.name(source.schema)}.${this.name(source.table)}`;
    this.slot = slotOf(id);
  }

  async checkSettings(): Promise<void> {
    const [found] = await this.rows(
      "SELECT current_setting('wal_level') AS level, current_setting('server_version_num') AS version",
    );
    if (Number(found!.version) < LEAST_VERSION) this.refuse('its version is older than 13');
    if (found!.level !== 'logical')
      this.refuse(`its wal_level is ${found!.level}. Set it to logical, and restart it`);
  }

  /** Generated columns are not in the log, and so are left out. */
  async describe(): Promise<TableDescription> {
    await this.awaitLocks('AccessExclusiveLock');
    const rows = await this.rows(
      `SELECT attname, atttypid, atttypmod, atthasdef OR atthasmissing OR attnotnull AS has_default, relkind, ${PRIMARY_KEY} AS key
       FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
       WHERE c.oid = to_regclass($1) AND relkind IN ('r', 'p') AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum`,
      this.table,
    );
    const [first = this.refuse(`the database ${this.source.database} has no table ${this.table}`)] = rows;
    const key = JSON.parse(first.key!) as string[];
    if (key.length === 0) this.refuse(`the table ${this.table} has no primary key`);
    if (!key.every((name) => rows.some(({ attname }) => attname === name)))
      this.refuse(`the key of ${this.table} has a generated column`);
    this.only = first.relkind === 'p' ? '' : 'ONLY';
    const columns = rows.map((row) => ({
      name: row.attname!,
      type: typeOfPostgres(Number(row.atttypid), Number(row.atttypmod)),
      hasDefault: row.has_default === 't',
    }));
    return { columns, key };
  }

  async select({ columns }: TableDescription, clauses: string): Promise<InputRow[]> {
    const text = `SELECT ${columns.map(({ name }) => this.name(name)).join(', ')} FROM ${this.only} ${this.table} ${clauses}`;
    const parsers = columns.map(({ type }) => parserOf(type));
    const { rows } = await this.pool.query<(string | null)[]>({ text, rowMode: 'array' });
    return rows.map((values) =>
      Object.fromEntries(
        values.map((value, i) => [columns[i]!.name, value === null ? null : parsers[i]!(value)]),
      ),
    );
  }

  async estimateRows(): Promise<number> {
    const [found] = await this.rows(`EXPLAIN (FORMAT JSON) SELECT FROM ${this.only} ${this.table}`);
    return (JSON.parse(found!['QUERY PLAN']!) as [{ Plan: { 'Plan Rows': number } }])[0].Plan['Plan Rows'];
  }

  name(column: string): string {
    return pg.escapeIdentifier(column);
  }

  literal(value: unknown, { type }: TypedColumn): string {
    const text = pg.escapeLiteral(String(value));
    return type.kind === 'bytes' ? `decode(${text}, 'base64')` : text;
  }

  /**
   * An update leaves a large value that it did not change out of the log, unless the log has the whole old row. So a
   * table that can hold such values gets that identity.
   */
  async beginLog(): Promise<string> {
    const lacking = await this.rows(
      `SELECT oid::regclass AS name FROM pg_class WHERE relreplident <> 'f'
         AND (oid = $1::regclass OR oid IN (SELECT relid FROM pg_partition_tree($1::regclass)))
         AND (relreplident <> 'd' OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND attstorage <> 'p'))`,
      this.table,
    );
    for (const { name } of lacking) await this.rows(`ALTER TABLE ${name} REPLICA IDENTITY FULL`);
    if ((await this.rows('SELECT FROM pg_publication WHERE pubname = $1', this.slot)).length === 0)
      await this.rows(
        `CREATE PUBLICATION ${this.slot} FOR TABLE ${this.only} ${this.table} WITH (publish_via_partition_root)`,
      );
    const position =
      (await this.confirmedPosition()) ??
      (await this.rows("SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')", this.slot))[0]!
        .lsn!;
    await this.awaitLocks('RowExclusiveLock');
    return position;
  }

  /** The server would silently begin at the slot's own position, were that later. */
  async openLog(position: string): Promise<ChangeLog> {
    const confirmed = await this.confirmedPosition();
    if (confirmed === null || lsnOf(confirmed) > lsnOf(position)) {
      const cause =
        confirmed === null
          ? 'is gone'
          : `is at ${confirmed}, past the table's ${position}, as after a restore`;
      this.refuse(
        `the replication slot ${this.slot} ${cause}, so changes are missing. Ingest into a new table`,
      );
    }
    return PostgresLog.open(this.source, this.slot, position);
  }

  async endOfLog(position: string): Promise<{ end: string; bytes: number }> {
    const end = (await this.rows('SELECT pg_current_wal_flush_lsn() AS lsn'))[0]!.lsn!;
    return { end, bytes: Math.max(0, Number(lsnOf(end) - lsnOf(position))) };
  }

  ordinalOf(position: string): bigint {
    return lsnOf(position);
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  /**
   * A transaction is in the log before queries see it, and long before if it waits for a standby. It keeps its locks
   * until they do, so this waits for those that now hold such a lock on the table.
   */
  private async awaitLocks(mode: string): Promise<void> {
    const holders = async (): Promise<(string | null | undefined)[]> => {
      const locks = await this.rows(
        `SELECT virtualtransaction AS holder FROM pg_locks WHERE granted AND mode = $2
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
           AND (relation = to_regclass($1) OR relation IN (SELECT relid FROM pg_partition_tree(to_regclass($1))))`,
        this.table,
        mode,
      );
      return locks.map(({ holder }) => holder);
    };
    const [first, giveUpAt] = [await holders(), performance.now() + LOCK_PATIENCE_MS];
    while (first.length > 0 && (await holders()).some((holder) => first.includes(holder))) {
      if (performance.now() > giveUpAt) this.refuse(`a transaction that changes ${this.table} has not ended`);
      await sleep(100);
    }
  }

  private async confirmedPosition(): Promise<string | null> {
    const [slot] = await this.rows(
      'SELECT confirmed_flush_lsn AS lsn FROM pg_replication_slots WHERE slot_name = $1',
      this.slot,
    );
    return slot?.lsn ?? null;
  }

  private async rows(sql: string, ...values: string[]): Promise<Record<string, string | null>[]> {
    return (await this.pool.query<Record<string, string | null>>(sql, values)).rows;
  }

  private refuse(cause: string): never {
    throw new SourceError(`${this.title}: ${cause}.`);
  }
}
