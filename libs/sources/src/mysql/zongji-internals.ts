import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { AnyBinlogEvent, default as ZongJi } from '@vlasky/zongji';

// ZongJi's own event loop stops at compressed transactions and partial updates, and describes old rows by the
// current catalog. So Laketender runs its own loop over ZongJi's connection and its unexported parsers.
// ZongJi offers no supported way to get raw events or to parse one, so this file holds all use of its internals.

export interface Parser {
  append(bytes: Buffer): void;
  parseUnsignedNumber(bytes: number): number;
  parseLengthCodedNumber(): number;
  /** Without a length, reads all remaining bytes. */
  parseBuffer(length?: number): Buffer;
  reachedPacketEnd(): boolean;
}

/** As in `information_schema.COLUMNS`. */
export interface ColumnSchema {
  COLUMN_NAME: string;
  COLUMN_TYPE: string;
  CHARACTER_SET_NAME: string | null;
  ENUM_VALUES?: string[];
  SET_VALUES?: string[];
}

export interface LoggedColumn {
  name?: string;
  type: number;
  metadata?: Record<string, number> | undefined;
}

export interface LoggedTable {
  columnSchemas: ColumnSchema[];
  columns?: LoggedColumn[];
}

/** The parts of ZongJi's main object that its parsers use. */
export interface ParserContext {
  useChecksum: false;
  isMariaDb: boolean;
  tableMap: Record<number, LoggedTable>;
  connection: { config: object };
  _skipSchema(database: string, table: string): boolean;
  emit(event: 'error', error: Error): void;
}

/** A packet of mysql2. */
interface Packet {
  buffer: Buffer;
  offset: number;
  end: number;
  isEOF(): boolean;
  isError(): boolean;
  asError(): Error;
}

/**
 * A command of mysql2. `execute` is first called without a packet, and returns whether the command has ended.
 */
type DumpCommand = new () => { execute(packet: Packet | undefined, connection: unknown): boolean };

type EventHeader = { nextPosition: number; size: number; eventType: number };

interface Internals {
  Parser: new () => Parser;
  getEventClass: (
    type: number,
  ) => new (parser: Parser, header: EventHeader, context: ParserContext) => AnyBinlogEvent;
  readMysqlValue: (
    parser: Parser,
    column: LoggedColumn,
    schema?: ColumnSchema,
    table?: LoggedTable,
    context?: ParserContext,
  ) => unknown;
  uncompressBinlogEventPayload: (bytes: Buffer) => Buffer;
}

const main = pathToFileURL(createRequire(import.meta.url).resolve('@vlasky/zongji'));
const modules = await Promise.all(
  ['reader', 'code_map', 'common'].map(
    (name) => import(new URL(`lib/${name}.js`, main).href) as Promise<object>,
  ),
);
const internals = Object.assign({}, ...modules) as Internals;

export const { getEventClass, readMysqlValue, uncompressBinlogEventPayload } = internals;

export function parserOf(bytes: Buffer): Parser {
  const parser = new internals.Parser();
  parser.append(bytes);
  return parser;
}

/** Sends the packets of the reader's binary log to `receive`, and not to its own loop. Call it on `ready`. */
export function divertPackets(reader: ZongJi, receive: (packet: Packet) => void): void {
  const hooked = reader as unknown as { BinlogClass: DumpCommand };
  hooked.BinlogClass = class extends hooked.BinlogClass {
    override execute(packet: Packet | undefined, connection: unknown): boolean {
      if (!packet) return super.execute(packet, connection);
      receive(packet);
      return false;
    }
  };
}
