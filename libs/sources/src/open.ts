import type {
  DatabaseConnection,
  DatabaseSource,
  PostgresSource,
  Source,
  SourceTable,
} from '@laketender/contracts/ingestion-sources';
import type { OutboundHosts } from '@laketender/security/outbound-hosts';
import type { Database, TableDescription } from './database/database.ts';
import { DatabaseStream } from './database/database-stream.ts';
import { nameClashIn, type Target } from './database/target.ts';
import { messageDecoder } from './messages/decoder.ts';
import { QueueStream } from './messages/queue-stream.ts';
import { SampleStream } from './sample.ts';
import { SourceError, withSourceInErrors } from './source-error.ts';
import type { Decoder, Stream } from './stream.ts';

// Each client library is loaded only by a process that needs it.

/** `id` is the ingestion's id. `position` is null when the ingestion first starts. */
export async function openStream(
  source: Source,
  id: string,
  position: unknown,
  outbound: OutboundHosts,
  target: Target,
): Promise<Stream> {
  checkHosts(source, outbound);
  switch (source.kind) {
    case 'kafka': {
      const { KafkaTopic } = await import('./kafka/kafka-topic.ts');
      return new QueueStream(new KafkaTopic(source, outbound), source, position, target.key);
    }
    case 'rocketmq': {
      const { RocketMqTopic } = await import('./rocketmq/rocketmq-topic.ts');
      return new QueueStream(new RocketMqTopic(source, outbound), source, position, target.key);
    }
    case 'sample':
      return new SampleStream(source, position);
    default:
      return DatabaseStream.open(await openDatabase(source, id, target.key), source, position, target);
  }
}

/** Returns the decoder for a source's dead letters. A database's dead letters are Debezium change events. */
export function decoderOf(source: Source): Decoder {
  if (source.kind === 'kafka' || source.kind === 'rocketmq') return messageDecoder(source);
  return messageDecoder({ format: 'json', envelope: source.kind === 'sample' ? 'plain' : 'debezium' });
}

export function checkHosts(source: Source | DatabaseConnection, outbound: OutboundHosts): void {
  if (source.kind === 'sample') return;
  if ('registry' in source && source.registry) outbound.checkUrl(source.registry.url);
  if (source.kind === 'kafka' || source.kind === 'rocketmq')
    return outbound.checkServers((source.kind === 'kafka' ? source.brokers : source.nameServers).join());
  outbound.checkServers(`${source.host.includes(':') ? `[${source.host}]` : source.host}:${source.port}`);
}

/** Describes a source table. Throws if the server would not deliver the table's changes. */
export async function describeTable(source: DatabaseSource): Promise<TableDescription> {
  const database = await openDatabase(source, '', []);
  return withSourceInErrors(database.title, async () => {
    await database.checkSettings();
    const table = await database.describe();
    const clash = nameClashIn(table.columns);
    if (clash) throw new SourceError(`${database.title}: ${clash}.`);
    return table;
  }).finally(() => database.close());
}

export async function listTables(connection: DatabaseConnection): Promise<SourceTable[]> {
  return connection.kind === 'postgres'
    ? (await import('./postgres/catalog.ts')).listTables(connection)
    : (await import('./mysql/catalog.ts')).listTables(connection);
}

/** The bytes of log that an ingestion's replication slot holds back, or null if it has none. */
export async function heldBytesOf(source: PostgresSource, id: string): Promise<number | null> {
  return (await import('./postgres/slot.ts')).heldBytesOf(source, id);
}

/**
 * Removes the table from the ingestion's publication, if a migration has left it in a state where being
 * published makes its own updates and deletes fail.
 */
export async function protectSource(source: PostgresSource, id: string): Promise<void> {
  return (await import('./postgres/slot.ts')).protectSource(source, id);
}

export async function dropSlot(source: PostgresSource, id: string): Promise<void> {
  return (await import('./postgres/slot.ts')).dropSlot(source, id);
}

async function openDatabase(source: DatabaseSource, id: string, targetKey: string[]): Promise<Database> {
  return source.kind === 'postgres'
    ? new (await import('./postgres/postgres.ts')).Postgres(source, id, targetKey)
    : new (await import('./mysql/mysql.ts')).MySql(source, id);
}
