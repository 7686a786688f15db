import { isMetaField, type DataType, type Field } from '../avro/table-schema.ts';
import { RecordError, type InputRow, type TypedColumn } from './change.ts';
import { decimalType, nullableSlot, positionOfColumn, recordType } from './column-types.ts';
import { isInputRow, numeralOf } from './json.ts';

const MAX_DEPTH = 32;
/** A double preserves any number with up to this many significant digits. */
const DOUBLE_DIGITS = 15;
/** The greatest precision that `toPrecision` accepts. */
const MAX_PRINTED_DIGITS = 100;

/**
 * Returns the column types that a row's values need, given the table's fields. A new column whose value is
 * null needs no type yet, and is left out.
 */
export function typesWantedBy(row: InputRow, fields: Field[], depth = 0): TypedColumn[] {
  return Object.entries(row).flatMap(([name, value]) => {
    const have = fields[positionOfColumn(fields, name)]?.type;
    const type = isMetaField(name) ? undefined : typeWantedBy(value, have, depth + 1);
    return type ? [{ name, type }] : [];
  });
}

/** Infers the type of a new column from the text of its numbers. */
export function typeOfNumerals(numerals: Iterable<string>): DataType {
  let scale = 0;
  let wholeDigits = 1;
  let isWhole = true;
  let isLong = true;
  let isDouble = true;
  for (const numeral of numerals) {
    const [, whole, fraction] = /^[+-]?(\d*)(?:\.(\d*))?$/.exec(numeral) ?? [];
    if (whole === undefined) return { kind: 'double' };
    isWhole &&= fraction === undefined;
    isLong &&= isWhole && BigInt.asIntN(64, BigInt(numeral)) === BigInt(numeral);
    isDouble &&= survivesDouble(numeral);
    [scale, wholeDigits] = [Math.max(scale, fraction?.length ?? 0), Math.max(wholeDigits, whole.length)];
  }
  if (isLong) return { kind: 'long' };
  if (isDouble && !isWhole) return { kind: 'double' };
  return (wholeDigits + scale <= 38 && decimalType(38, scale)) || { kind: 'string' };
}

/** Whether the nearest double, printed with as many digits, is this very number. */
export function survivesDouble(numeral: string): boolean {
  const digitsOf = (text: string): string => text.replace(/e.*|\D/g, '').replace(/^0+|0+$/g, '');
  const digits = digitsOf(numeral);
  if (digits.length <= DOUBLE_DIGITS) return true;
  const number = Number(numeral);
  const spellings = [String(number), number.toPrecision(Math.min(digits.length, MAX_PRINTED_DIGITS))];
  return spellings.some((spelling) => digitsOf(spelling) === digits);
}

function typeWantedBy(value: unknown, have: DataType | undefined, depth: number): DataType | undefined {
  if (value === null || value === undefined) return have;
  if (depth > MAX_DEPTH) throw new RecordError(`It is nested over ${MAX_DEPTH} levels deep.`);
  const numeral = numeralOf(value);
  if (numeral !== undefined) return have ? typeHolding(numeral, have) : typeOfNumerals([numeral]);
  if (Array.isArray(value) && (!have || have.kind === 'array')) {
    const element = typeOfItems(value, have?.element.type, depth);
    return { kind: 'array', element: nullableSlot(element ?? { kind: 'string' }) };
  }
  if (isInputRow(value) && have?.kind === 'map')
    return { kind: 'map', value: nullableSlot(typeOfItems(Object.values(value), have.value.type, depth)!) };
  if (isInputRow(value) && (!have || have.kind === 'record'))
    return recordHolding(value, have?.fields, depth);
  return (
    have ?? { kind: typeof value === 'boolean' ? 'boolean' : Buffer.isBuffer(value) ? 'bytes' : 'string' }
  );
}

function typeOfItems(items: unknown[], have: DataType | undefined, depth: number): DataType | undefined {
  return items.reduce<DataType | undefined>((type, item) => typeWantedBy(item, type, depth + 1), have);
}

/**
 * Returns a record type that holds the object. An object that yields no fields is stored as a JSON string,
 * since Avro has no record without fields.
 */
function recordHolding(value: InputRow, fields: Field[] = [], depth: number): DataType {
  const columns: TypedColumn[] = [...fields];
  for (const wanted of typesWantedBy(value, fields, depth)) {
    const position = positionOfColumn(columns, wanted.name);
    columns[position < 0 ? columns.length : position] = {
      ...wanted,
      name: columns[position]?.name ?? wanted.name,
    };
  }
  return columns.length > 0 ? recordType(columns) : { kind: 'string' };
}

/** Returns the type that an int or long column must become to hold a number. Any other type is unchanged. */
export function typeHolding(numeral: string, have: DataType): DataType {
  if (have.kind !== 'int' && have.kind !== 'long') return have;
  const whole = numeral.replace(/\.0*$/, '');
  const wanted = typeOfNumerals([whole]);
  return wanted.kind === 'long' && (Number(whole) | 0) === Number(whole) ? have : wanted;
}
