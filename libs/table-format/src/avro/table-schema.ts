import { parsing, UnsupportedError } from '@laketender/common/errors';

export type TimeUnit = 'millis' | 'micros';

export type Primitive =
  | { kind: 'boolean' | 'int' | 'long' | 'float' | 'double' | 'string' | 'bytes' | 'date' }
  | { kind: 'enum'; symbols: string[] }
  | { kind: 'fixed'; size: number }
  /** `size` is null for a decimal on `bytes`. */
  | { kind: 'decimal'; precision: number; scale: number; size: number | null }
  /** `int96` marks Parquet's legacy timestamp, which has no unit of its own, in the schema of a file. */
  | { kind: 'timestamp'; unit: TimeUnit; utc: boolean; int96?: true }
  | { kind: 'time'; unit: TimeUnit };

export type DataType =
  | Primitive
  | { kind: 'record'; fields: Field[] }
  /** `twoLevel` marks Parquet's legacy layout of a list, in the schema of a file. */
  | { kind: 'array'; element: Slot; twoLevel?: true }
  | { kind: 'map'; value: Slot };

/** A place for a value: a field, an array's element or a map's value. */
export interface Slot {
  type: DataType;
  nullable: boolean;
  /** The index of the union branch that holds the value, or null if the type is not a union. */
  valueBranch: number | null;
}

export interface Field extends Slot {
  name: string;
  /** The field's default value as JSON, or undefined if it has no default. */
  default: unknown;
  /** In the schema of a file whose columns have since been renamed: the name under which the file has the field. */
  storedName?: string;
}

/** An Avro record schema, with named types resolved and logical types applied. */
export interface TableSchema {
  fields: Field[];
  /** The schema as Avro JSON. */
  text: string;
}

export const META_FIELDS = [
  '_hoodie_commit_time',
  '_hoodie_commit_seqno',
  '_hoodie_record_key',
  '_hoodie_partition_path',
  '_hoodie_file_name',
] as const;
export const OPERATION_FIELD = '_hoodie_operation';

const MAX_DEPTH = 64;
const MAX_NODES = 200_000;
const MAX_PRECISION = 38;

interface Node {
  type?: unknown;
  name?: string;
  namespace?: string;
  logicalType?: string;
  fields?: { name: string; type: unknown; default?: unknown }[];
  items?: unknown;
  values?: unknown;
  symbols?: string[];
  size?: number;
  precision?: number;
  scale?: number;
}

/** `file` is where the schema was found, for messages. */
export function parseSchema(text: string, file: string): TableSchema {
  return parsing(file, 'its Avro schema', () => {
    const { type, valueBranch } = new SchemaParser(file).slot(JSON.parse(text), [], '');
    if (type.kind !== 'record' || valueBranch !== null) throw new Error('it is not a record');
    return { fields: type.fields, text };
  });
}

/** Returns the names of a schema's top-level columns, also if some have types that `parseSchema` refuses. */
export function columnNamesOf(text: string, file: string): string[] {
  return parsing(file, 'its Avro schema', () =>
    ((JSON.parse(text) as Node).fields ?? []).map(({ name }) => String(name)),
  );
}

export function isPrimitive(type: DataType): type is Primitive {
  return type.kind !== 'record' && type.kind !== 'array' && type.kind !== 'map';
}

/** Returns the fields of the record that a type is or holds, through any lists and maps. */
export function fieldsWithin(type: DataType): Field[] {
  if (type.kind === 'array') return fieldsWithin(type.element.type);
  if (type.kind === 'map') return fieldsWithin(type.value.type);
  return type.kind === 'record' ? type.fields : [];
}

export function isMetaField(name: string): boolean {
  return name === OPERATION_FIELD || (META_FIELDS as readonly string[]).includes(name);
}

/** Returns the schema with exactly these meta fields in front, and no meta fields elsewhere. */
export function withMetaFields(schema: TableSchema, names: readonly string[]): TableSchema {
  const record = JSON.parse(schema.text) as Required<Pick<Node, 'fields'>>;
  const fields = [
    ...names.map((name) => ({ name, type: ['null', 'string'], doc: '', default: null })),
    ...record.fields.filter((field) => !isMetaField(field.name)),
  ];
  return parseSchema(JSON.stringify({ ...record, fields }), 'The table schema');
}

class SchemaParser {
  private readonly file: string;
  private readonly named = new Map<string, { node: Node; namespace: string }>();
  private nodes = 0;

  constructor(file: string) {
    this.file = file;
  }

