import { isUtf8 } from 'node:buffer';
import type { MessageSource } from '@laketender/contracts';
import { isInputRow, parseJson, RecordError, RefusedError, type InputRow } from '@laketender/table-format';
import type { Decoder } from '../stream.ts';
import { avroReader } from './avro.ts';
import { debeziumEvents } from './debezium.ts';
import { canalEvents, maxwellEvents } from './mysql-events.ts';

type Form = Pick<MessageSource, 'format' | 'envelope'> &
  Partial<Pick<MessageSource, 'avroSchema' | 'framing' | 'table'>>;

const ENVELOPES = { debezium: debeziumEvents, canal: canalEvents, maxwell: maxwellEvents };

/** Refuses a form that no message could be read in. */
export function messageDecoder({ format, envelope, avroSchema, framing, table }: Form): Decoder {
  if ((format === 'avro') !== (avroSchema !== undefined))
    throw new RefusedError('The format avro needs an avroSchema, and no other format takes one.');
  const avro = avroSchema === undefined ? undefined : avroReader(avroSchema, framing === 'confluent');
  const read = (payload: Buffer): InputRow => {
    if (payload.length === 0) throw new RecordError('The message is empty.');
    if (!avro && !isUtf8(payload)) throw new RecordError('It is not text in UTF-8.');
    const value = avro ? avro.read(payload) : parseJson(payload.toString());
    if (isInputRow(value)) return value;
    throw new RecordError('It is not a JSON object.');
  };
  if (envelope === 'plain')
    return (payload) => ({ changes: [{ op: 'upsert', row: read(payload) }], columns: avro?.columns });

  const after = avro?.columns.find(({ name }) => name === 'after')?.type;
  const columns = after?.kind === 'record' ? after.fields : undefined;
  const decode = ENVELOPES[envelope](table);
  // An empty message follows a delete, so that Kafka can forget the key.
  return (payload) => (payload.length === 0 ? { changes: [] } : { columns, ...decode(read(payload)) });
}
