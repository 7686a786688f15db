import type { DataType, Field, Primitive, Slot, TimeUnit } from '@laketender/table-format/avro/table-schema';
import type { Struct } from '@laketender/table-format/parquet/thrift';

export const Repetition = { required: 0, optional: 1, repeated: 2 } as const;
export const Physical = {
  boolean: 0,
  int32: 1,
  int64: 2,
  int96: 3,
  float: 4,
  double: 5,
  bytes: 6,
  fixed: 7,
} as const;

export interface Leaf {
  path: string[];
  /** The repetition of each node along the path. A list always counts as three levels. */
  repetitions: number[];
  type: Primitive;
  physicalType: number;
  maxDefinition: number;
  maxRepetition: number;
}

export interface ParquetSchema {
  /** The footer's schema elements. */
  elements: Struct[];
  leaves: Leaf[];
}

/**
 * The Parquet schema that Hudi expects for an Avro one. Hudi corrupts decimals of any other width, and
 * fails on an optional group where Avro requires a record.
 */
export function parquetSchemaOf(fields: Field[]): ParquetSchema {
  const elements: Struct[] = [{ field_4: 'hoodie_record', field_5: fields.length }];
  const leaves: Leaf[] = [];
  type Place = Pick<Leaf, 'path' | 'repetitions'>;

  function element(parent: Place, name: string, repetition: number, details: Struct): Place {
    const { field_1, field_2, ...rest } = details;
    elements.push({ field_1, field_2, field_3: repetition, field_4: name, ...rest });
    return { path: [...parent.path, name], repetitions: [...parent.repetitions, repetition] };
  }

  function add(parent: Place, name: string, { type, nullable }: Pick<Slot, 'type' | 'nullable'>): void {
    const repetition = nullable ? Repetition.optional : Repetition.required;
    const place = element(parent, name, repetition, detailsOf(type));
    if (type.kind === 'record') {
      for (const field of type.fields) add(place, field.name, field);
    } else if (type.kind === 'array' && type.twoLevel && type.element.type.kind === 'record') {
      const { fields } = type.element.type;
      const { path, repetitions } = element(place, 'array', Repetition.repeated, { field_5: fields.length });
      // The repeated group is the element too, which therefore cannot be null.
      for (const field of fields)
        add({ path, repetitions: [...repetitions, Repetition.required] }, field.name, field);
    } else if (type.kind === 'array') {
      add(element(place, 'list', Repetition.repeated, { field_5: 1 }), 'element', type.element);
    } else if (type.kind === 'map') {
      const entry = element(place, 'key_value', Repetition.repeated, { field_5: 2 });
      add(entry, 'key', { type: { kind: 'string' }, nullable: false });
      add(entry, 'value', type.value);
    } else {
      leaves.push({
        ...place,
        type,
        physicalType: physicalTypeOf(type),
        maxDefinition: place.repetitions.filter((each) => each !== Repetition.required).length,
        maxRepetition: place.repetitions.filter((each) => each === Repetition.repeated).length,
      });
    }
  }

  for (const field of fields) add({ path: [], repetitions: [] }, field.name, field);
  return { elements, leaves };
}

function physicalTypeOf(type: Primitive): number {
  switch (type.kind) {
    case 'boolean':
    case 'float':
    case 'double':
    case 'fixed':
      return Physical[type.kind];
    case 'int':
    case 'date':
      return Physical.int32;
    case 'long':
      return Physical.int64;
    case 'timestamp':
      return type.int96 ? Physical.int96 : Physical.int64;
    case 'time':
      return type.unit === 'millis' ? Physical.int32 : Physical.int64;
    case 'decimal':
      return type.size === null ? Physical.bytes : Physical.fixed;
    default:
      return Physical.bytes;
  }
}

/**
 * Fields 1 and 2 are the physical type and width, 5 the children, 6 the converted and 10 the logical type.
 */
function detailsOf(type: DataType): Struct {
  if (type.kind === 'record') return { field_5: type.fields.length };
  if (type.kind === 'array') return { field_5: 1, field_6: 3, field_10: { field_3: {} } };
  if (type.kind === 'map') return { field_5: 1, field_6: 1, field_10: { field_2: {} } };
  const physical = {
    field_1: physicalTypeOf(type),
    field_2: 'size' in type ? (type.size ?? undefined) : undefined,
  };
  return { ...physical, ...annotationOf(type) };
}

function annotationOf(type: Primitive): Struct {
  const unitOf = (unit: TimeUnit): Struct => (unit === 'millis' ? { field_1: {} } : { field_2: {} });
  switch (type.kind) {
    case 'string':
      return { field_6: 0, field_10: { field_1: {} } };
    case 'enum':
      return { field_6: 4, field_10: { field_4: {} } };
    case 'date':
      return { field_6: 6, field_10: { field_6: {} } };
    case 'decimal': {
      const { scale, precision } = type;
      return {
        field_6: 5,
        field_7: scale,
        field_8: precision,
        field_10: { field_5: { field_1: scale, field_2: precision } },
      };
    }
    case 'time':
      return {
        field_6: type.unit === 'millis' ? 7 : 8,
        field_10: { field_7: { field_1: true, field_2: unitOf(type.unit) } },
      };
    case 'timestamp':
      if (type.int96) return {};
      return {
        field_6: type.unit === 'millis' ? 9 : 10,
        field_10: { field_8: { field_1: type.utc, field_2: unitOf(type.unit) } },
      };
    default:
      return {};
  }
}
