import { isDeepStrictEqual } from 'node:util';
import type { MySqlSource } from '@laketender/contracts/ingestion-sources';
import type { InputRow, TypedColumn } from '@laketender/table-format/record/change';
import type { AnyBinlogEvent, BinlogEventByName, TableMapEvent } from '@vlasky/zongji';
import type { ChangeLog, LogEvent } from '../database/database.ts';
import { MAX_QUEUED_BYTES } from '../database/log-queue.ts';
import { BinlogConnection, type RawEvent } from './binlog-connection.ts';
import { isSameTable, type Cascade } from './cascades.ts';
import { optionsOf } from './connection.ts';
import { operationOf, rowsIn, tableIdOf, type RowImages, type RowOperation } from './row-events.ts';
import { effectOf, type TableName } from './statements.ts';
import { typeOfMySql, valueOfMySql } from './types.ts';
import {
  getEventClass,
  parserOf,
  type ColumnSchema,
  type LoggedTable,
  type ParserContext,
} from './zongji-internals.ts';

/** What the catalog last said of the table. */
export interface Catalog {
  columns: ColumnSchema[];
  /**
   * Whether the log names each row's columns. If not, every change of the columns makes the stream skip the
   * log.
   */
  hasFullMetadata: boolean;
  cascades: Cascade[];
}

interface MappedTable extends LoggedTable {
  /** Set only for the source table. A column that is hidden, or of an unsupported type, is undefined. */
  typed?: (TypedColumn | undefined)[];
  cascades: Cascade[];
}

/** Statements that are within a transaction, and do not end it. */
const INNER_STATEMENT = /^(BEGIN|SAVEPOINT|ROLLBACK TO|XA (START|END))\b/i;
const XA_STATEMENT = /^XA (START|END|COMMIT|ROLLBACK) (\S+)/i;
const [FORMAT_DESCRIPTION, LOAD_DATA, INCIDENT] = [15, 18, 26];
const CANNOT_READ_LOG = 1236;

export function partsOf(position: string): { file: string; offset: number } {
  const at = position.lastIndexOf(':');
  return { file: position.slice(0, at), offset: Number(position.slice(at + 1)) };
}

export class MySqlLog implements ChangeLog {
  private readonly connection: BinlogConnection;
  private readonly context: ParserContext & { tableMap: Record<number, MappedTable> };
  private unread: Iterator<RawEvent, void> = [].values();
  private events: LogEvent[] = [];
  private file: string;
  private position: string;
  private columns: TypedColumn[] = [];
  private transaction: { changes: number; isXa: boolean } | undefined;
  /** Prepared XA transactions that have not changed the table. */
  private readonly harmlessXids = new Set<string>();

  constructor(
    private readonly source: MySqlSource,
    id: string,
    position: string,
    private readonly catalog: () => Catalog,
  ) {
    const connection = (this.connection = new BinlogConnection(source, id, partsOf(position)));
    this.file = partsOf(position).file;
    this.position = position;
    this.context = {
      useChecksum: false,
      get isMariaDb() {
        return connection.isMariaDb;
      },
      tableMap: {},
      connection: { config: optionsOf(source) },
      _skipSchema: (database, table) =>
        ![source, ...catalog().cascades].some((each) => isSameTable(each, { database, table })),
      emit(_event, error) {
        throw error;
      },
    };
  }

  async take(waitMs: number): Promise<LogEvent[]> {
    const endAt = performance.now() + waitMs;
    try {
      if (!this.readUnread()) {
        // Changes of other tables do not end the wait.
        do this.unread = await this.connection.take(Math.max(0, endAt - performance.now()));
        while (!this.readUnread() && performance.now() < endAt);
      }
    } catch (error) {
      const { errno, message } = error as Error & { errno?: number };
      if (errno !== CANNOT_READ_LOG || /same server_(uu)?id/.test(message)) throw error;
      this.events.push({ kind: 'reset', reason: `Its binary log cannot be read from ${this.position}.` });
    }
    const { events } = this;
    this.events = [];
    return events;
  }

  acknowledge(): void {}

  close(): Promise<void> {
    this.connection.close();
    return Promise.resolve();
  }

