/**
 * Shorthand for declaring Hudi's Avro records. Hudi matches them by namespace, record name and field name.
 */

export type Declared = string | object;

/** Declares a record in which every field is nullable and defaults to null. */
export function modelRecord(name: string, fields: Record<string, Declared>): object {
  return {
    type: 'record',
    name,
    namespace: 'org.apache.hudi.avro.model',
    fields: Object.entries(fields).map(([field, type]) => ({
      name: field,
      type: ['null', type],
      default: null,
    })),
  };
}

export function arrayOf(items: Declared): object {
  return { type: 'array', items };
}

export function mapOf(values: Declared): object {
  return { type: 'map', values };
}
