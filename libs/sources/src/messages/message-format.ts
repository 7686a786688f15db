import { isUtf8 } from 'node:buffer';
import { RefusedError } from '@laketender/common/errors';
import type { MessageSource } from '@laketender/contracts/ingestion-sources';
import { RecordError, type TypedColumn } from '@laketender/table-format/record/change';
import { parseJson } from '@laketender/table-format/record/json';
import { SourceError } from '../source-error.ts';
import { avroReader, type AvroReader } from './avro.ts';
import { SchemaRegistry } from './schema-registry.ts';
import type { TopicFacts } from './topic-facts.ts';

export type FormatSettings = Pick<MessageSource, 'format'> &
  Partial<Pick<MessageSource, 'avroSchema' | 'framing' | 'schemaId' | 'registry'>>;

/** Turns a message's bytes into a value. */
export interface MessageFormat {
  /** Fetches the schemas that these message keys or values refer to. */
  prepare?(payloads: Buffer[]): Promise<void>;
  read(payload: Buffer): { value: unknown; columns?: TypedColumn[] };
  /** Decodes a message key that has a schema of its own. */
  readKey?(key: Buffer): unknown;
}

/** The length of Confluent's header: a zero byte, and then the schema's id in the registry. */
const CONFLUENT_HEADER_BYTES = 5;

/** Throws if no message could be read with these settings. */
export function messageFormat(settings: FormatSettings, pins: TopicFacts): MessageFormat {
  const { format, avroSchema, framing, schemaId, registry } = settings;
  if (format === 'json') {
    if (avroSchema !== undefined || registry || schemaId !== undefined)
      throw new RefusedError('Only the format avro takes an avroSchema, a schemaId or a registry.');
    return { read: readJson };
  }
  if (registry) return registeredAvro(new SchemaRegistry(registry));
  if (avroSchema === undefined) throw new RefusedError('The format avro needs an avroSchema or a registry.');
  const reader = avroReader(avroSchema, 'The avroSchema');
  if (framing === 'confluent') return pinnedAvro(reader, schemaId, pins);
  if (schemaId !== undefined) throw new RefusedError('A schemaId needs the framing confluent.');
  return reader;
}

function readJson(payload: Buffer): { value: unknown } {
  if (!isUtf8(payload)) throw new RecordError('It is not text in UTF-8.');
  return { value: parseJson(payload.toString()) };
}

/**
 * Accepts messages of one schema id only. Avro's bytes do not name their fields, so a message of another
 * schema would often decode to wrong values.
 */
function pinnedAvro(reader: AvroReader, schemaId: number | undefined, pins: TopicFacts): MessageFormat {
  return {
    read(payload) {
      const id = requiredIdOf(payload);
      if (id !== (schemaId ?? id))
        throw new RecordError(
          `It has the schema id ${id}, and the avroSchema is that of ${schemaId}. Give the source a registry.`,
        );
      if (schemaId === undefined && id !== (pins.schemaId ?? id))
        throw new SourceError(
          `The topic has messages with the schema ids ${pins.schemaId} and ${id}, and the avroSchema can be that of only one. ` +
            'Give the source a registry, or the schemaId of its avroSchema.',
        );
      const read = reader.read(payload.subarray(CONFLUENT_HEADER_BYTES));
      pins.schemaId = id;
      return read;
    },
  };
}

function registeredAvro(registry: SchemaRegistry): MessageFormat {
  const readers = new Map<number, AvroReader | RefusedError>();
  const read: MessageFormat['read'] = (payload) => {
    const reader = readers.get(requiredIdOf(payload))!;
    if (reader instanceof RefusedError) throw reader;
    return reader.read(payload.subarray(CONFLUENT_HEADER_BYTES));
  };
  return {
    async prepare(payloads) {
      for (const [id, reader] of readers) if (reader instanceof RefusedError) readers.delete(id);
      for (const id of payloads.map(idOf)) {
        if (id === undefined || readers.has(id)) continue;
        try {
          readers.set(id, avroReader(await registry.schemaOf(id), `The schema ${id}`));
        } catch (error) {
          if (!(error instanceof RefusedError)) throw error;
          readers.set(id, error);
        }
      }
    },
    read,
    readKey: (key) => (idOf(key) === undefined ? undefined : read(key).value),
  };
}

/**
 * Returns the schema id in Confluent's header. No schema has the id 0, which is what the first bytes of a
 * small binary number would read as.
 */
function idOf(payload: Buffer): number | undefined {
  return (
    (payload.length >= CONFLUENT_HEADER_BYTES && payload[0] === 0 && payload.readUInt32BE(1)) || undefined
  );
}

function requiredIdOf(payload: Buffer): number {
  const id = idOf(payload);
  if (id === undefined) throw new RecordError("It does not begin as Confluent's serializer would have it.");
  return id;
}