  slot(schema: unknown, path: string[], namespace: string): Slot {
    // A recursive type runs into the first limit, and one that doubles at each level into the second.
    if (path.length > MAX_DEPTH) this.refuse(path.slice(0, 4), `nesting over ${MAX_DEPTH} levels deep`);
    if (++this.nodes > MAX_NODES) this.refuse(path, `over ${MAX_NODES} fields`);
    if (!Array.isArray(schema))
      return { type: this.type(schema, path, namespace), nullable: false, valueBranch: null };
    const branches = (schema as unknown[]).filter((branch) => branch !== 'null');
    if (branches.length !== 1 || schema.length > 2) this.refuse(path, 'a union of several types');
    const type = this.type(branches[0], path, namespace);
    return { type, nullable: schema.length === 2, valueBranch: schema.indexOf(branches[0]) };
  }

  private type(schema: unknown, path: string[], outer: string): DataType {
    const node = (typeof schema === 'string' ? { type: schema } : schema) as Node;
    const namespace = this.define(node, outer);
    switch (node.type) {
      case 'record':
        return this.record(node, path, namespace);
      case 'array':
        return { kind: 'array', element: this.slot(node.items, [...path, 'element'], namespace) };
      case 'map':
        return { kind: 'map', value: this.slot(node.values, [...path, 'value'], namespace) };
      case 'enum':
        return { kind: 'enum', symbols: (node.symbols ?? []).map(String) };
      case 'boolean':
      case 'float':
      case 'double':
      case 'string':
        return { kind: node.type };
      case 'int':
      case 'long':
      case 'bytes':
      case 'fixed':
        return this.scalar(node, node.type, path);
    }
    const name = String(node.type);
    const known = this.named.get(`${outer}.${name}`) ?? this.named.get(name);
    if (!known) this.refuse(path, `the type ${JSON.stringify(node.type)}`);
    return this.type(known.node, path, known.namespace);
  }

  private record(node: Node, path: string[], namespace: string): DataType {
    if (node.logicalType !== undefined) this.refuse(path, `the logical type ${node.logicalType}`);
    if (!node.fields?.length && path.length > 0) this.refuse(path, 'a record without fields');
    if (!Array.isArray(node.fields)) throw new Error('a record has no list of fields');
    const fields = node.fields.map((field) => ({
      name: String(field.name),
      default: field.default,
      ...this.slot(field.type, [...path, field.name], namespace),
    }));
    return { kind: 'record', fields };
  }

  private scalar(node: Node, base: 'int' | 'long' | 'bytes' | 'fixed', path: string[]): Primitive {
    const size = base === 'fixed' ? wholeNumber(node.size, 'size') : null;
    if (node.logicalType === undefined)
      return base === 'fixed' ? { kind: base, size: size ?? 0 } : { kind: base };
    if (node.logicalType === 'decimal' && (base === 'bytes' || base === 'fixed')) {
      const precision = wholeNumber(node.precision, 'precision');
      if (precision > MAX_PRECISION || (size ?? 0) > 16)
        this.refuse(path, `a decimal of over ${MAX_PRECISION} digits`);
      return { kind: 'decimal', precision, scale: wholeNumber(node.scale ?? 0, 'scale'), size };
    }
    return (
      LOGICAL_TYPES.get(`${base} ${node.logicalType}`) ??
      this.refuse(path, `the logical type ${node.logicalType}`)
    );
  }

  /** Registers a named type, and returns the namespace that applies inside it. */
  private define(node: Node, outer: string): string {
    if (node.name === undefined) return outer;
    const dot = node.name.lastIndexOf('.');
    const namespace = dot >= 0 ? node.name.slice(0, dot) : (node.namespace ?? outer);
    const name = node.name.slice(dot + 1);
    this.named.set(namespace ? `${namespace}.${name}` : name, { node, namespace });
    return namespace;
  }

  private refuse(path: string[], what: string): never {
    throw new UnsupportedError(
      `${this.file}: the column ${path.join('.')} has ${what}, which is not supported.`,
    );
  }
}

const LOGICAL_TYPES = new Map<string, Primitive>([
  ['int date', { kind: 'date' }],
  ['int time-millis', { kind: 'time', unit: 'millis' }],
  ['long time-micros', { kind: 'time', unit: 'micros' }],
  ['long timestamp-millis', { kind: 'timestamp', unit: 'millis', utc: true }],
  ['long timestamp-micros', { kind: 'timestamp', unit: 'micros', utc: true }],
  ['long local-timestamp-millis', { kind: 'timestamp', unit: 'millis', utc: false }],
  ['long local-timestamp-micros', { kind: 'timestamp', unit: 'micros', utc: false }],
]);

/**
 * Checks a size, precision or scale. These end up in SQL and in generated code, so they must be whole
 * numbers.
 */
function wholeNumber(value: unknown, name: string): number {
  if (typeof value !== 'number' || !Number.isInteger(value) || value < 0 || value >= 2 ** 31) {
    throw new Error(`${name} is not a whole number`);
  }
  return value;
}
