import { Store } from '@laketender/store/store';
import { readRenames } from '@laketender/table-format/table/schema-history';
import { Injectable } from '@nestjs/common';
import { TableReader } from './table-reader.ts';

/**
 * Brings the store's record of a table's renamed columns up to date from storage. Whatever decides by a
 * masked column's name does this first, since a rename can be newer than any observation.
 */
@Injectable()
export class Renames {
  constructor(
    private readonly store: Store,
    private readonly reader: TableReader,
  ) {}

  async record(tableId: string): Promise<void> {
    await this.store.masks.recordRenames(tableId, await this.reader.withTable(tableId, readRenames));
  }

  /** Spares the reading for a table without masks. Its renames are recorded when it gets one. */
  async recordIfMasked(tableId: string): Promise<void> {
    if (Object.keys(await this.store.masks.masksOf(tableId)).length > 0) await this.record(tableId);
  }
}
