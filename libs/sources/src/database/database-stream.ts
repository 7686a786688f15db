import { createHash } from 'node:crypto';
import type { DatabaseSource } from '@laketender/contracts';
import { jsonText, quoted, type InputRow, type TypedColumn } from '@laketender/table-format';
import { changeOf } from '../messages/debezium.ts';
import { blaming } from '../source-error.ts';
import type { Entry, Stream } from '../stream.ts';
import type { ChangeLog, Database, KeyRange, TableDescription } from './database.ts';
import { TableCopy } from './table-copy.ts';

interface Position {
  log: string;
  /** What is left to copy before the log is read. */
  ranges: KeyRange[];
  /** Each column, with each type, whose stored values we have or are copying. */
  seen: string[];
}

/** A table that does not change must still let the server drop its log. */
const IDLE_LOG_BYTES = 16n * 1024n * 1024n;
const DESCRIBE_EVERY_MS = 10_000;

/** A copy of the table, and then its changes. */
export class DatabaseStream implements Stream {
  private log: ChangeLog | undefined;
  private copy: TableCopy;
  /** The position that the table has. */
  private saved: Position | null;
  /** The changes of the open transaction. */
  private changesRead = 0;
  private knownColumns: TypedColumn[] | undefined;
  private describedAt = performance.now();
  /** Columns that the catalog shows, and the end of the log at that time. */
  private awaited: { columns: TypedColumn[]; end: bigint } | undefined;

  private constructor(
    private readonly database: Database,
    private readonly lanes: number,
    private table: TableDescription,
    private at: Position,
    isSaved: boolean,
  ) {
    this.copy = new TableCopy(database, table);
    this.saved = isSaved ? at : null;
  }

  static async open(
    database: Database,
    { snapshotLanes }: DatabaseSource,
    position: unknown,
  ): Promise<DatabaseStream> {
    try {
      return await blaming(database.title, async () => {
        await database.checkSettings();
        const table = await database.describe();
        const at = (position as Position | null) ?? {
          log: await database.beginLog(),
          ranges: await new TableCopy(database, table).plan(snapshotLanes),
          seen: table.columns.map(signatureOf),
        };
        return new DatabaseStream(database, snapshotLanes, table, at, position !== null);
      });
    } catch (error) {
      await database.close();
      throw error;
    }
  }

  get columns(): TypedColumn[] {
    return this.table.columns;
  }

  get position(): Position | undefined {
    return this.changesRead > 0 ? undefined : this.at;
  }

  get isCopying(): boolean {
    return this.at.ranges.length > 0;
  }

  get hasMoved(): boolean {
    const { saved, at, database } = this;
    if (!saved || saved.ranges.length !== at.ranges.length || saved.seen.length !== at.seen.length)
      return true;
    return database.ordinalOf(at.log) - database.ordinalOf(saved.log) >= IDLE_LOG_BYTES;
  }

  poll(): Promise<Entry[]> {
    return blaming(this.database.title, () => (this.isCopying ? this.copySome() : this.readLog()));
  }

  acknowledge(): void {
    this.saved = this.at;
    this.log?.acknowledge(this.at.log);
  }

  lag(): ReturnType<Stream['lag']> {
    return blaming(this.database.title, async () => ({
      records: null,
      bytes: (await this.database.endOfLog(this.at.log)).bytes,
    }));
  }

  async close(): Promise<void> {
    await this.log?.close();
    await this.database.close();
  }

  private async copySome(): Promise<Entry[]> {
    const { rows, left } = await this.copy.next(this.at.ranges);
    this.at = { ...this.at, ranges: left };
    const { copy } = this;
    return rows.map((after) =>
      entryOf(() => placeOfKey(copy.keyOf(after)), this.table.columns, { op: 'r', after }),
    );
  }

  private async readLog(): Promise<Entry[]> {
    this.log ??= await this.database.openLog(this.at.log);
    const entries: Entry[] = [];
    for (const event of await this.log.events.take()) {
      if (event.kind === 'boundary') {
        [this.at, this.changesRead] = [{ ...this.at, log: event.position }, 0];
        continue;
      }
      if (event.columns !== this.knownColumns && (await this.beginsCopy(event.columns))) return entries;
      this.changesRead++;
      entries.push(entryOf(() => event.place, event.columns, event.change));
    }
    if (this.changesRead === 0) await this.watchCatalog();
    return entries;
  }

  /** The log shows a new column only with the next change, which may be long in coming. */
  private async watchCatalog(): Promise<void> {
    const { database, awaited } = this;
    if (awaited && database.ordinalOf(this.at.log) >= awaited.end) {
      this.awaited = undefined;
      await this.beginsCopy(awaited.columns);
    } else if (!awaited && performance.now() - this.describedAt > DESCRIBE_EVERY_MS) {
      const { columns } = await database.describe();
      this.describedAt = performance.now();
      if (columns.every((column) => this.at.seen.includes(signatureOf(column)))) return;
      this.awaited = { columns, end: database.ordinalOf((await database.endOfLog(this.at.log)).end) };
    }
  }

  /**
   * A column with a default, a new name or a new type changes every row, and the log has none of that. The table is
   * then copied again, and the open transaction is read again after it.
   */
  private async beginsCopy(columns: TypedColumn[]): Promise<boolean> {
    const { seen } = this.at;
    this.knownColumns = columns;
    const unseen = columns.filter((column) => !seen.includes(signatureOf(column)));
    if (unseen.length === 0) return false;
    this.table = await this.database.describe();
    this.at = { ...this.at, seen: [...seen, ...unseen.map(signatureOf)] };
    const current = columns.map(signatureOf);
    const isOnlyAdded = seen.every((signature) => current.includes(signature));
    const beganAsNull = ({ name }: TypedColumn): boolean =>
      this.table.columns.some((column) => column.name === name && !column.hasDefault);
    if (isOnlyAdded && unseen.every(beganAsNull)) return false;
    await this.log?.close();
    [this.log, this.changesRead, this.copy] = [undefined, 0, new TableCopy(this.database, this.table)];
    this.at = { ...this.at, ranges: await this.copy.plan(this.lanes) };
    return true;
  }
}

function entryOf(place: () => string, columns: TypedColumn[], change: InputRow): Entry {
  return {
    get place() {
      return place();
    },
    decode: () => ({ ...changeOf(change, (row) => row), columns }),
    payload: () => Buffer.from(jsonText(change)),
  };
}

function signatureOf({ name, type }: TypedColumn): string {
  return `${name} ${type.kind === 'decimal' ? `decimal(${type.precision},${type.scale})` : type.kind}`;
}

function placeOfKey(key: unknown[]): string {
  const text = key.join(', ');
  return `the copied row ${quoted(text)}${text.length > 60 ? ` ${createHash('md5').update(text).digest('hex')}` : ''}`;
}
