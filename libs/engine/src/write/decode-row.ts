import type { DataType, Field, Slot } from '@laketender/table-format/avro/table-schema';
import type { InputRow } from '@laketender/table-format/record/change';
import { dateText, decimalText, timestampText } from '@laketender/table-format/record/values';
import { AvroCursor } from '../decode/avro-cursor.ts';

/** Decodes a row's Avro back into an input row. */
export function decodeRow(fields: Field[], bytes: Buffer): InputRow {
  return valueOf({ kind: 'record', fields }, new AvroCursor(bytes)) as InputRow;
}

function slotOf({ type, valueBranch }: Slot, cursor: AvroCursor): unknown {
  return valueBranch === null || cursor.int() === valueBranch ? valueOf(type, cursor) : null;
}

function valueOf(type: DataType, cursor: AvroCursor): unknown {
  switch (type.kind) {
    case 'record':
      return Object.fromEntries(type.fields.map((field) => [field.name, slotOf(field, cursor)]));
    case 'array':
      return itemsOf(cursor, () => slotOf(type.element, cursor));
    case 'map':
      return Object.fromEntries(
        itemsOf(cursor, () => [bytesOf(cursor).toString(), slotOf(type.value, cursor)]),
      );
    case 'boolean':
      return bytesOf(cursor, 1)[0] === 1;
    case 'int':
      return cursor.int();
    case 'long':
      return longOf(cursor);
    case 'float':
      return bytesOf(cursor, 4).readFloatLE();
    case 'double':
      return bytesOf(cursor, 8).readDoubleLE();
    case 'string':
      return bytesOf(cursor).toString();
    case 'enum':
      return type.symbols[cursor.int()];
    case 'bytes':
      return Buffer.from(bytesOf(cursor));
    case 'fixed':
      return Buffer.from(bytesOf(cursor, type.size));
    case 'decimal': {
      const bytes = bytesOf(cursor, type.size ?? undefined);
      return decimalText(BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString('hex')}`)), type.scale);
    }
    case 'date':
      return dateText(cursor.int());
    case 'time':
    case 'timestamp': {
      const iso = timestampText(longOf(cursor) * (type.unit === 'millis' ? 1000n : 1n));
      return type.kind === 'time' ? iso.slice(11, -1) : iso;
    }
  }
}

function itemsOf<T>(cursor: AvroCursor, read: () => T): T[] {
  const items: T[] = [];
  for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount())
    while (count-- > 0) items.push(read());
  return items;
}

function bytesOf(cursor: AvroCursor, length = cursor.int()): Buffer {
  const start = cursor.take(length);
  return cursor.bytes.subarray(start, start + length);
}

function longOf(cursor: AvroCursor): bigint {
  cursor.long();
  return (BigInt(cursor.high) << 32n) | BigInt(cursor.low >>> 0);
}
