import { isInputRow, RecordError, type InputRow } from '@laketender/table-format';
import type { Decoded } from '../stream.ts';
import { NO_CHANGE, rememberingLast, rowIn, unknownOperation, type Envelope } from './change-events.ts';
import { conversionOf, type ConnectSchema } from './connect-types.ts';

/** What stands for a large value of PostgreSQL's that an update did not change. */
export const UNAVAILABLE = '__debezium_unavailable_value';
const UNAVAILABLE_FORMS: unknown[] = [UNAVAILABLE, Buffer.from(UNAVAILABLE).toString('base64')];

export const debeziumEvents: Envelope = (table) => {
  const typesOf = rememberingLast(typesIn);
  return (message) => {
    const hasSchema = 'schema' in message && 'payload' in message;
    if (hasSchema && message.payload === null) return NO_CHANGE;
    const event = hasSchema ? rowIn(message.payload, 'payload') : message;
    if (table !== undefined && isInputRow(event.source) && event.source.table !== table) return NO_CHANGE;
    if (!hasSchema || !isInputRow(message.schema)) return changeOf(event, (row) => row);
    const { columns, convert } = typesOf(message.schema);
    return { ...changeOf(event, convert), columns };
  };
};

export function changeOf({ op, before, after }: InputRow, convert: (row: InputRow) => InputRow): Decoded {
  if (op === 'd') return { changes: [{ op: 'delete', row: convert(rowIn(before, 'before')) }] };
  if (op !== 'c' && op !== 'u' && op !== 'r') unknownOperation(op, 'Debezium');
  const old = isInputRow(before) ? before : undefined;
  const row = rowIn(after, 'after');
  for (const name of op === 'u' ? Object.keys(row) : []) {
    if (!isUnavailable(row[name])) continue;
    const kept = old?.[name] ?? UNAVAILABLE;
    if (isUnavailable(kept))
      throw new RecordError(
        `The update leaves out the large value of ${name}. Give the source table REPLICA IDENTITY FULL.`,
      );
    row[name] = kept;
  }
  return { changes: [{ op: 'upsert', row: convert(row), before: old && convert(old) }] };
}

function isUnavailable(value: unknown): boolean {
  return UNAVAILABLE_FORMS.includes(
    Buffer.isBuffer(value) && value.length === UNAVAILABLE.length ? value.toString() : value,
  );
}

function typesIn(schema: ConnectSchema): Pick<Decoded, 'columns'> & { convert: (row: InputRow) => InputRow } {
  const fields = schema.fields?.find(({ field }) => field === 'after')?.fields ?? [];
  const conversions = fields.map((each) => ({ name: String(each.field), ...conversionOf(each) }));
  return {
    columns: conversions.flatMap(({ name, type }) => (type ? { name, type } : [])),
    convert(row) {
      const converted = { ...row };
      for (const { name, convert } of conversions)
        if (convert && (row[name] ?? null) !== null) converted[name] = convert(row[name]);
      return converted;
    },
  };
}
