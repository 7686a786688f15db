import type * as duckdb from '@duckdb/node-api';
import type { DataType, Slot } from '@laketender/table-format/avro/table-schema';
import type { ByteWriter } from '@laketender/table-format/record/byte-writer';

/** Writes a DuckDB value of the SQL type that belongs to `slot` in Avro's binary encoding. */
export function writeAvro(
  out: ByteWriter,
  { type, nullable, valueBranch }: Slot,
  value: duckdb.DuckDBValue,
): void {
  if (value === null) {
    if (!nullable || valueBranch === null) throw new Error('a column that the schema requires is null');
    return out.long(1 - valueBranch);
  }
  if (valueBranch !== null) out.long(valueBranch);
  writeValue(out, type, value);
}

function writeValue(out: ByteWriter, type: DataType, value: duckdb.DuckDBValue): void {
  switch (type.kind) {
    case 'boolean':
      return out.byte(value ? 1 : 0);
    case 'int':
    case 'long':
      return out.long(value as number | bigint);
    case 'float':
    case 'double':
      return out[type.kind](value as number);
    case 'string':
      return out.string(value as string);
    case 'enum':
      return out.long(type.symbols.indexOf(value as string));
    case 'bytes':
    case 'fixed':
      return writeBytes(out, Buffer.from((value as duckdb.DuckDBBlobValue).bytes), type.kind === 'fixed');
    case 'decimal':
      return writeBytes(
        out,
        twosComplement((value as duckdb.DuckDBDecimalValue).value, type.size ?? 16),
        type.size !== null,
      );
    case 'date':
      return out.long((value as duckdb.DuckDBDateValue).days);
    case 'time':
    case 'timestamp':
      return out.long((value as { micros: bigint }).micros / (type.unit === 'millis' ? 1000n : 1n));
    case 'record': {
      const { entries } = value as duckdb.DuckDBStructValue;
      return type.fields.forEach((field) => writeAvro(out, field, entries[field.name] ?? null));
    }
    case 'array':
      return writeItems(out, (value as duckdb.DuckDBListValue).items, (item) =>
        writeAvro(out, type.element, item),
      );
    case 'map':
      return writeItems(out, (value as duckdb.DuckDBMapValue).entries, (entry) => {
        out.string(entry.key as string);
        writeAvro(out, type.value, entry.value);
      });
  }
}

function writeBytes(out: ByteWriter, bytes: Buffer, isFixed: boolean): void {
  if (!isFixed) out.long(bytes.length);
  out.raw(bytes);
}

function writeItems<T>(out: ByteWriter, items: readonly T[], write: (item: T) => void): void {
  if (items.length > 0) out.long(items.length);
  items.forEach(write);
  out.long(0);
}

function twosComplement(value: bigint, size: number): Buffer {
  return Buffer.from(
    BigInt.asUintN(size * 8, value)
      .toString(16)
      .padStart(size * 2, '0'),
    'hex',
  );
}
