import { crc32 } from 'node:zlib';
import type { MySqlSource } from '@laketender/contracts';
import type { InputRow, TypedColumn } from '@laketender/table-format';
import ZongJi, { type AnyBinlogEvent, type BinlogEventByName, type TableMapEvent } from '@vlasky/zongji';
import type { ChangeLog } from '../database/database.ts';
import { LogQueue } from '../database/log-queue.ts';
import { rememberingLast } from '../messages/change-events.ts';
import { optionsOf } from './connection.ts';
import { typeOfMySql, valueOfMySql } from './types.ts';

/** Statements that are within a transaction, and do not end it. */
const INNER_STATEMENT = /^(BEGIN|SAVEPOINT|ROLLBACK TO|XA (START|END))\b/i;
const TRUNCATE = /^TRUNCATE\s+(?:TABLE\s+)?(?:[`"]?([^`".]+)[`"]?\s*\.\s*)?[`"]?([^`";]+?)[`"]?\s*(?:;|$)/i;

export function partsOf(position: string): { file: string; offset: number } {
  const at = position.lastIndexOf(':');
  return { file: position.slice(0, at), offset: Number(position.slice(at + 1)) };
}

export class MySqlLog implements ChangeLog {
  readonly events: LogQueue;
  private readonly reader: ZongJi;
  private file: string;
  private columns: TypedColumn[] = [];
  private hasChanges = false;
  private isInTransaction = false;
  private readonly columnsOf = rememberingLast((spelt: [name: string, type: string][]) =>
    spelt.map(([name, type]): TypedColumn => ({ name, type: typeOfMySql(type) ?? refuseType(name, type) })),
  );

  /** `spellingOf` gives a column's type by the catalog, since the log cannot tell a UUID from other bytes. */
  constructor(
    private readonly source: MySqlSource,
    id: string,
    position: string,
    private readonly spellingOf: (name: string) => string | undefined,
  ) {
    const { file, offset } = partsOf(position);
    this.file = file;
    this.reader = new ZongJi(optionsOf(source));
    this.events = new LogQueue({
      pause: () => this.reader.connection?.pause(),
      resume: () => this.reader.connection?.resume(),
    });
    this.reader.on('error', (error: Error) => this.events.fail(error));
    this.reader.on('ready', () =>
      this.reader.connection?.on('end', () =>
        this.events.fail(new Error('The server closed the connection.')),
      ),
    );
    this.reader.on('binlog', (event) => {
      try {
        this.take(event);
      } catch (error) {
        this.events.fail(error as Error);
      }
    });
    // A server drops an earlier reader that has the same id as a new one.
    const serverId = (crc32(id) | 0x4000_0000) & 0x7fff_ffff;
    this.reader.start({
      serverId,
      filename: file,
      position: offset,
      includeSchema: { [source.database]: [source.table] },
    });
  }

  acknowledge(): void {}

  close(): Promise<void> {
    this.reader.stop();
    return Promise.resolve();
  }

  private take(event: AnyBinlogEvent): void {
    if (is('tablemap', event)) this.learn(event);
    else if (is('writerows', event))
      this.change(
        event,
        event.rows.map((after) => ({ op: 'c', after: this.rowOf(after) })),
      );
    else if (is('deleterows', event))
      this.change(
        event,
        event.rows.map((before) => ({ op: 'd', before: this.rowOf(before) })),
      );
    else if (is('updaterows', event))
      this.change(
        event,
        event.rows.map(({ before, after }) => ({
          op: 'u',
          before: this.rowOf(before),
          after: this.rowOf(after),
        })),
      );
    else if (is('query', event)) this.statement(event);
    else if (is('xid', event)) this.reach(event.nextPosition);
    else if (is('mariadbgtid', event) || is('gtid', event) || is('anonymousgtid', event))
      this.isInTransaction = true;
    else if (is('xaprepare', event) && this.hasChanges)
      throw new Error(
        'an XA transaction has changed the table, and its log does not yet say whether that stays.',
      );
    else if (is('rotate', event)) {
      this.file = event.binlogName;
      this.reach(event.position);
    } else if (!this.isInTransaction && event.nextPosition > 0 && !is('format', event))
      this.reach(event.nextPosition);
  }

  private learn(event: TableMapEvent): void {
    if (event.schemaName !== this.source.database || event.tableName !== this.source.table) return;
    if (!event.hasSelfDescribingMetadata())
      throw new Error('a change was logged without binlog_row_metadata=FULL.');
    this.columns = this.columnsOf(
      event.tableMap[event.tableId]!.columnSchemas.map(({ COLUMN_NAME: name, COLUMN_TYPE: type }) => [
        name,
        this.spellingOf(name) === 'uuid' ? 'uuid' : type,
      ]),
    );
  }

  private rowOf(logged: InputRow): InputRow {
    if (this.columns.some(({ name }) => !(name in logged)))
      throw new Error('a change was logged without binlog_row_image=FULL.');
    return Object.fromEntries(this.columns.map(({ name, type }) => [name, valueOfMySql(logged[name], type)]));
  }

  private change({ nextPosition, size }: AnyBinlogEvent, changes: InputRow[]): void {
    this.hasChanges = true;
    for (const [position, change] of changes.entries()) {
      const place = `row ${position + 1} of the event before ${this.file}:${nextPosition}`;
      this.events.push({ kind: 'row', place, columns: this.columns, change }, size / changes.length);
    }
  }

  private statement({ query, schema, nextPosition }: BinlogEventByName<'query'>): void {
    const sql = query.replace(/\/\*.*?\*\//gs, ' ').trim();
    const [, database = schema, table] = TRUNCATE.exec(sql) ?? [];
    if (database === this.source.database && table === this.source.table)
      throw new Error(
        'the table was truncated, which an ingestion does not follow. Ingest it into a new table.',
      );
    if (INNER_STATEMENT.test(sql)) this.isInTransaction = true;
    else if (!this.hasChanges || /^(COMMIT|ROLLBACK)\b/i.test(sql)) this.reach(nextPosition);
  }

  private reach(offset: number): void {
    this.hasChanges = this.isInTransaction = false;
    this.events.push({ kind: 'boundary', position: `${this.file}:${offset}` });
  }
}

function is<Name extends ReturnType<AnyBinlogEvent['getEventName']>>(
  name: Name,
  event: AnyBinlogEvent,
): event is BinlogEventByName<Name> {
  return event.getEventName() === name;
}

function refuseType(name: string, type: string): never {
  throw new Error(`the column ${name} is of the type ${type}, which is not supported.`);
}
