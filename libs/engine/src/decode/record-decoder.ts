import type { DataType, Field, Slot } from '@laketender/table-format/avro/table-schema';
import { AvroCursor } from './avro-cursor.ts';
import type { ColumnBuffer } from './column-buffer.ts';

const Op = {
  boolean: 0,
  int: 1,
  long: 2,
  fixed: 3,
  byteArray: 4,
  enum: 5,
  record: 6,
  collection: 7,
} as const;

/** One shape for every node of the schema, so that the interpreter's loop stays monomorphic. */
interface Step {
  op: number;
  /** -1 if the value is in no union. */
  valueBranch: number;
  nullable: boolean;
  /** The definition level once this node is known not to be null. */
  definition: number;
  /** The repetition level of a collection's second and later items. */
  repetition: number;
  width: number;
  /** An enum's symbols, in UTF-8. */
  symbols: Buffer[];
  /** A record's fields, or the parts of a collection's item. */
  children: Step[];
  /** All leaves at or below this node. */
  columns: ColumnBuffer[];
}

/** Shreds Avro records straight into the columns of their Parquet form. No value becomes a JS object. */
export class RecordDecoder {
  private readonly steps: Step[];

  /** `columns` are the buffers of the fields' leaves, in order. */
  constructor(fields: Field[], columns: ColumnBuffer[]) {
    const unused = columns.values();
    this.steps = fields.map((field) => compile(field, 0, 0, unused));
  }

  /** Reads the record that ends at the cursor's end. */
  decode(cursor: AvroCursor): void {
    decodeAll(this.steps, cursor, 0);
    if (cursor.at !== cursor.end) throw new Error('a record is shorter than its stated length');
  }
}

function decodeAll(steps: Step[], cursor: AvroCursor, repetition: number): void {
  for (let i = 0; i < steps.length; i++) {
    const step = steps[i]!;
    if (step.valueBranch >= 0) {
      const branch = cursor.int();
      if (branch !== step.valueBranch) {
        if (!step.nullable || branch !== 1 - step.valueBranch) throw new Error('a union has no such branch');
        addLevels(step.columns, step.definition - 1, repetition);
        continue;
      }
    }
    if (step.op === Op.record) decodeAll(step.children, cursor, repetition);
    else if (step.op === Op.collection) decodeItems(step, cursor, repetition);
    else decodePrimitive(step, cursor, repetition);
  }
}

function decodePrimitive(step: Step, cursor: AvroCursor, repetition: number): void {
  const column = step.columns[0]!;
  column.level(step.definition, repetition);
  switch (step.op) {
    case Op.byteArray:
      return column.byteArray(cursor);
    case Op.int:
      return column.int32(cursor.int());
    case Op.long:
      cursor.long();
      return column.int64(cursor.low, cursor.high);
    case Op.fixed:
      return column.fixed(cursor, step.width);
    case Op.boolean:
      return column.boolean(cursor.bytes[cursor.take(1)] === 1 ? 1 : 0);
    default: {
      const symbol = step.symbols[cursor.int()];
      if (!symbol) throw new Error('an enum has no such symbol');
      column.int32(symbol.length);
      return column.fixed(new AvroCursor(symbol), symbol.length);
    }
  }
}

function decodeItems(step: Step, cursor: AvroCursor, outerRepetition: number): void {
  let isEmpty = true;
  for (let count = cursor.itemCount(); count > 0; count = cursor.itemCount()) {
    if (count > cursor.end - cursor.at) throw new Error('a collection has more items than bytes');
    for (; count > 0; count--) {
      decodeAll(step.children, cursor, isEmpty ? outerRepetition : step.repetition);
      isEmpty = false;
    }
  }
  if (isEmpty) addLevels(step.columns, step.definition, outerRepetition);
}

function addLevels(columns: ColumnBuffer[], definition: number, repetition: number): void {
  for (let i = 0; i < columns.length; i++) columns[i]!.level(definition, repetition);
}

const MAP_KEY: Slot = { type: { kind: 'string' }, nullable: false, valueBranch: null };

function compile(
  slot: Slot,
  outerDefinition: number,
  outerRepetition: number,
  unused: Iterator<ColumnBuffer, undefined>,
): Step {
  const { type, nullable } = slot;
  const definition = outerDefinition + Number(nullable);
  const item = type.kind === 'array' ? [type.element] : type.kind === 'map' ? [MAP_KEY, type.value] : [];
  const children =
    type.kind === 'record'
      ? type.fields.map((field) => compile(field, definition, outerRepetition, unused))
      : item.map((part) => compile(part, definition + 1, outerRepetition + 1, unused));
  const [op, width] = operationOf(type);
  return {
    op,
    valueBranch: slot.valueBranch ?? -1,
    nullable,
    definition,
    repetition: outerRepetition + 1,
    width,
    symbols: type.kind === 'enum' ? type.symbols.map((symbol) => Buffer.from(symbol)) : [],
    children,
    columns: children.length > 0 ? children.flatMap((child) => child.columns) : [unused.next().value!],
  };
}

function operationOf(type: DataType): [op: number, width: number] {
  switch (type.kind) {
    case 'boolean':
    case 'int':
    case 'long':
    case 'enum':
    case 'record':
      return [Op[type.kind], 0];
    case 'array':
    case 'map':
      return [Op.collection, 0];
    case 'date':
      return [Op.int, 0];
    case 'timestamp':
      return [Op.long, 0];
    case 'time':
      return [type.unit === 'millis' ? Op.int : Op.long, 0];
    case 'float':
      return [Op.fixed, 4];
    case 'double':
      return [Op.fixed, 8];
    case 'fixed':
    case 'decimal':
      return type.size === null ? [Op.byteArray, 0] : [Op.fixed, type.size];
    case 'string':
    case 'bytes':
      return [Op.byteArray, 0];
  }
}
