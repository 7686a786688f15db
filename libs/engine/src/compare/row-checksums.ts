import { rm } from 'node:fs/promises';
import {
  isMetaField,
  isPrimitive,
  type DataType,
  type Field,
} from '@laketender/table-format/avro/table-schema';
import {
  RecordError,
  type InputRow,
  type RowChange,
  type TypedColumn,
} from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { typeAt } from '@laketender/table-format/record/key-generator';
import {
  bytesOf,
  daysOf,
  doubleOf,
  floatOf,
  textOf,
  timestampOf,
} from '@laketender/table-format/record/values';
import { reloadTable, type HudiTable } from '@laketender/table-format/table/hudi-table';
import { commitsOfStream, droppedPartitionsOf } from '@laketender/table-format/write/past-commits';
import type { DuckDbSession } from '../duckdb/session.ts';
import { columnName, sqlType, text } from '../duckdb/sql.ts';
import { relationOf } from '../read/relation-of.ts';
import { cellOf } from '../read/text-values.ts';
import type { Destination } from '../write/destination.ts';
import { RowEncoder } from '../write/row-encoder.ts';
import { ScratchRows } from '../write/scratch-rows.ts';

export interface ChecksumOptions {
  /** The stream that is being checked. Rows written by its commits count as its own. */
  stream: string;
  /** The columns to compare, as the source names them. */
  columns: TypedColumn[];
  /** Types that are declared for the table's columns. */
  declared: TypedColumn[];
  /** Columns that the source lacks. Their stored values are compared with null. */
  absent: string[];
  /** Whether a missing row counts as a difference even if its partition was dropped, as by an expiry. */
  restoresDropped: boolean;
}

export interface Differences {
  differing: { row: InputRow; changes: RowChange[] }[];
  unfit: { row: InputRow; column: string | undefined; reason: string }[];
}

const TASK = 'compare the table with its source';
const BUFFERED_KEYS = 50_000;
const DELETES_PER_BATCH = 10_000;
const TABLES = {
  stored_checksums: 'key VARCHAR, checksum UHUGEINT, written_at VARCHAR, place VARCHAR[]',
  skipped_keys: 'key VARCHAR',
  confirmed_keys: 'key VARCHAR',
  own_commits: 'written_at VARCHAR',
  unconfirmed_keys: 'position INTEGER, key VARCHAR, place VARCHAR[], is_own BOOLEAN',
};

/**
 * The key and a checksum of each row of a table's snapshot, to compare a source's rows with. They are kept in
 * DuckDB temp tables, which spill to disk.
 */
export class RowChecksums {
  private readonly form: RowEncoder;
  /** The columns to compare, under the source's names for them. */
  private readonly compared: TypedColumn[];
  private skipped: string[] = [];
  private knowsOwnCommits = false;
  private droppedPartitions: Set<string> | undefined;

  private constructor(
    private readonly db: DuckDbSession,
    private readonly table: HudiTable,
    private readonly destination: Destination,
    private readonly options: ChecksumOptions,
  ) {
    const { declared, columns, absent } = options;
    const isData = ({ name }: TypedColumn): boolean => !isMetaField(name);
    this.form = new RowEncoder(destination, destination.schema).with(declared).with(columns.filter(isData));
    const { fields } = this.form.schema;
    this.compared = [...columns.map(({ name }) => name), ...absent].flatMap((name) => {
      const type = fields[positionOfColumn(fields, name)]?.type;
      return type && isPrimitive(type) ? [{ name, type }] : [];
    });
  }

  /** A DuckDB session can hold only one `RowChecksums` at a time, since the temp tables have fixed names. */
  static async read(
    db: DuckDbSession,
    table: HudiTable,
    destination: Destination,
    options: ChecksumOptions,
  ): Promise<RowChecksums> {
    const checksums = new RowChecksums(db, table, destination, options);
    for (const [name, columns] of Object.entries(TABLES))
      await db.run(TASK, `CREATE OR REPLACE TEMP TABLE ${name} (${columns})`);
    const { fields, parts } = await relationOf(table, { kind: 'snapshot' });
    for (const part of parts) {
      const rows = await part.rows(db);
      await db.run(
        part.task,
        `INSERT INTO stored_checksums SELECT ${checksums.storedValues(fields)} FROM (${rows})`,
      );
      await db.clear();
    }
    return checksums;
  }

  /** Leaves these rows' keys out of the comparison. */
  async skip(rows: InputRow[]): Promise<void> {
    for (const key of this.keysOf(rows)) this.skipped.push(key);
    if (this.skipped.length >= BUFFERED_KEYS) await this.flushSkipped();
  }

