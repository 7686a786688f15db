import { sourceSchema, type Source } from '@laketender/contracts';
import { dropSourceSecrets } from '@laketender/store';
import { BadRequestException, UnprocessableEntityException } from '@nestjs/common';

const ADDRESSES = ['brokers', 'nameServers', 'host', 'port', 'tls'];

/** A topic's table can be named more exactly, or as a pattern, as an ingestion asks for when it finds several. */
function qualifiesTable(stored: Source, { table }: Record<string, unknown>): boolean {
  if (!('topic' in stored) || typeof table !== 'string') return false;
  return stored.table === undefined || table.includes('*') || table.endsWith(`.${stored.table}`);
}

/** A stored secret never goes to another address. The position is of one topic or table, so that cannot change. */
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
