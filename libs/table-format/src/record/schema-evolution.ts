import {
  isMetaField,
  parseSchema,
  type DataType,
  type Slot,
  type TableSchema,
} from '../avro/table-schema.ts';
import { RecordError, type TypedColumn } from './change.ts';
import { columnNameOf, decimalType, positionOfColumn } from './column-types.ts';

const MAX_COLUMNS = 5000;
const WIDER: Partial<Record<DataType['kind'], DataType['kind'][]>> = {
  int: ['long', 'double'],
  long: ['double'],
  float: ['double'],
};

interface AvroRecord {
  name: string;
  namespace?: string;
  fields: { name: string; type: unknown; default?: unknown }[];
}

export interface Evolution {
  /**
   * Whether decimal columns may be widened. Before table version 9, Hudi cannot read a log whose decimals
   * have another width.
   */
  widensDecimals: boolean;
  /**
   * Columns whose values are stored as text in keys or partition paths. They can only widen from int to long.
   */
  pinned: string[];
}

/**
 * Returns a schema without fields. Its record is named as Spark would name it, since Hudi compares record
 * names when it later writes to the table.
 */
export function emptySchema(tableName: string): TableSchema {
  const name = columnNameOf(tableName);
  const record = { type: 'record', name: `${name}_record`, namespace: `hoodie.${name}`, fields: [] };
  return { fields: [], text: JSON.stringify(record) };
}

/**
 * Returns the schema with the wanted columns: missing ones are added, and existing ones are widened where
 * Hudi allows. Any other column keeps its type, which each value must then fit. Returns the same object if
 * nothing changes.
 */
export function evolveSchema(schema: TableSchema, wanted: TypedColumn[], rules: Evolution): TableSchema {
  const record = JSON.parse(schema.text) as AvroRecord;
  const before = JSON.stringify(record);
  evolveRecord(record, schema.fields, wanted, '', '', rules);
  const text = JSON.stringify(record);
  return text === before ? schema : parseSchema(text, 'The new schema');
}

function evolveRecord(
  record: AvroRecord,
  fields: TypedColumn[],
  wanted: TypedColumn[],
  outer: string,
  path: string,
  rules: Evolution,
): void {
  const namespace = record.name.includes('.') ? record.name : `${record.namespace ?? outer}.${record.name}`;
  for (const { name: given, type } of wanted) {
    const position = positionOfColumn(record.fields, given);
    const field = record.fields[position];
    const have = fields[position];
    if (!field && path === '' && isMetaField(columnNameOf(given).toLowerCase()))
      throw new RecordError(`The name ${given} is that of one of Hudi's meta columns.`);
    if (!field) record.fields.push(avroField({ name: given, type }, namespace));
    else if (have) field.type = evolved(field.type, have.type, type, { ...field, namespace, path }, rules);
  }
  if (record.fields.length > MAX_COLUMNS) throw new RecordError(`It would make over ${MAX_COLUMNS} columns.`);
}

/** A field's name, with the namespace and dotted path of the record that holds it. */
interface Place {
  name: string;
  namespace: string;
  path: string;
}

function evolved(node: unknown, have: DataType, want: DataType, place: Place, rules: Evolution): unknown {
  if (Array.isArray(node))
    return node.map((branch: unknown) =>
      branch === 'null' ? branch : evolved(branch, have, want, place, rules),
    );
  const parts = node as Partial<AvroRecord> & { items?: unknown; values?: unknown };
  const within = (inner: unknown, from: Slot, to: Slot): unknown =>
    evolved(inner, from.type, to.type, place, rules);
  // A record without `fields` is only a reference by name. It is defined and used elsewhere, so it stays as
  // is.
  if (have.kind === 'record' && want.kind === 'record' && parts.fields)
    evolveRecord(
      node as AvroRecord,
      have.fields,
      want.fields,
      place.namespace,
      `${place.path}${place.name}.`,
      rules,
    );
  if (have.kind === 'array' && want.kind === 'array')
    parts.items = within(parts.items, have.element, want.element);
  if (have.kind === 'map' && want.kind === 'map') parts.values = within(parts.values, have.value, want.value);
  const wider = widerOf(have, want, rules);
  const mayChange = wider?.kind === 'long' || !rules.pinned.includes(place.path + place.name);
  return wider && mayChange ? avroType(wider, place) : node;
}

function widerOf(have: DataType, want: DataType, { widensDecimals }: Evolution): DataType | null {
  if (have.kind !== 'decimal' || want.kind !== 'decimal')
    return WIDER[have.kind]?.includes(want.kind) ? want : null;
  const scale = Math.max(have.scale, want.scale);
  const precision = scale + Math.max(have.precision - have.scale, want.precision - want.scale);
  return widensDecimals && precision > have.precision ? decimalType(precision, scale) : null;
}

function avroField({ name: given, type }: TypedColumn, namespace: string): AvroRecord['fields'][number] {
  const name = columnNameOf(given);
  return { name, type: ['null', avroType(type, { name, namespace })], default: null };
}

function avroType(type: DataType, place: Omit<Place, 'path'>): unknown {
  const { name, namespace } = place;
  switch (type.kind) {
    case 'record':
      return {
        type: 'record',
        name,
        namespace,
        fields: type.fields.map((each) => avroField(each, `${namespace}.${name}`)),
      };
    case 'array':
      return { type: 'array', items: ['null', avroType(type.element.type, place)] };
    case 'map':
      return { type: 'map', values: ['null', avroType(type.value.type, place)] };
    case 'decimal': {
      const { precision, scale } = type;
      const { size } = decimalType(precision, scale) as typeof type;
      return {
        type: 'fixed',
        name: 'fixed',
        namespace: `${namespace}.${name}`,
        size,
        logicalType: 'decimal',
        precision,
        scale,
      };
    }
    case 'date':
      return { type: 'int', logicalType: 'date' };
    // This is the only timestamp type that every Hudi release reads and writes in the same way.
    case 'timestamp':
      return { type: 'long', logicalType: 'timestamp-micros' };
    case 'time':
    case 'enum':
      return 'string';
    case 'fixed':
      return 'bytes';
    default:
      return type.kind;
  }
}
