import type { InputRow, RowChange, TypedColumn } from '@laketender/table-format/record/change';
import type { Database, RowEvent } from './database.ts';
import { signatureOf } from './position.ts';
import type { TableCopy } from './table-copy.ts';

/**
 * Converts log events into changes of the table as it is described now. If an event lacks values, the row is
 * read from the source. That read can return a later version of the row, whose own event then follows.
 */
export class LoggedRows {
  private readonly matches = new WeakMap<TypedColumn[], ColumnMatch>();

  constructor(
    private readonly database: Database,
    private readonly copy: TableCopy,
  ) {}

  columnMatchOf({ columns }: RowEvent): ColumnMatch {
    let fit = this.matches.get(columns);
    if (fit) return fit;
    const { table } = this.copy;
    const logged = new Set(columns.map(signatureOf));
    const lacking = table.columns.filter((column) => !logged.has(signatureOf(column)));
    // If two columns have swapped names, only their order shows it.
    const isSame = columns.every(({ name }, i) => name === table.columns[i]?.name);
    if (lacking.length === 0) fit = isSame ? 'same' : 'all-columns';
    else fit = lacking.some(({ name }) => table.key.includes(name)) ? 'other-key' : 'fewer-columns';
    this.matches.set(columns, fit);
    return fit;
  }

  /** The rows whose keys must be looked up for this event. */
  lookupsOf(event: RowEvent): InputRow[] {
    const { before, after } = event;
    const wanted = after && (event.isPartial || this.columnMatchOf(event) === 'fewer-columns') ? [after] : [];
    // With a deferrable key, another row may have taken the old key while this row still had it.
    if (this.database.hasDeferrableKey && before && !(after && this.haveOneKey(before, after)))
      wanted.push(before);
    return wanted;
  }

  changesOf(event: RowEvent, found: (row: InputRow) => InputRow | undefined): RowChange[] {
    const { before, after } = event;
    const lookups = this.lookupsOf(event);
    const changes: RowChange[] = [];
    const row = after && (lookups.includes(after) ? found(after) : this.withoutOtherColumns(event, after));
    const rowAtOldKey = before && lookups.includes(before) ? found(before) : undefined;
    if (before && (!row || rowAtOldKey)) changes.push({ op: 'delete', row: before });
    if (rowAtOldKey) changes.push({ op: 'upsert', row: rowAtOldKey });
    if (row) changes.push({ op: 'upsert', row, before: rowAtOldKey ? undefined : before });
    else if (after) changes.push({ op: 'delete', row: after });
    return changes;
  }

  private haveOneKey(one: InputRow, other: InputRow): boolean {
    return this.copy.keyTextOf(one) === this.copy.keyTextOf(other);
  }

  private withoutOtherColumns(event: RowEvent, row: InputRow): InputRow {
    if (this.columnMatchOf(event) === 'same') return row;
    return Object.fromEntries(this.copy.table.columns.map(({ name }) => [name, row[name]]));
  }
}

/**
 * How an event's columns compare with the table's. `all-columns` means that the event has all of the table's
 * columns, but also others, or in another order.
 */
type ColumnMatch = 'same' | 'all-columns' | 'fewer-columns' | 'other-key';
