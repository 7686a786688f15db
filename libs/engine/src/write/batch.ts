import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { makeScratchFolder } from '@laketender/storage/local/scratch';
import { isMetaField, type TableSchema } from '@laketender/table-format/avro/table-schema';
import {
  RecordError,
  type InputRow,
  type RowChange,
  type TypedColumn,
} from '@laketender/table-format/record/change';
import { textOf } from '@laketender/table-format/record/values';
import { Arrivals } from './arrivals.ts';
import type { Destination } from './destination.ts';
import { leftOutBy, PreviousRows, type CompletedChange } from './previous-rows.ts';
import { RowEncoder, type Address } from './row-encoder.ts';
import { ScratchRows } from './scratch-rows.ts';
import { RowTooLargeError, Spool } from './spool.ts';
import type { StoredRows } from './stored-rows.ts';
import { Widenings } from './widenings.ts';

interface Encoded {
  change: CompletedChange;
  address: Address;
  /** The record's offset in the spool. */
  offset: number;
}

const Kind = { upsert: 0, delete: 1, deleteEverywhere: 2 } as const;

/** The changes of one commit, in order. They are kept on disk, so a batch can be of any size. */
export class Batch {
  records = 0;
  deletes = 0;
  hasDeletesInEveryPartition = false;
  readonly spool: Spool;
  readonly arrivals: Arrivals;
  /** Each schema, with the position of the first record that has it. */
  readonly schemas: { from: number; schema: TableSchema }[] = [];
  private encoder: RowEncoder;
  private readonly addresses: ScratchRows;
  private readonly previous: PreviousRows;
  private readonly widenings: Widenings;
  private isSealed = false;

  private constructor(
    destination: Destination,
    stored: StoredRows,
    private readonly folder: string,
  ) {
    this.encoder = new RowEncoder(destination, destination.schema);
    this.spool = new Spool(join(folder, 'records'));
    this.arrivals = new Arrivals(join(folder, 'arrivals.parquet'));
    this.addresses = new ScratchRows(join(folder, 'addresses.parquet'), [
      'string',
      'string',
      'int',
      'string',
      'int',
    ]);
    this.previous = new PreviousRows(destination, this.spool, stored);
    this.widenings = new Widenings(destination, this.encoder.large, stored);
  }

  static async open(destination: Destination, stored: StoredRows): Promise<Batch> {
    return new Batch(destination, stored, await makeScratchFolder());
  }

  get schema(): TableSchema {
    return this.encoder.schema;
  }

  get orderingFields(): string[] {
    return this.encoder.ordering.map(({ name }) => name);
  }

  /**
   * Adds or widens columns whose types the source knows. Other columns' types are inferred from their values.
   */
  declare(columns: TypedColumn[]): void {
    const encoder = this.encoder.with(columns.filter(({ name }) => !isMetaField(name)));
    this.widenings.check(this.schema, encoder.schema);
    this.encoder = encoder;
  }

  /** Like `declare`, but it reads the table to see whether a column of longs can become one of doubles. */
  adopt(columns: TypedColumn[]): Promise<void> {
    return this.widenings.withStoredValues(() => this.declare(columns));
  }

  /**
   * Adds all of these changes, or throws a `RecordError` and adds none. `letter` is the place of the dead
   * letter that the changes replay, if any.
   */
  add(given: RowChange[], letter?: string): void {
    let { encoder } = this;
    const changes = given.map((change) => this.previous.completed(change, encoder));
    let records: Encoded[];
    try {
      records = this.encode(encoder, changes);
    } catch (error) {
      if (!(error instanceof RecordError)) throw error;
      encoder = encoder.holding(changes.flatMap(({ op, row }) => (op === 'upsert' ? [row] : [])));
      if (encoder === this.encoder) throw error;
      records = this.encode(encoder, changes);
    }
    this.encoder = encoder;
    if (this.schemas.at(-1)?.schema !== encoder.schema)
      this.schemas.push({ from: this.records, schema: encoder.schema });
    for (const { change, address, offset } of records) {
      const { partition, key, isDelete, isInEveryPartition, ordering, bucket } = address;
      const kind = isInEveryPartition ? Kind.deleteEverywhere : isDelete ? Kind.delete : Kind.upsert;
      this.addresses.add([partition, key, kind, ordering ?? '', bucket]);
      this.arrivals.noteRecord(this.records, {
        position: change.event?.position,
        letter,
        leftOut: leftOutBy(change, address),
        isAmendment: change.isAmendment === true,
      });
      if (change.event)
        this.previous.note(address, change, {
          offset,
          schema: encoder.schema,
          isReplay: letter !== undefined,
        });
      this.hasDeletesInEveryPartition ||= isInEveryPartition;
      this.records++;
      if (isDelete) this.deletes++;
    }
  }

  /** Like `add`, but it reads the table to see whether a column of longs can become one of doubles. */
  put(changes: RowChange[], letter?: string): Promise<void> {
    return this.widenings.withStoredValues(() => this.add(changes, letter));
  }

  /** Reads the stored values that these changes leave unchanged, and caches them until the next call. */
  recall(changes: RowChange[]): Promise<void> {
    return this.previous.load(changes, this.encoder);
  }

  /** Throws if another writer has since made a column a double that would round this batch's longs. */
  checkFits(schema: TableSchema): void {
    this.widenings.checkOwn(this.schema, schema);
  }

  /** Writes buffered records to disk. Call it every few thousand records. */
  async spill(): Promise<void> {
    await this.spool.spill();
    await this.addresses.flushIfFull();
    await this.arrivals.rows.flushIfFull();
  }

  /**
   * Finishes the batch, and returns a query for each record's `pos`, `part`, `key`, `is_delete`,
   * `is_everywhere`, `ord` and `bucket`.
   */
  async seal(): Promise<string> {
    if (!this.isSealed)
      await Promise.all([this.spool.spill(), this.addresses.finish(), this.arrivals.finish()]);
    this.isSealed = true;
    return `SELECT c5::INTEGER AS pos, c0 AS part, c1 AS key, c2 <> ${Kind.upsert} AS is_delete,
      c2 = ${Kind.deleteEverywhere} AS is_everywhere, c3 AS ord, c4 AS bucket FROM ${this.addresses.scan}`;
  }

  async close(): Promise<void> {
    await Promise.all([this.addresses.close(), this.arrivals.rows.close()]);
    await rm(this.folder, { recursive: true, force: true });
  }

  private encode(encoder: RowEncoder, changes: CompletedChange[]): Encoded[] {
    const records: Encoded[] = [];
    this.spool.allOrNothing(() => {
      for (const change of changes) {
        const own = encoder.addressOf(change);
        const vacated = encoder.impliedDeleteOf(change, own);
        for (const address of vacated ? [vacated, own] : [own]) {
          records.push({ change, address, offset: this.spool.bytes });
          this.encodeRecord(encoder, address, change.row);
        }
      }
      this.widenings.check(this.schema, encoder.schema);
    });
    return records;
  }

  private encodeRecord(encoder: RowEncoder, address: Address, row: InputRow): void {
    try {
      this.spool.add(address, (out) => encoder.encode(row, out));
    } catch (error) {
      if (!(error instanceof RowTooLargeError)) throw error;
      const sizeOf = (name: string): number => textOf(row[name], { kind: 'string' }).length;
      const largest = Object.keys(row).reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a));
      throw new RowTooLargeError(error.bytes, largest);
    }
  }
}
