import { every, pollUntil } from '@laketender/common/retry';
import type { PostgresSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';
import pg from 'pg';
import type { ChangeLog, Database, RowEvent, TableDescription } from '../database/database.ts';
import { sourceNamesOf } from '../database/target.ts';
import { SourceError } from '../source-error.ts';
import { configOf, lsnOf, retryingLocks, tableNameOf, titleOf, type Query } from './connection.ts';
import { PostgresLog } from './postgres-log.ts';
import { whyNotPublishable, publish, withdraw, unpublishUnsafeLeaves } from './publication.ts';
import { slotOf } from './slot.ts';
import { descriptionOf, readSourceTable, type Leaf, type SourceTable } from './source-table.ts';
import { parserOf } from './types.ts';

const MIN_VERSION = 130_000;
const WAIT_TIMEOUT_MS = 30_000;
const POLL_MS = 100;

export class Postgres implements Database {
  readonly title: string;
  /**
   * The catalog is polled often: the log announces no migration, and a migration can make the publication
   * fail the source's own writes.
   */
  readonly describeEveryMs = 1000;
  private readonly pool: pg.Pool;
  private readonly table: string;
  private readonly slot: string;
  private catalog!: SourceTable;

  /** `targetKey` is the Hudi table's key, which can have more columns than the primary key. */
  constructor(
    private readonly source: PostgresSource,
    id: string,
    private readonly targetKey: string[],
  ) {
    this.title = titleOf(source);
    // The error event can be ignored, since a lost connection also fails its query.
    this.pool = new pg.Pool({ ...configOf(source), max: source.snapshotLanes }).on('error', () => undefined);
    this.table = tableNameOf(source);
    this.slot = slotOf(id);
  }

  get hasDeferrableKey(): boolean {
    return this.catalog.hasDeferrableKey;
  }

  async checkSettings(): Promise<void> {
    const [found] = await this.query(
      "SELECT current_setting('wal_level') AS level, current_setting('server_version_num') AS version",
    );
    if (Number(found!.version) < MIN_VERSION) this.refuse('its version is older than 13');
    if (found!.level !== 'logical')
      this.refuse(`its wal_level is ${found!.level}. Set it to logical, and restart it`);
  }

  async describe(): Promise<TableDescription> {
    const { query, slot, table } = this;
    do this.catalog = await readSourceTable(query, table, slot);
    while (await unpublishUnsafeLeaves(query, this.catalog, slot));
    const { oid, key, inheritingTable } = this.catalog;
    if (oid === null) this.refuse(`the database ${this.source.database} has no table ${table}`);
    if (key.length === 0) this.refuse(`the table ${table} has no primary key`);
    if (inheritingTable)
      this.refuse(
        `${inheritingTable} inherits from ${table}, whose primary key does not hold for those rows. Ingest each such table by itself`,
      );
    const description = descriptionOf(this.catalog);
    if (!key.every((name) => description.columns.some((column) => column.name === name)))
      this.refuse(`the key of ${table} has a generated column`);
    const obstacle = await whyNotPublishable(query, this.catalog, this.recordKey, slot);
    return obstacle ? this.refuse(obstacle) : description;
  }

  async select({ columns }: TableDescription, clauses: string): Promise<InputRow[]> {
    const text = `SELECT ${columns.map(({ name }) => this.name(name)).join(', ')} FROM ${this.from} ${clauses}`;
    const parsers = columns.map((column) => parserOf(column, this.recordKey));
    const { rows } = await retryingLocks(() =>
      this.pool.query<(string | null)[]>({ text, rowMode: 'array' }),
    );
    return rows.map((values) =>
      Object.fromEntries(
        values.map((value, i) => [columns[i]!.name, value === null ? null : parsers[i]!(value)]),
      ),
    );
  }

  async estimateRows(): Promise<number> {
    const [found] = await this.query(`EXPLAIN (FORMAT JSON) SELECT FROM ${this.from}`);
    return (JSON.parse(found!['QUERY PLAN']!) as [{ Plan: { 'Plan Rows': number } }])[0].Plan['Plan Rows'];
  }

  name(column: string): string {
    return pg.escapeIdentifier(column);
  }

  literal(value: unknown, { type }: TypedColumn): string {
    const text = pg.escapeLiteral(String(value));
    return type.kind === 'bytes' ? `decode(${text}, 'base64')` : text;
  }

  async beginLog(): Promise<{ table: TableDescription; position: string }> {
    const { query, slot } = this;
    for (;;) {
      const { partitions } = (await this.describe()).identity;
      const state = await this.awaitIdleSlot();
      // A slot cannot decode what is older than its publication.
      const isUsable = state?.isValid && this.catalog.publication !== null;
      if (state && !isUsable) await query('SELECT pg_drop_replication_slot($1)', slot);
      const added = await publish(query, this.catalog, this.recordKey, slot);
      await (isUsable ? this.awaitEarlierWriters(added) : this.createSlot());
      const table = await this.describe();
      const { leaves, published } = this.catalog;
      if (table.identity.partitions === partitions && published.length === leaves.length)
        return { table, position: await this.flushedEnd() };
    }
  }

  /** A transaction keeps its locks until queries see it, which can be long if it waits for a standby. */
  async awaitVisible(): Promise<void> {
    await this.waitForCurrentWriters(this.catalog.leaves, Infinity);
  }

  async awaitVisibleEvents(events: RowEvent[]): Promise<void> {
    const ids = `{${[...new Set(events.map(({ transaction }) => transaction))].join()}}`;
    const running =
      "SELECT FROM pg_locks WHERE granted AND locktype = 'transactionid' AND transactionid::text = ANY ($1::text[])";
    await this.until(
      async () => (await this.query(running, ids)).length === 0,
      `a transaction that changed ${this.table} is in the log, but still waits for a standby`,
    );
  }

  /** If the slot's own position is later than `position`, the server would silently start from there. */
  async gapAt(position: string): Promise<string | null> {
    const state = await this.slotState();
    if (!state?.isValid) return 'Its replication slot was dropped, or has lost its log.';
    if (lsnOf(state.confirmed) > lsnOf(position))
      return "Its replication slot is past the table's position, as after a restore.";
    return null;
  }

  async openLog(position: string): Promise<ChangeLog> {
    await this.awaitIdleSlot();
    return PostgresLog.open(this.source, this.slot, position, this.recordKey);
  }

  async endOfLog(position: string): Promise<{ end: string; bytes: number }> {
    const end = await this.flushed();
    return { end, bytes: Math.max(0, Number(lsnOf(end) - lsnOf(position))) };
  }

  ordinalOf(position: string): bigint {
    return lsnOf(position);
  }

  close(): Promise<void> {
    return this.pool.end();
  }

  /**
   * The FROM target. `ONLY` keeps out the rows of a newly inheriting table, until the next `describe` refuses
   * it.
   */
  private get from(): string {
    return this.catalog.isPartitioned ? this.table : `ONLY ${this.table}`;
  }

  private get recordKey(): string[] {
    const { key, columns } = this.catalog;
    return [...new Set([...key, ...sourceNamesOf(columns, this.targetKey)])];
  }

  /**
   * Waits for the transactions that are now writing to these tables, and returns whether they ended in time.
   */
  private async waitForCurrentWriters(leaves: Leaf[], timeoutMs: number): Promise<boolean> {
    const writers = async (): Promise<(string | null | undefined)[]> => {
      const locks = await this.query(
        `SELECT virtualtransaction AS holder FROM pg_locks WHERE granted AND mode = 'RowExclusiveLock' AND relation = ANY ($1::oid[])
           AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`,
        `{${leaves.map(({ oid }) => oid).join()}}`,
      );
      return locks.map(({ holder }) => holder);
    };
    const first = await writers();
    const haveEnded = async (): Promise<boolean> =>
      first.length === 0 || !(await writers()).some((writer) => first.includes(writer));
    return pollUntil(haveEnded, { backoff: { firstMs: POLL_MS / 10, maxMs: 10 * POLL_MS }, timeoutMs });
  }

  /**
   * A transaction that wrote to a table before it was published can keep the table's later changes out of the
   * log.
   */
  private async awaitEarlierWriters(added: Leaf[]): Promise<void> {
    if (await this.waitForCurrentWriters(added, WAIT_TIMEOUT_MS)) return;
    await withdraw(this.query, added, this.slot);
    this.refuse(`a transaction that changes ${this.table} has not ended`);
  }

  /** Creating a slot waits for every running transaction of the server, but blocks none. */
  private async createSlot(): Promise<void> {
    await this.query(
      `SET LOCAL lock_timeout = ${WAIT_TIMEOUT_MS}; SELECT pg_create_logical_replication_slot('${this.slot}', 'pgoutput')`,
    );
  }

  /**
   * Returns a flushed log position that follows every commit that queries see, including asynchronous
   * commits. Taking a transaction id makes the server flush its log.
   */
  private async flushedEnd(): Promise<string> {
    const end = (await this.query('SELECT pg_current_wal_insert_lsn() AS lsn'))[0]!.lsn!;
    const isFlushed = async (): Promise<boolean> => lsnOf(await this.flushed()) >= lsnOf(end);
    if (!(await isFlushed())) await this.query('SELECT txid_current()');
    await this.until(isFlushed, 'it does not flush its log');
    return end;
  }

  private async flushed(): Promise<string> {
    return (await this.query('SELECT pg_current_wal_flush_lsn() AS lsn'))[0]!.lsn!;
  }

  /** Waits until the slot has no reader. The server takes a moment to notice that a reader has gone. */
  private async awaitIdleSlot(): ReturnType<Postgres['slotState']> {
    await this.until(
      async () => !(await this.slotState())?.isActive,
      `another process reads the replication slot ${this.slot}`,
    );
    return this.slotState();
  }

  private async slotState(): Promise<{ confirmed: string; isValid: boolean; isActive: boolean } | undefined> {
    const [slot] = await this.query(
      `SELECT confirmed_flush_lsn AS lsn, active, confirmed_flush_lsn IS NOT NULL AND wal_status <> 'lost'
         AND to_json(s) ->> 'invalidation_reason' IS NULL AS valid FROM pg_replication_slots s WHERE slot_name = $1`,
      this.slot,
    );
    return slot && { confirmed: slot.lsn!, isValid: slot.valid === 't', isActive: slot.active === 't' };
  }

  private async until(holds: () => Promise<boolean>, otherwise: string): Promise<void> {
    if (!(await pollUntil(holds, { backoff: every(POLL_MS), timeoutMs: WAIT_TIMEOUT_MS })))
      this.refuse(otherwise);
  }

  private readonly query: Query = async (sql, ...values) =>
    (await retryingLocks(() => this.pool.query<Record<string, string | null>>(sql, values))).rows;

  private refuse(cause: string): never {
    throw new SourceError(`${this.title}: ${cause}.`);
  }
}
