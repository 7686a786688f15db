import { messageOf, RefusedError } from '@laketender/common/errors';
import { avroTypeOf } from '@laketender/table-format/avro/avro-type';
import { parseSchema, type DataType } from '@laketender/table-format/avro/table-schema';
import { RecordError, type InputRow, type TypedColumn } from '@laketender/table-format/record/change';
import { isInputRow } from '@laketender/table-format/record/json';
import { dateText } from '@laketender/table-format/record/values';
import { CONNECT_TYPES, decimalOf, instantText, timeText, type Conversion } from './connect-types.ts';

export interface AvroReader {
  read(payload: Buffer): { value: unknown; columns: TypedColumn[] };
}

/** Converts a value that avsc has decoded into an input value of `type`. */
interface Reading {
  type: DataType;
  inputOf(value: unknown): unknown;
}

const NANOS = /^(local-)?timestamp-nanos$/;
const PRIMITIVES = ['string', 'int', 'long'];

/**
 * `title` names the schema in error messages. The schema of a message's key can be a bare string or number.
 */
export function avroReader(given: unknown, title: string): AvroReader {
  try {
    const isJson = typeof given === 'string' && !PRIMITIVES.includes(given);
    const text = JSON.stringify(
      JSON.parse(isJson ? given : JSON.stringify(given), (_, node: unknown) => withOurLogicalType(node)),
    );
    const schema: unknown = JSON.parse(text);
    const holder = JSON.stringify({
      type: 'record',
      name: 'holder',
      fields: [{ name: 'value', type: schema }],
    });
    const reading = readingOf(schema, parseSchema(holder, 'It').fields[0]!.type, new Map());
    const avro = avroTypeOf(text);
    const columns = reading.type.kind === 'record' ? reading.type.fields : [];
    return {
      read(payload) {
        try {
          return { value: reading.inputOf(avro.fromBuffer(payload)), columns };
        } catch (cause) {
          throw new RecordError(`It is not Avro of its schema: ${messageOf(cause)}`, { cause });
        }
      },
    };
  } catch (cause) {
    throw new RefusedError(`${title} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Sets an Avro node's logical type from Debezium's `connect.name`, which says what a number means. A UUID is
 * read as plain text.
 */
function withOurLogicalType(node: unknown): unknown {
  if (!isInputRow(node)) return node;
  const logicalType = CONNECT_TYPES.get(String(node['connect.name']))?.logicalType;
  if (logicalType) return { ...node, logicalType };
  if (NANOS.test(String(node.logicalType)))
    return { ...node, logicalType: undefined, 'connect.name': 'io.debezium.time.NanoTimestamp' };
  return node.logicalType === 'uuid' ? { ...node, logicalType: undefined } : node;
}

/** `schema` is the JSON that `type` was parsed from. `named` holds the named types defined so far. */
function readingOf(schema: unknown, type: DataType, named: Map<string, InputRow>): Reading {
  const node = definitionOf(schema, named);
  const plain = plainReadingOf(node, type, named);
  const special: Conversion | undefined = CONNECT_TYPES.get(String(node['connect.name']));
  const convert = special?.logicalType === undefined ? special?.convert : undefined;
  return {
    type: special?.logicalType === undefined ? (special?.type ?? plain.type) : plain.type,
    inputOf(value) {
      if (value === null) return null;
      const input = plain.inputOf(value);
      return convert ? convert(input) : input;
    },
  };
}

function definitionOf(schema: unknown, named: Map<string, InputRow>): InputRow {
  if (Array.isArray(schema))
    return definitionOf(
      schema.find((branch) => branch !== 'null'),
      named,
    );
  const node = isInputRow(schema) ? schema : { type: schema };
  const shortName = (name: unknown): string => String(name).replace(/.*\./, '');
  const fullName =
    typeof node.namespace === 'string' ? `${node.namespace}.${String(node.name)}` : String(node.name);
  if (node.name === undefined) return named.get(String(node.type)) ?? named.get(shortName(node.type)) ?? node;
  named.set(shortName(node.name), node).set(fullName, node);
  return node;
}

function plainReadingOf(node: InputRow, type: DataType, named: Map<string, InputRow>): Reading {
  switch (type.kind) {
    case 'record': {
      const fields = type.fields.map((field, i) => ({
        field,
        reading: readingOf((node.fields as InputRow[])[i]!.type, field.type, named),
      }));
      return {
        type: { ...type, fields: fields.map(({ field, reading }) => ({ ...field, type: reading.type })) },
        inputOf: (row) =>
          Object.fromEntries(
            fields.map(({ field: { name }, reading }) => [name, reading.inputOf((row as InputRow)[name])]),
          ),
      };
    }
    case 'array': {
      const item = readingOf(node.items, type.element.type, named);
      return {
        type: { ...type, element: { ...type.element, type: item.type } },
        inputOf: (list) => (list as unknown[]).map((each) => item.inputOf(each)),
      };
    }
    case 'map': {
      const item = readingOf(node.values, type.value.type, named);
      return {
        type: { ...type, value: { ...type.value, type: item.type } },
        inputOf: (map) =>
          Object.fromEntries(Object.entries(map as object).map(([key, each]) => [key, item.inputOf(each)])),
      };
    }
    default:
      return { type, inputOf: (value) => primitiveOf(value, type) };
  }
}

function primitiveOf(value: unknown, type: DataType): unknown {
  switch (type.kind) {
    case 'decimal':
      return decimalOf(value as Buffer, type.scale);
    case 'date':
      return dateText(value as number);
    case 'time':
      return timeText(BigInt(value as bigint) * (type.unit === 'millis' ? 1000n : 1n));
    case 'timestamp':
      return instantText(value as bigint, type.unit);
    default:
      return value;
  }
}