  /**
   * Parses unread events, and returns whether `take` should stop waiting, as it should once there are events
   * other than boundaries. Parsing stops after a reset or an ALTER, which the stream must handle first.
   */
  private readUnread(): boolean {
    for (let bytes = 0; bytes < MAX_QUEUED_BYTES;) {
      const { done, value } = this.unread.next();
      if (done) return this.events.some(({ kind }) => kind !== 'boundary');
      const count = this.events.length;
      this.handle(value);
      bytes += value.body.length;
      if (this.events.slice(count).some(({ kind }) => kind === 'reset' || kind === 'altered')) break;
    }
    return true;
  }

  private handle(raw: RawEvent): void {
    const operation = operationOf(raw);
    if (operation) return this.change(raw, operation);
    if (raw.type === INCIDENT) this.reportDrift('The server says that its log lacks changes.');
    if (raw.type === LOAD_DATA) this.reportDrift('A LOAD DATA was logged as a statement.');
    const { type: eventType, nextPosition, body } = raw;
    const event = new (getEventClass(eventType))(
      parserOf(body),
      { eventType, nextPosition, size: body.length },
      this.context,
    );
    if (is('tablemap', event)) this.recordTable(event);
    else if (is('query', event)) this.statement(event);
    else if (is('xid', event)) this.advanceTo(nextPosition);
    else if (is('gtid', event) || is('anonymousgtid', event)) this.transaction = { changes: 0, isXa: false };
    else if (is('mariadbgtid', event)) this.transaction = { changes: 0, isXa: event.preparedXa };
    else if (is('xaprepare', event)) {
      if (event.onePhase && this.transaction?.changes)
        this.reportDrift('An XA transaction has changed the table.');
      this.advanceTo(nextPosition);
    } else if (is('rotate', event)) {
      this.file = event.binlogName;
      this.advanceTo(event.position);
    } else if (!this.transaction && nextPosition > 0 && eventType !== FORMAT_DESCRIPTION)
      this.advanceTo(nextPosition);
  }

  private recordTable(event: TableMapEvent): void {
    const name: TableName = { database: event.schemaName, table: event.tableName };
    if (this.context._skipSchema(name.database, name.table)) return;
    const isOurs = isSameTable(name, this.source);
    const columnSchemas = isOurs ? this.schemasOf(event) : withUnnamed([], event.columnCount);
    if (!columnSchemas) {
      delete this.context.tableMap[event.tableId];
      this.events.push({ kind: 'reset', reason: 'The log has rows whose columns it does not name.' });
      return;
    }
    const cascades = this.catalog().cascades.filter((each) => isSameTable(each, name));
    const typed = isOurs ? columnSchemas.map(typedColumnOf) : undefined;
    this.context.tableMap[event.tableId] = { columnSchemas, typed, cascades };
    event.updateColumnInfo();
    const columns = typed?.filter((column) => column !== undefined);
    if (columns && !isDeepStrictEqual(columns, this.columns)) this.columns = columns;
  }

  /**
   * Returns the column schemas for a table map event. The catalog supplies what the log lacks: the log cannot
   * tell a UUID from other bytes, and omits the precision of a time in MariaDB's old format.
   */
  private schemasOf(event: TableMapEvent): ColumnSchema[] | undefined {
    const { columns, hasFullMetadata } = this.catalog();
    if (!event.hasSelfDescribingMetadata())
      return hasFullMetadata || event.columnCount < columns.length
        ? undefined
        : withUnnamed(columns, event.columnCount);
    const isAmbiguous = (type: string): boolean =>
      type === 'uuid' || (/^(date)?time/.test(type) && event.hasAmbiguousTemporalColumns());
    return event.buildColumnSchemas().map((logged) => {
      const listed = columns.find(({ COLUMN_NAME }) => COLUMN_NAME === logged.COLUMN_NAME);
      return listed && isAmbiguous(listed.COLUMN_TYPE) ? listed : logged;
    });
  }

