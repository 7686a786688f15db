import type { TableSchema } from '@laketender/table-format/avro/table-schema';
import {
  RecordError,
  type InputRow,
  type LogPosition,
  type RowChange,
} from '@laketender/table-format/record/change';
import { positionOfColumn } from '@laketender/table-format/record/column-types';
import { decodeRow } from './decode-row.ts';
import type { Destination } from './destination.ts';
import type { LoggedChange, PositionFiles } from './position-files.ts';
import type { Address, RowEncoder } from './row-encoder.ts';
import type { Spool } from './spool.ts';
import type { StoredRows } from './stored-rows.ts';

/**
 * An amendment replaces a late change: it is the key's newest row, filled in with the late change's values
 * for the columns that newer updates left out.
 */
export type CompletedChange = RowChange & { isAmendment?: boolean };
type Upsert = Extract<RowChange, { op: 'upsert' }>;
type Place = Pick<Address, 'partition' | 'key'>;

interface Spooled extends LoggedChange {
  offset: number;
  schema: TableSchema;
  isAmendment: boolean;
}

/**
 * The position assumed for a replay that has none. Such a replay supplies no values once the log has changed
 * its key.
 */
const BEFORE_THE_LOG: LogPosition = { offset: '', time: 0 };

/**
 * Fills in the values that an update leaves unchanged, from the row's last version in the batch or in the
 * table. If the change that set such a value arrives only later, or is replayed, the row gets the value then.
 */
export class PreviousRows {
  /** For each key, the newest change with each set of columns left out. The last one has the key's row. */
  private readonly inBatch = new Map<string, Spooled[]>();
  private readonly inTable = new Map<string, InputRow>();
  private readonly storedChanges = new Map<string, LoggedChange[]>();
  private files: PositionFiles | null | undefined;
  private firstOffset: string | undefined;
  private leavesOut = false;

  constructor(
    private readonly destination: Destination,
    private readonly spool: Spool,
    private readonly stored: StoredRows,
  ) {}

  /** Records a change as its row's last version, unless it is late and so will be dropped. */
  note(
    address: Address,
    change: CompletedChange,
    { offset, schema, isReplay }: Pick<Spooled, 'offset' | 'schema'> & { isReplay: boolean },
  ): void {
    const name = this.nameOf(address);
    const position = change.event?.position ?? (isReplay ? BEFORE_THE_LOG : undefined);
    const isAmendment = change.isAmendment === true;
    this.noteOffset(position);
    if (!isAmendment && isBehind(position, newestOf(this.changesOf(name)))) return;
    const leftOut = leftOutBy(change, address);
    const others = (this.inBatch.get(name) ?? []).filter(
      (each) => isBehind(position, each) || String(each.leftOut) !== String(leftOut),
    );
    this.inBatch.set(name, [
      ...others,
      { position, isDelete: address.isDelete, leftOut, offset, schema, isAmendment },
    ]);
  }

  /**
   * Reads the stored rows that these changes need. Reads no rows for a stream that has never left a value
   * out.
   */
  async load(changes: RowChange[], encoder: RowEncoder): Promise<void> {
    this.inTable.clear();
    this.storedChanges.clear();
    const upserts = changes.filter((change) => change.op === 'upsert');
    for (const { event } of upserts) this.noteOffset(event?.position);
    if (this.files === undefined && this.firstOffset !== undefined)
      this.files = await this.stored.positions();
    this.leavesOut ||= this.files?.leavesOut === true || upserts.some(({ unchanged }) => unchanged?.length);
    if (!this.leavesOut) return;

    const addressed = upserts.flatMap((change) => {
      const address = addressOrNull(change, encoder);
      return address ? { change, address } : [];
    });
    await this.loadChanges(addressed.map(({ address }) => address));
    const addresses: Address[] = [];
    const columns = new Set<string>();
    for (const { change, address } of addressed) {
      const name = this.nameOf(address);
      if (this.spooledRowOf(name)) continue;
      const isAmending = this.amendedBy(change, name).length > 0;
      const wanted = isAmending ? encoder.schema.fields.map((field) => field.name) : (change.unchanged ?? []);
      if (wanted.length > 0) addresses.push(address);
      for (const column of wanted) columns.add(column);
    }
    if (addresses.length === 0) return;
    for await (const found of this.stored.rowsAt(addresses, [...columns]))
      this.inTable.set(this.nameOf(found), found.row);
  }

