import * as format from '@laketender/table-format';
import type { InputRow, RowChange, TableSchema } from '@laketender/table-format';
import { decodeRow } from './decode-row.ts';
import type { Destination } from './destination.ts';
import type { Address, RowForm } from './row-form.ts';
import type { Spool } from './spool.ts';
import type { StoredRows } from './stored-rows.ts';

interface Spooled {
  offset: number;
  schema: TableSchema;
  position: format.LogPosition | undefined;
  isDelete: boolean;
}

/** Gives an update the values that it leaves unchanged, from its row's last version in the batch or in the table. */
export class PreviousRows {
  private readonly inBatch = new Map<string, Spooled>();
  private readonly inTable = new Map<string, InputRow>();

  constructor(
    private readonly destination: Destination,
    private readonly spool: Spool,
    private readonly stored: StoredRows,
  ) {}

  /** A change that is late within the batch will be dropped, and so is not the row's last version. */
  note(address: Address, record: Omit<Spooled, 'isDelete'>): void {
    const name = this.nameOf(address);
    const last = this.inBatch.get(name)?.position;
    const { position } = record;
    if (last && position && position.offset < last.offset && position.time <= last.time) return;
    this.inBatch.set(name, { ...record, isDelete: address.isDelete });
  }

  async load(changes: RowChange[], form: RowForm): Promise<void> {
    const addresses: Address[] = [];
    const columns = new Set<string>();
    for (const change of changes) {
      if (change.op === 'delete' || !change.unchanged?.length) continue;
      const address = addressOrNull(change, form);
      if (!address || this.inBatch.has(this.nameOf(address))) continue;
      addresses.push(address);
      for (const name of change.unchanged) columns.add(name);
    }
    this.inTable.clear();
    if (addresses.length === 0) return;
    for await (const found of this.stored.rowsAt(addresses, [...columns]))
      this.inTable.set(this.nameOf(found), found.row);
  }

  completed(change: RowChange, form: RowForm): RowChange {
    if (change.op === 'delete' || !change.unchanged?.length) return change;
    const name = this.nameOf(previousAddressOf(change, form));
    const spooled = this.inBatch.get(name);
    const previous =
      spooled === undefined
        ? this.inTable.get(name)
        : spooled.isDelete
          ? undefined
          : decodeRow(spooled.schema.fields, this.spool.rowAt(spooled.offset));
    const columns = Object.keys(previous ?? {}).map((each) => ({ name: each }));
    const row = { ...change.row };
    for (const column of change.unchanged) {
      // A value that the source leaves out is large, so a null here is not that value.
      row[column] = previous?.[columns[format.positionOfColumn(columns, column)]?.name ?? column] ?? null;
      if (row[column] === null)
        throw new format.RecordError(
          `It leaves out the large value of ${column}, and the table has none for its key. Give the source table REPLICA IDENTITY FULL.`,
        );
    }
    return { ...change, row };
  }

  private nameOf({ partition, key }: Pick<Address, 'partition' | 'key'>): string {
    return this.destination.index.isGlobal ? key : `${partition}\0${key}`;
  }
}

function previousAddressOf(change: RowChange, form: RowForm): Address {
  const address = form.addressOf(change);
  return form.vacatedBy(change, address) ?? address;
}

/** A change without an address is refused, with the cause, when it is added. */
function addressOrNull(change: RowChange, form: RowForm): Address | null {
  try {
    return previousAddressOf(change, form);
  } catch (error) {
    if (error instanceof format.RecordError) return null;
    throw error;
  }
}