  private change(raw: RawEvent, operation: RowOperation): void {
    const table = this.context.tableMap[tableIdOf(raw)];
    if (!table) return;
    const transaction = (this.transaction ??= { changes: 0, isXa: false });
    const isWanted =
      table.typed ??
      (operation === 'update' && table.cascades.some(({ onUpdateOf }) => onUpdateOf.length > 0));
    const rows = isWanted ? rowsIn(raw, table, this.context) : [];
    const cascade = table.cascades.find((each) => isCarriedOver(each, operation, rows));
    if (!cascade && !table.typed) return;
    // Whether an XA transaction commits is not known until a later event.
    if (transaction.isXa) return void transaction.changes++;
    if (cascade)
      this.reportDrift(`A foreign key can have carried a change of ${cascade.table} over to the table.`);
    for (const images of table.typed ? rows : []) {
      if (
        [images.before, images.after].some((image) =>
          table.typed!.some((column, i) => column && image && image[i] === undefined),
        )
      )
        return this.reportDrift('A change was logged without binlog_row_image=FULL.');
      const rowOf = (image: unknown[] | undefined): InputRow | undefined =>
        image &&
        Object.fromEntries(
          table.typed!.flatMap((column, i) =>
            column ? [[column.name, valueOfMySql(image[i], column.type)]] : [],
          ),
        );
      this.events.push({
        kind: 'row',
        place: `change ${++transaction.changes} of the transaction after ${this.position}`,
        columns: this.columns,
        before: rowOf(images.before),
        after: rowOf(images.after),
      });
    }
  }

  private statement({ query, schema, nextPosition }: BinlogEventByName<'query'>): void {
    const [, step, xid = ''] = XA_STATEMENT.exec(query) ?? [];
    if (step === 'START') this.transaction = { changes: 0, isXa: true };
    else if (step === 'END' && !this.transaction?.changes) this.harmlessXids.add(xid);
    else if (step && step !== 'END' && !this.harmlessXids.delete(xid) && step === 'COMMIT')
      this.reportDrift('An XA transaction can have changed the table.');
    if (INNER_STATEMENT.test(query)) return void (this.transaction ??= { changes: 0, isXa: false });

    const effect = effectOf(query, schema, this.source, this.catalog().cascades);
    if (effect.kind === 'rows' || (effect.kind === 'columns' && !this.catalog().hasFullMetadata)) {
      const { verb, freed } = effect.kind === 'rows' ? effect : { verb: 'ALTER', freed: effect.dropped };
      return void this.events.push({
        kind: 'reset',
        reason: `A statement (${verb}) has changed the source table.`,
        freed,
      });
    }
    if (effect.kind === 'indirect')
      this.reportDrift('A write was logged as a statement, and a view or a trigger can lead it here.');
    if (effect.kind === 'columns') this.events.push({ kind: 'altered', dropped: effect.dropped });
    if (!this.transaction?.changes || /^(COMMIT|ROLLBACK)\b/i.test(query)) this.advanceTo(nextPosition);
  }

  private reportDrift(reason: string): void {
    this.events.push({ kind: 'drift', reason });
  }

  private advanceTo(offset: number): void {
    this.transaction = undefined;
    // MariaDB gives no position to a statement in the middle of a transaction.
    if (offset === 0) return;
    this.position = `${this.file}:${offset}`;
    if (this.events.at(-1)?.kind === 'boundary') this.events.pop();
    this.events.push({ kind: 'boundary', position: this.position });
  }
}

function isCarriedOver(
  { onDelete, onUpdateOf }: Cascade,
  operation: RowOperation,
  rows: RowImages[],
): boolean {
  if (operation !== 'update') return operation === 'delete' && onDelete;
  return rows.some(({ before, after }) =>
    onUpdateOf.some((i) => i < 0 || (after![i] !== undefined && !isDeepStrictEqual(before![i], after![i]))),
  );
}

/**
 * Pads `columns` to `count` with unnamed columns, since a server can log hidden columns after the table's.
 */
function withUnnamed(columns: ColumnSchema[], count: number): ColumnSchema[] {
  const unnamed = {
    COLUMN_NAME: '',
    COLUMN_TYPE: 'varbinary',
    CHARACTER_SET_NAME: null,
    ENUM_VALUES: [],
    SET_VALUES: [],
  };
  return Array.from({ length: count }, (_, i) => ({ ...(columns[i] ?? unnamed) }));
}

function typedColumnOf({ COLUMN_NAME: name, COLUMN_TYPE: spelt }: ColumnSchema): TypedColumn | undefined {
  const type = typeOfMySql(spelt);
  return name && type ? { name, type } : undefined;
}

function is<Name extends ReturnType<AnyBinlogEvent['getEventName']>>(
  name: Name,
  event: AnyBinlogEvent,
): event is BinlogEventByName<Name> {
  return event.getEventName() === name;
}
