import * as format from '@laketender/table-format';
import type { DataType, TypedColumn } from '@laketender/table-format';
import { CONNECT_TYPES, decimalOf, timeText } from './connect-types.ts';

/** A zero, and the schema's number in its registry. */
const CONFLUENT_LEAD = 5;

export interface AvroReader {
  columns: TypedColumn[];
  read(payload: Buffer): unknown;
}

export function avroReader(given: string | object, isFramed: boolean): AvroReader {
  const { record, type } = compile(typeof given === 'string' ? given : JSON.stringify(given));
  return {
    columns: record.fields,
    read(payload) {
      if (isFramed && payload[0] !== 0)
        throw new format.RecordError("It does not begin as Confluent's serializer would have it.");
      try {
        return inputOf(type.fromBuffer(payload.subarray(isFramed ? CONFLUENT_LEAD : 0)), record);
      } catch (error) {
        throw new format.RecordError(`It is not Avro of the given schema: ${format.messageOf(error)}`, {
          cause: error,
        });
      }
    },
  };
}

function compile(given: string): {
  record: Extract<DataType, { kind: 'record' }>;
  type: ReturnType<typeof format.avroTypeOf>;
} {
  try {
    const text = JSON.stringify(JSON.parse(given, (_, node: unknown) => withOurLogicalType(node)));
    return {
      record: { kind: 'record', fields: format.parseSchema(text, 'It').fields },
      type: format.avroTypeOf(text),
    };
  } catch (error) {
    throw new format.RefusedError(`The avroSchema cannot be used: ${format.messageOf(error)}`, {
      cause: error,
    });
  }
}

/** Debezium says by a name of its own what a number means. A UUID is its text. */
function withOurLogicalType(node: unknown): unknown {
  if (!format.isInputRow(node)) return node;
  const logicalType = CONNECT_TYPES.get(String(node['connect.name']))?.logicalType;
  if (logicalType) return { ...node, logicalType };
  return node.logicalType === 'uuid' ? { ...node, logicalType: undefined } : node;
}

function inputOf(value: unknown, type: DataType): unknown {
  if (value === null) return null;
  switch (type.kind) {
    case 'record':
      return Object.fromEntries(
        type.fields.map((field) => [field.name, inputOf((value as format.InputRow)[field.name], field.type)]),
      );
    case 'array':
      return (value as unknown[]).map((item) => inputOf(item, type.element.type));
    case 'map':
      return Object.fromEntries(
        Object.entries(value as object).map(([key, item]) => [key, inputOf(item, type.value.type)]),
      );
    case 'decimal':
      return decimalOf(value as Buffer, type.scale);
    case 'date':
      return format.dateText(value as number);
    case 'time':
    case 'timestamp': {
      const micros = BigInt(value as bigint) * (type.unit === 'millis' ? 1000n : 1n);
      return type.kind === 'time' ? timeText(micros) : format.timestampText(micros);
    }
    default:
      return value;
  }
}