  completed(change: RowChange, encoder: RowEncoder): CompletedChange {
    if (change.op === 'delete' || !change.event || !this.leavesOut) return change;
    const name = this.nameOf(previousAddressOf(change, encoder));
    const amended = this.amendedBy(change, name);
    if (amended.length === 0 && !change.unchanged?.length) return change;
    const newest = newestOf(this.changesOf(name));
    if (newest?.isDelete && isBehind(change.event.position, newest)) return change;

    const previous = this.rowOf(name);
    const columns = Object.keys(previous ?? {}).map((each) => ({ name: each }));
    const storedName = (column: string): string => columns[positionOfColumn(columns, column)]?.name ?? column;
    if (previous && amended.length > 0) {
      const values = Object.fromEntries(amended.map((column) => [storedName(column), change.row[column]]));
      return { ...change, row: { ...previous, ...values }, before: undefined, isAmendment: true };
    }
    const row = { ...change.row };
    for (const column of change.unchanged ?? []) {
      // A value that the source leaves out is large, so a null here is not that value.
      row[column] = previous?.[storedName(column)] ?? null;
      if (row[column] === null)
        throw new RecordError(
          `It leaves out the large value of ${column}, and the table has none for its key. Give the source table REPLICA IDENTITY FULL.`,
        );
    }
    return { ...change, row };
  }

  /** The columns that a late change has values for, and that every newer change of its key left out. */
  private amendedBy({ event, row, unchanged = [] }: Upsert, name: string): string[] {
    const newer = this.changesOf(name).filter((each) => isBehind(event?.position, each));
    return (newer[0]?.leftOut ?? []).filter(
      (column) =>
        Object.hasOwn(row, column) &&
        !unchanged.includes(column) &&
        newer.every(({ leftOut }) => leftOut.includes(column)),
    );
  }

  private async loadChanges(places: Place[]): Promise<void> {
    if (!this.files) return;
    const keys = places.map((place): [string, string] => [this.scopeOf(place), place.key]);
    for (const change of await this.files.changesAfter(this.firstOffset!, keys)) {
      const name = this.nameOf({ partition: change.scope, key: change.key });
      this.storedChanges.set(name, [...(this.storedChanges.get(name) ?? []), change]);
    }
  }

  private changesOf(name: string): LoggedChange[] {
    return [...(this.storedChanges.get(name) ?? []), ...(this.inBatch.get(name) ?? [])];
  }

  private rowOf(name: string): InputRow | undefined {
    const spooled = this.spooledRowOf(name);
    if (!spooled) return this.inTable.get(name);
    return spooled.isDelete ? undefined : decodeRow(spooled.schema.fields, this.spool.rowAt(spooled.offset));
  }

  /**
   * Returns the key's last change in the batch, unless it is late. A change that was added before the stream
   * first left a value out has not been checked for lateness yet.
   */
  private spooledRowOf(name: string): Spooled | undefined {
    const last = this.inBatch.get(name)?.at(-1);
    const isLate =
      !last?.isAmendment && isBehind(last?.position, newestOf(this.storedChanges.get(name) ?? []));
    return isLate ? undefined : last;
  }

  private noteOffset(position: LogPosition | undefined): void {
    if (position && position.offset <= (this.firstOffset ?? position.offset))
      this.firstOffset = position.offset;
  }

  private scopeOf({ partition }: Place): string {
    return this.destination.index.isGlobal ? '' : partition;
  }

  private nameOf(place: Place): string {
    return `${this.scopeOf(place)}\0${place.key}`;
  }
}

/** The columns whose values a change leaves out of the record at this address. */
export function leftOutBy(change: RowChange, { isDelete }: Address): string[] {
  return (change.op === 'upsert' && !isDelete && change.unchanged) || NO_COLUMNS;
}

const NO_COLUMNS: string[] = [];

/**
 * Whether `position` is older than `other`. As in `ChangeOrder`, both the offset and the time must say so.
 */
function isBehind(position: LogPosition | undefined, other: LoggedChange | undefined): boolean {
  if (!position || !other?.position) return false;
  return position.offset < other.position.offset && position.time <= other.position.time;
}

function newestOf(changes: LoggedChange[]): LoggedChange | undefined {
  let newest: LoggedChange | undefined;
  for (const change of changes) {
    const at = change.position;
    const best = newest?.position;
    if (at && (!best || (at.time === best.time ? at.offset >= best.offset : at.time > best.time)))
      newest = change;
  }
  return newest;
}

function previousAddressOf(change: RowChange, encoder: RowEncoder): Address {
  const address = encoder.addressOf(change);
  return encoder.impliedDeleteOf(change, address) ?? address;
}

/**
 * Returns null for a change without a valid address. `Batch.add` refuses that change later, with the cause.
 */
function addressOrNull(change: RowChange, encoder: RowEncoder): Address | null {
  try {
    return previousAddressOf(change, encoder);
  } catch (error) {
    if (error instanceof RecordError) return null;
    throw error;
  }
}