  /** Notes that the source has these rows' keys. */
  confirm(rows: InputRow[]): Promise<void> {
    return this.insert('confirmed_keys', this.keysOf(rows));
  }

  /**
   * Confirms the rows' keys, and returns the rows that the table lacks, stores differently, or cannot hold.
   */
  async compare(rows: InputRow[]): Promise<Differences> {
    await this.flushSkipped();
    const unfit: Differences['unfit'] = [];
    const fitting: InputRow[] = [];
    const staged: string[][] = [];
    for (const row of rows) {
      const texts = this.textsOf(row);
      if (!Array.isArray(texts)) unfit.push({ row, ...texts });
      else {
        fitting.push(row);
        staged.push(texts);
      }
    }
    await this.confirm(unfit.map(({ row }) => row));
    if (staged.length === 0) return { differing: [], unfit };

    const values = this.compared.map(({ type }, i) => valueOfText(columnName(i + 1), type));
    const isOrdered = this.destination.config.orderingFields.length > 0;
    if (isOrdered) await this.learnOwnCommits();
    const found = await this.withStaged(staged, async (scan) => {
      await this.db.run(TASK, `INSERT INTO confirmed_keys SELECT c0 FROM ${scan}`);
      return this.db.run(
        TASK,
        `WITH source AS (SELECT c0 AS key, ${this.checksumOf(values)} AS checksum, ${columnName(values.length + 1)} AS position FROM ${scan}),
           stored AS (FROM stored_checksums SEMI JOIN source USING (key))
         SELECT position::INTEGER, count(written_at) = 0, coalesce(bool_or(written_at IN (FROM own_commits)), false)
         FROM (FROM source ANTI JOIN skipped_keys USING (key)) source LEFT JOIN stored USING (key)
         WHERE source.checksum IS DISTINCT FROM stored.checksum GROUP BY ALL ORDER BY ALL`,
      );
    });
    const differing: Differences['differing'] = [];
    for (const [position, isMissing, isOwn] of found as [number, boolean, boolean][]) {
      const row = fitting[position]!;
      if (isMissing && (await this.wasDropped(row))) continue;
      // Delete first: the stored row could have the greater ordering value, and so win over an upsert.
      const mustGo = isOrdered && isOwn && !this.destination.fillsGaps;
      const upsert: RowChange = { op: 'upsert', row };
      differing.push({ row, changes: mustGo ? [{ op: 'delete', row }, upsert] : [upsert] });
    }
    return { differing, unfit };
  }

  /**
   * Yields deletes for the keys that were neither confirmed nor skipped. Rows that another writer wrote last
   * are kept and counted, unless `removeOtherRows` is set.
   */
  async *unconfirmed(removeOtherRows: boolean): AsyncGenerator<{ deletes: RowChange[]; kept: number }> {
    const run = (sql: string): Promise<unknown[][]> => this.db.run(TASK, sql);
    await this.flushSkipped();
    const rows =
      'FROM stored_checksums ANTI JOIN confirmed_keys USING (key) ANTI JOIN skipped_keys USING (key)';
    if ((await run(`${rows} LIMIT 1`)).length === 0) return;
    if (!removeOtherRows) await this.learnOwnCommits();
    await run(`INSERT INTO unconfirmed_keys
      SELECT row_number() OVER () - 1, key, place, ${removeOtherRows} OR coalesce(written_at IN (FROM own_commits), false) ${rows}`);
    for (let start = 0; ; start += DELETES_PER_BATCH) {
      const page = (await run(
        `SELECT key, to_json(place)::VARCHAR, is_own FROM unconfirmed_keys WHERE position >= ${start} AND position < ${start + DELETES_PER_BATCH}`,
      )) as [string, string, boolean][];
      if (page.length === 0) return;
      const deletes = page.flatMap(([key, place, isOwn]): RowChange[] =>
        isOwn ? [{ op: 'delete', key, row: this.rowAt(JSON.parse(place) as unknown[]) }] : [],
      );
      yield { deletes, kept: page.length - deletes.length };
    }
  }

  async close(): Promise<void> {
    for (const name of Object.keys(TABLES)) await this.db.run(TASK, `DROP TABLE IF EXISTS ${name}`);
  }

  /** The columns that a delete needs beside its key. */
  private get placeFields(): string[] {
    const { index, config } = this.destination;
    return index.isGlobal ? [] : config.partitionFields;
  }

  private rowAt(place: unknown[]): InputRow {
    return Object.fromEntries(this.placeFields.map((name, i) => [name, place[i]]));
  }

