import { sourceSchema, type Source } from '@laketender/contracts/ingestion-sources';
import { dropSourceSecrets } from '@laketender/store/encryption/source-secrets';
import { BadRequestException, UnprocessableEntityException } from '@nestjs/common';

const ADDRESSES = ['brokers', 'nameServers', 'host', 'port', 'tls'];

/**
 * Whether the change only qualifies a topic's `table`, with a fuller name or a pattern. An ingestion asks for
 * that when it finds several tables in its topic.
 */
function qualifiesTable(stored: Source, { table }: Record<string, unknown>): boolean {
  if (!('topic' in stored) || typeof table !== 'string') return false;
  return stored.table === undefined || table.includes('*') || table.endsWith(`.${stored.table}`);
}

/**
 * Applies a change to a stored source. Changing the address drops the stored secrets, so that they are never
 * sent to another address. The topic or table cannot change, since the ingestion's position belongs to it.
 */
export function changedSource(stored: Source, given: Record<string, unknown>): Source {
  const old: Record<string, unknown> = stored;
  const changes = (name: string): boolean =>
    name in given && JSON.stringify(given[name]) !== JSON.stringify(old[name]);
  const fixed = [
    'kind',
    'topic',
    'database',
    'schema',
    ...(qualifiesTable(stored, given) ? [] : ['table']),
  ].find(changes);
  if (fixed)
    throw new UnprocessableEntityException(`The ${fixed} of a source cannot change. Make a new ingestion.`);
  const { data, error } = sourceSchema.safeParse({
    ...(ADDRESSES.some(changes) ? dropSourceSecrets(stored) : stored),
    ...given,
  });
  const isPinned = data && 'framing' in data && data.framing === 'confluent' && !data.registry;
  if (isPinned && changes('avroSchema') && !('schemaId' in given))
    throw new UnprocessableEntityException(
      'A new avroSchema needs its schemaId, or a registry in its place.',
    );
  if (data) return data;
  throw new BadRequestException(
    error.issues.map(({ path, message }) => `${['source', ...path].join('.')}: ${message}`).join('; '),
  );
}
