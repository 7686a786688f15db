import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import { RecordError } from '@laketender/table-format/record/change';
import type { Destination } from './destination.ts';
import { longsMadeDoubles } from './rounding.ts';
import type { StoredRows } from './stored-rows.ts';

class UncheckedWidening extends RecordError {
  constructor(readonly path: string) {
    super(`The column ${path} holds whole numbers, which a double could round.`);
  }
}

/**
 * Lets a column of longs become one of doubles only if that rounds no value, in the table or in the batch.
 */
export class Widenings {
  /** For each column that was checked, whether the table holds a long that a double would round. */
  private readonly isLargeInTable = new Map<string, boolean>();

  constructor(
    private readonly destination: Destination,
    private readonly largeInBatch: ReadonlySet<string>,
    private readonly stored: StoredRows,
  ) {}

  check(before: TableSchema, after: TableSchema): void {
    // A derived table has all its rows rewritten when a column widens.
    if (before === after || this.destination.hasOwnKeys) return;
    this.checkOwn(before, after);
    for (const path of longsMadeDoubles(before.fields, after.fields)) {
      const isLarge = this.isLargeInTable.get(path);
      if (isLarge === undefined) throw new UncheckedWidening(path);
      if (isLarge) refuse(path);
    }
  }

  /** Like `check`, but only for the batch's own values. */
  checkOwn(before: TableSchema, after: TableSchema): void {
    for (const path of longsMadeDoubles(before.fields, after.fields))
      if (this.largeInBatch.has(path)) refuse(path);
  }

  /**
   * Runs `change`. Each time that `check` needs a column's stored values, scans that column and runs it
   * again.
   */
  async withStoredValues(change: () => void): Promise<void> {
    for (;;) {
      try {
        return change();
      } catch (error) {
        if (!(error instanceof UncheckedWidening)) throw error;
        this.isLargeInTable.set(error.path, await this.stored.hasLargeLong(error.path));
      }
    }
  }
}

function refuse(path: string): never {
  throw new RecordError(
    `The column ${path} would have to become a double, which would round the whole numbers beyond 2^53 that it holds.`,
  );
}