  /** SQL for a row of `stored_checksums`, from a relation with these fields. */
  private storedValues(fields: Field[]): string {
    const valueOf = (name: string): string => {
      const position = positionOfColumn(fields, name);
      return position < 0 ? 'NULL' : columnName(position);
    };
    const values = this.compared.map(({ name, type }) => `CAST(${valueOf(name)} AS ${sqlType(type)})`);
    const place = this.placeFields.map((name) => cellOf(valueOf(name), typeAt(fields, name)!));
    return `${valueOf('_hoodie_record_key')}, ${this.checksumOf(values)}, ${valueOf('_hoodie_commit_time')}, [${place.join(', ')}]`;
  }

  /**
   * SQL for a row's checksum. Each value is prefixed with its length, so different rows never have the same
   * text.
   */
  private checksumOf(values: string[]): string {
    const cells = values.map((value, i) => {
      const { type } = this.compared[i]!;
      const cell = type.kind === 'timestamp' ? `epoch_us(${value})::VARCHAR` : `CAST(${value} AS VARCHAR)`;
      return `coalesce(strlen(${cell}) || ':' || ${cell}, ${text('-')})`;
    });
    return `md5_number(concat(${cells.join(', ')}))`;
  }

  /**
   * Returns the row's key and then each value: empty for null, and otherwise `v` and the value's text. If the
   * table cannot hold the row, returns the reason instead.
   */
  private textsOf(row: InputRow): string[] | { column: string | undefined; reason: string } {
    let column: string | undefined;
    try {
      const values = this.compared.map(({ name, type }) => {
        column = name;
        return (row[name] ?? null) === null ? '' : `v${stagedTextOf(row[name], type)}`;
      });
      column = undefined;
      return [this.form.addressOf({ op: 'upsert', row }).key, ...values];
    } catch (error) {
      if (!(error instanceof RecordError)) throw error;
      return { column, reason: error.message };
    }
  }

  /** Rows without a usable key are left out, since they cannot be in the table. */
  private keysOf(rows: InputRow[]): string[] {
    return rows.flatMap((row) => {
      try {
        return [this.form.addressOf({ op: 'delete', row }).key];
      } catch (error) {
        if (error instanceof RecordError) return [];
        throw error;
      }
    });
  }

  private async wasDropped(row: InputRow): Promise<boolean> {
    if (this.options.restoresDropped || this.destination.config.partitionFields.length === 0) return false;
    this.droppedPartitions ??= await droppedPartitionsOf(await reloadTable(this.table));
    return this.droppedPartitions.has(this.form.addressOf({ op: 'upsert', row }).partition);
  }

  private async learnOwnCommits(): Promise<void> {
    if (this.knowsOwnCommits) return;
    await this.insert(
      'own_commits',
      await commitsOfStream(await reloadTable(this.table), this.options.stream),
    );
    this.knowsOwnCommits = true;
  }

  private async flushSkipped(): Promise<void> {
    await this.insert('skipped_keys', this.skipped);
    this.skipped = [];
  }

  private async insert(table: keyof typeof TABLES, values: string[]): Promise<void> {
    if (values.length === 0) return;
    const rows = values.map((value) => [value]);
    await this.withStaged(rows, (scan) => this.db.run(TASK, `INSERT INTO ${table} SELECT c0 FROM ${scan}`));
  }

  private async withStaged<T>(rows: string[][], use: (scan: string) => Promise<T>): Promise<T> {
    const file = new ScratchRows(
      this.db.newFile(),
      rows[0]!.map(() => 'string'),
    );
    try {
      for (const row of rows) file.add(row);
      await file.finish();
      return await use(file.scan);
    } finally {
      await file.close();
      await rm(file.path, { force: true });
    }
  }
}

/** A text that `valueOfText` turns into just the value that a write would store. */
function stagedTextOf(value: unknown, type: DataType): string {
  if (type.kind === 'bytes' || type.kind === 'fixed') return bytesOf(value).toString('base64');
  if (type.kind === 'date') return String(daysOf(value));
  if (type.kind === 'timestamp')
    return String(BigInt(timestampOf(value, type)) * (type.unit === 'millis' ? 1000n : 1n));
  if (type.kind !== 'float' && type.kind !== 'double') return textOf(value, type);
  const number = type.kind === 'float' ? Math.fround(floatOf(value)) : doubleOf(value);
  return Object.is(number, -0) ? '-0.0' : String(number);
}

function valueOfText(staged: string, type: DataType): string {
  const given = `CASE WHEN ${staged} <> '' THEN ${staged}[2:] END`;
  if (type.kind === 'bytes' || type.kind === 'fixed') return `from_base64(${given})`;
  if (type.kind === 'date') return `(DATE '1970-01-01' + CAST(${given} AS INTEGER))`;
  if (type.kind === 'timestamp') return `make_timestamp(CAST(${given} AS BIGINT))`;
  return `TRY_CAST(${given} AS ${sqlType(type)})`;
}
