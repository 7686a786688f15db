import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as format from '@laketender/table-format';
import type { RowChange, TableSchema, TypedColumn } from '@laketender/table-format';
import type { Destination } from './destination.ts';
import { RowForm, type Address } from './row-form.ts';
import { ScratchRows } from './scratch-rows.ts';
import { Spool } from './spool.ts';

/** The changes of one commit, in their order. They lie on disk, so a batch can be of any size. */
export class Batch {
  records = 0;
  deletes = 0;
  readonly spool: Spool;
  /** Each schema, with the position of the first record that has it. */
  readonly schemas: { from: number; schema: TableSchema }[] = [];
  private form: RowForm;
  private readonly addresses: ScratchRows;
  private isSealed = false;

  private constructor(
    destination: Destination,
    private readonly folder: string,
  ) {
    this.form = new RowForm(destination, destination.schema);
    this.spool = new Spool(join(folder, 'records'));
    this.addresses = new ScratchRows(join(folder, 'addresses.parquet'), [
      'string',
      'string',
      'int',
      'string',
      'int',
    ]);
  }

  static async open(destination: Destination): Promise<Batch> {
    return new Batch(destination, await format.makeScratchFolder());
  }

  get schema(): TableSchema {
    return this.form.schema;
  }

  /** Adds or widens columns whose types the source knows. Those of any others come from their values. */
  declare(columns: TypedColumn[]): void {
    this.form = this.form.with(columns.filter(({ name }) => !format.isMetaField(name)));
  }

  /** Takes all of these changes, or throws a `RecordError` and stays as it was. */
  add(changes: RowChange[]): void {
    let { form } = this;
    let addresses: Address[];
    try {
      addresses = this.encode(form, changes);
    } catch (error) {
      if (!(error instanceof format.RecordError)) throw error;
      form = form.holding(changes.flatMap(({ op, row }) => (op === 'upsert' ? [row] : [])));
      if (form === this.form) throw error;
      addresses = this.encode(form, changes);
    }
    this.form = form;
    if (this.schemas.at(-1)?.schema !== form.schema)
      this.schemas.push({ from: this.records, schema: form.schema });
    for (const { partition, key, isDelete, ordering, bucket } of addresses) {
      this.addresses.add([partition, key, Number(isDelete), ordering ?? '', bucket]);
      this.records++;
      if (isDelete) this.deletes++;
    }
  }

  /** To be called every few thousand records. */
  async spill(): Promise<void> {
    await this.spool.spill();
    await this.addresses.flushIfFull();
  }

  /** Ends the adding, and gives a query for each record's `pos`, `part`, `key`, `is_delete`, `ord` and `bucket`. */
  async seal(): Promise<string> {
    if (!this.isSealed) await Promise.all([this.spool.spill(), this.addresses.finish()]);
    this.isSealed = true;
    return `SELECT c5::INTEGER AS pos, c0 AS part, c1 AS key, c2 = 1 AS is_delete, c3 AS ord, c4 AS bucket FROM ${this.addresses.scan}`;
  }

  async close(): Promise<void> {
    await this.addresses.close();
    await rm(this.folder, { recursive: true, force: true });
  }

  private encode(form: RowForm, changes: RowChange[]): Address[] {
    const addresses: Address[] = [];
    this.spool.allOrNothing(() => {
      for (const change of changes) {
        const address = form.addressOf(change);
        const vacated = form.vacatedBy(change, address);
        for (const each of vacated ? [vacated, address] : [address]) {
          this.spool.add(each, (out) => form.encode(change.row, out));
          addresses.push(each);
        }
      }
    });
    return addresses;
  }
}
