import type { InputRow, LogPosition, RowChange } from '@laketender/table-format/record/change';
import { isInputRow, numeralOf } from '@laketender/table-format/record/json';
import type { Decoded } from '../stream.ts';
import {
  logPositionOf,
  NO_CHANGE,
  memoizeLast,
  rowIn,
  unknownOperation,
  type Envelope,
} from './change-events.ts';
import { conversionOf, variableDecimalOf, type ConnectSchema } from './connect-types.ts';

/** Debezium's placeholder for a large PostgreSQL value that an update did not change. */
const UNAVAILABLE = '__debezium_unavailable_value';
const UNAVAILABLE_BYTES = Buffer.from(UNAVAILABLE);
const UNAVAILABLE_TEXTS = new Set([
  UNAVAILABLE,
  ...(['base64', 'base64url', 'hex'] as const).map((encoding) => UNAVAILABLE_BYTES.toString(encoding)),
  // The placeholder as an hstore in JSON, and as the UUID that Java derives from its bytes.
  JSON.stringify({ [UNAVAILABLE]: UNAVAILABLE }),
  'b68a35a7-17ad-35b3-af2a-ae46edb4545a',
]);

export const debeziumEvents: Envelope = (isWanted) => {
  const typesOf = memoizeLast(typesIn);
  return (message) => {
    const hasSchema = 'schema' in message && 'payload' in message;
    if (hasSchema && message.payload === null) return NO_CHANGE;
    const event = hasSchema ? rowIn(message.payload, 'payload') : message;
    const { source, op } = event;
    if (op === 'm' || (isInputRow(source) && !isWanted(source.db, source.schema, source.table)))
      return NO_CHANGE;
    const types = hasSchema && isInputRow(message.schema) ? typesOf(message.schema) : undefined;
    const { changes } = changeOf(event, types?.convert ?? withDecimals);
    // A snapshot's row can be older than a change that the log has before the snapshot's position.
    const position = isInputRow(source) && op !== 'r' ? positionIn(source) : undefined;
    return {
      changes: changes.map((change): RowChange => ({ ...change, event: { position } })),
      ...(types && { columns: types.columns }),
    };
  };
};

function changeOf({ op, before, after }: InputRow, convert: (row: InputRow) => InputRow): Decoded {
  if (op === 'd') return { changes: [{ op: 'delete', row: convert(rowIn(before, 'before')) }] };
  if (op !== 'c' && op !== 'u' && op !== 'r') unknownOperation(op, 'Debezium');
  const old = isInputRow(before) ? before : undefined;
  const row = { ...rowIn(after, 'after') };
  const unchanged: string[] = [];
  // An update of the key comes as a delete and an insert, so an insert can leave a value out too.
  for (const name of op === 'r' ? [] : Object.keys(row)) {
    if (!isUnavailable(row[name])) continue;
    const kept = old?.[name];
    row[name] = isBlank(kept) || isUnavailable(kept) ? null : kept;
    if (row[name] === null) unchanged.push(name);
  }
  return { changes: [{ op: 'upsert', row: convert(row), before: old && convert(old), unchanged }] };
}

/**
 * Whether the value is Debezium's placeholder. A list of numbers holds the placeholder's bytes, and any other
 * list or map holds it as the only item.
 */
function isUnavailable(value: unknown): boolean {
  if (typeof value === 'string') return value.length < 100 && UNAVAILABLE_TEXTS.has(value);
  if (Buffer.isBuffer(value)) return value.equals(UNAVAILABLE_BYTES);
  if (!Array.isArray(value)) return isInputRow(value) && value[UNAVAILABLE] === UNAVAILABLE;
  if (value.length === 1) return isUnavailable(value[0]);
  return (
    value.length === UNAVAILABLE.length &&
    value.every((item, i) => numeralOf(item) === String(UNAVAILABLE_BYTES[i]))
  );
}

/** Whether the value is one that `before` holds for a column that the log leaves out. */
function isBlank(value: unknown): boolean {
  if (typeof value === 'object' && value !== null) return isEmpty(value);
  return value === undefined || value === null || value === '';
}

function isEmpty(value: object): boolean {
  return Array.isArray(value) || Buffer.isBuffer(value)
    ? value.length === 0
    : Object.keys(value).length === 0;
}

function positionIn({ lsn, file, pos, ts_ms: time }: InputRow): LogPosition | undefined {
  return typeof file === 'string' ? logPositionOf([file, pos], time) : logPositionOf([lsn], time);
}

/** Decodes variable-scale decimals, the only type that can be recognised without a schema. */
function withDecimals(row: InputRow): InputRow {
  const isDecimal = (value: unknown): boolean =>
    isInputRow(value) &&
    Number.isInteger(value.scale) &&
    typeof value.value === 'string' &&
    Object.keys(value).length === 2;
  if (!Object.values(row).some(isDecimal)) return row;
  return Object.fromEntries(
    Object.entries(row).map(([name, value]) => [name, isDecimal(value) ? variableDecimalOf(value) : value]),
  );
}

function typesIn(schema: ConnectSchema): Pick<Decoded, 'columns'> & { convert: (row: InputRow) => InputRow } {
  const fields = schema.fields?.find(({ field }) => field === 'after')?.fields ?? [];
  const { convert } = conversionOf({ type: 'struct', fields });
  return {
    columns: fields.flatMap((each) => {
      const { type } = conversionOf(each);
      return type ? { name: String(each.field), type } : [];
    }),
    convert: (row) => convert!(row) as InputRow,
  };
}
