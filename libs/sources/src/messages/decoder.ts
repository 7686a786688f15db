import type { MessageSource } from '@laketender/contracts/ingestion-sources';
import { RecordError, type InputRow, type TypedColumn } from '@laketender/table-format/record/change';
import { isInputRow } from '@laketender/table-format/record/json';
import type { Decoded, Decoder } from '../stream.ts';
import { NO_CHANGE } from './change-events.ts';
import { debeziumEvents } from './debezium.ts';
import { messageFormat, type FormatSettings } from './message-format.ts';
import { MessageKeys } from './message-keys.ts';
import { canalEvents, maxwellEvents } from './mysql-events.ts';
import { tableFilter } from './source-tables.ts';
import type { TopicFacts } from './topic-facts.ts';

type Settings = FormatSettings & Pick<MessageSource, 'envelope'> & Partial<Pick<MessageSource, 'table'>>;

const ENVELOPES = { debezium: debeziumEvents, canal: canalEvents, maxwell: maxwellEvents };

/** Throws if no message could be read with these settings. `keyFields` are the Hudi table's key fields. */
export function messageDecoder(settings: Settings, pins: TopicFacts = {}, keyFields: string[] = []): Decoder {
  const form = messageFormat(settings, pins);
  const read = (payload: Buffer): { row: InputRow; columns: TypedColumn[] | undefined } => {
    if (payload.length === 0) throw new RecordError('The message is empty.');
    const { value, columns } = form.read(payload);
    if (isInputRow(value)) return { row: value, columns };
    throw new RecordError(`It is not ${settings.format === 'json' ? 'a JSON object' : 'an Avro record'}.`);
  };
  const keys = new MessageKeys(keyFields, form, pins);
  const decodeRow = (payload: Buffer, key?: Buffer): Decoded => {
    if (key && payload.length === 0) return { changes: [keys.deleteOf(key)] };
    const { row, columns } = read(payload);
    if (key) keys.compare(key, row);
    return { changes: [{ op: 'upsert', row }], columns };
  };
  const prepare = form.prepare?.bind(form);
  if (settings.envelope === 'plain') return Object.assign(decodeRow, { prepare });

  const changesOf = ENVELOPES[settings.envelope](tableFilter(settings.table, pins));
  const decodeEvent = (payload: Buffer): Decoded => {
    // An empty message follows a delete, so that Kafka can forget the key.
    if (payload.length === 0) return NO_CHANGE;
    const { row, columns } = read(payload);
    const decoded = changesOf(row);
    const after = columns?.find(({ name }) => name === 'after')?.type;
    // Another table's event must not add its columns.
    return after?.kind === 'record' && decoded.changes.length > 0
      ? { columns: after.fields, ...decoded }
      : decoded;
  };
  return Object.assign(decodeEvent, { prepare });
}
