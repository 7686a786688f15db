import { UnsupportedError } from '@laketender/common/errors';
import { parseSchema, withMetaFields, type TableSchema } from '@laketender/table-format/avro/table-schema';
import type { TableShape } from '../merge/table-shape.ts';

const MODE_PROPERTY = 'hoodie.table.cdc.supplemental.logging.mode';

/**
 * Returns the Avro schema of the table's change data files, which depends on its supplemental logging mode.
 * Flink reads the fields by position.
 */
export function changeSchemaOf({ table, schema }: TableShape): TableSchema {
  const file = table.storage.describe('.hoodie/hoodie.properties');
  const row = JSON.parse(withMetaFields(schema, []).text) as { name: string; namespace?: string };
  const rowName = row.namespace && !row.name.includes('.') ? `${row.namespace}.${row.name}` : row.name;
  const optional = (name: string, type: unknown = 'string'): object => ({
    name,
    type: ['null', type],
    doc: '',
    default: null,
  });
  const recordOf = (name: string, namespace: string | undefined, fields: object[]): TableSchema =>
    parseSchema(JSON.stringify({ type: 'record', name, namespace, fields }), file);

  const mode = table.config.properties.get(MODE_PROPERTY)?.trim().toUpperCase() ?? 'DATA_BEFORE_AFTER';
  switch (mode) {
    case 'OP_KEY_ONLY':
      return recordOf(
        'Record',
        undefined,
        ['op', 'record_key'].map((name) => ({ name, type: ['string', 'null'] })),
      );
    case 'DATA_BEFORE':
      return recordOf('CDC', row.namespace, [
        optional('op'),
        optional('record_key'),
        optional('before', row),
      ]);
    case 'DATA_BEFORE_AFTER':
      return recordOf('CDC', row.namespace, [
        optional('op'),
        optional('ts_ms'),
        optional('before', row),
        optional('after', rowName),
      ]);
    default:
      throw new UnsupportedError(`${file}: ${MODE_PROPERTY}=${mode} is not supported.`);
  }
}
