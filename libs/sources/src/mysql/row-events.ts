import { jsonTextOf, timeTextOf } from './binary-json.ts';
import type { RawEvent } from './binlog-connection.ts';
import {
  parserOf,
  readMysqlValue,
  uncompressBinlogEventPayload,
  type LoggedColumn,
  type LoggedTable,
  type Parser,
  type ParserContext,
} from './zongji-internals.ts';

export type RowOperation = 'insert' | 'update' | 'delete';

/** A row's values before and after a change, by column position. Values that the log omits are undefined. */
export interface RowImages {
  before?: unknown[];
  after?: unknown[];
}

const OPERATIONS: RowOperation[] = ['insert', 'update', 'delete'];
/**
 * The layouts of row events. `first` is the event type of an insert, and the next two are update and delete.
 */
const LAYOUTS = [
  { first: 23, hasExtra: false, isCompressed: false },
  { first: 30, hasExtra: true, isCompressed: false },
  { first: 166, hasExtra: false, isCompressed: true },
  { first: 169, hasExtra: true, isCompressed: true },
];
const [UPDATE, PARTIAL_UPDATE] = [31, 39];
const [YEAR, TIME2, JSON_TYPE] = [13, 19, 245];

export function operationOf({ type }: RawEvent): RowOperation | undefined {
  const layout = layoutOf(type);
  return layout && (type === PARTIAL_UPDATE ? 'update' : OPERATIONS[type - layout.first]);
}

export function tableIdOf({ body }: RawEvent): number {
  return body.readUIntLE(0, 6);
}

export function rowsIn(event: RawEvent, table: LoggedTable, context: ParserContext): RowImages[] {
  const { hasExtra, isCompressed } = layoutOf(event.type)!;
  const operation = operationOf(event);
  let parser = parserOf(event.body.subarray(8 + (hasExtra ? event.body.readUInt16LE(8) : 0)));
  const width = parser.parseLengthCodedNumber();
  const inBefore = operation === 'insert' ? undefined : bitsIn(parser, width);
  const inAfter = operation === 'delete' ? undefined : bitsIn(parser, width);
  if (isCompressed) parser = parserOf(uncompressBinlogEventPayload(parser.parseBuffer()));
  const columns = table.columns!;
  const isJson = columns.map(({ type }) => type === JSON_TYPE);

  const imageOf = (isPresent: boolean[]): unknown[] => {
    const isNull = bitsIn(parser, isPresent.filter(Boolean).length).values();
    return columns.map((column, i) => {
      if (!isPresent[i]) return undefined;
      if (isNull.next().value) return null;
      if (isJson[i]) return parser.parseBuffer(parser.parseUnsignedNumber(column.metadata!.length_size!));
      if (column.type === TIME2) return timeIn(parser, column);
      // The library has no text for the enum value 0, and takes the year 0000 for 1900.
      const value = readMysqlValue(parser, column, table.columnSchemas[i], table, context) ?? '';
      return column.type === YEAR && value === 1900 ? 0 : value;
    });
  };
  const withJsonText = (image: unknown[], earlier: unknown[] = [], isChange: boolean[] = []): unknown[] =>
    image.map((value, i) => {
      if (!isJson[i] || !Buffer.isBuffer(value)) return value;
      if (!isChange[i]) return jsonTextOf(value);
      return Buffer.isBuffer(earlier[i]) ? jsonTextOf(earlier[i], value) : undefined;
    });

  const rows: RowImages[] = [];
  while (!parser.reachedPacketEnd()) {
    const before = inBefore && imageOf(inBefore);
    const isChange = event.type === PARTIAL_UPDATE ? partialColumnsIn(parser, isJson) : [];
    const after = inAfter && imageOf(inAfter);
    rows.push({
      before: before && withJsonText(before),
      after: after && withJsonText(after, before, isChange),
    });
  }
  return rows;
}

function layoutOf(type: number): (typeof LAYOUTS)[number] | undefined {
  const plain = type === PARTIAL_UPDATE ? UPDATE : type;
  return LAYOUTS.find(({ first }) => plain >= first && plain < first + OPERATIONS.length);
}

function bitsIn(parser: Parser, count: number): boolean[] {
  const bytes = parser.parseBuffer(Math.ceil(count / 8));
  return Array.from({ length: count }, (_, i) => (bytes[i >> 3]! & (1 << (i & 7))) !== 0);
}

/** Returns, for each column, whether it holds a list of JSON changes instead of its value. */
function partialColumnsIn(parser: Parser, isJson: boolean[]): boolean[] {
  if ((parser.parseLengthCodedNumber() & 1) === 0) return [];
  const bits = bitsIn(parser, isJson.filter(Boolean).length).values();
  return isJson.map((each) => each && bits.next().value === true);
}

/**
 * Reads a TIME2 value, which is one big-endian number with an offset: 3 bytes of hours, minutes and seconds,
 * and then a byte for every 2 fractional digits.
 */
function timeIn(parser: Parser, { metadata }: LoggedColumn): string {
  const digits = metadata!.decimals!;
  const fractionBytes = Math.ceil(digits / 2);
  const fractionBits = BigInt(8 * fractionBytes);
  const value =
    BigInt(parser.parseBuffer(3 + fractionBytes).readUIntBE(0, 3 + fractionBytes)) -
    (0x800000n << fractionBits);
  const size = value < 0n ? -value : value;
  const micros = BigInt.asUintN(Number(fractionBits), size) * 100n ** BigInt(3 - fractionBytes);
  const packed = ((size >> fractionBits) << 24n) + micros;
  return timeTextOf(value < 0n ? -packed : packed, digits);
}
