import { sourceSchema, type Source } from '@laketender/contracts';
import { BadRequestException, UnprocessableEntityException } from '@nestjs/common';

const SECRETS = ['password', 'secretKey', 'privateKey'];
const ADDRESSES = ['brokers', 'nameServers', 'host', 'port', 'tls'];

export function withoutSourceSecrets(source: Source): Record<string, unknown> & Pick<Source, 'kind'> {
  const json = JSON.stringify({ ...source, avroSchema: undefined }, (name, value: unknown) =>
    SECRETS.includes(name) ? undefined : value,
  );
  return {
    ...(JSON.parse(json) as Source),
    ...('avroSchema' in source && { avroSchema: source.avroSchema }),
  };
}

/** A stored secret never goes to another address. The position is of one topic or table, so that cannot change. */
export function changedSource(stored: Source, given: Record<string, unknown>): Source {
  const old: Record<string, unknown> = stored;
  const changes = (name: string): boolean =>
    name in given && JSON.stringify(given[name]) !== JSON.stringify(old[name]);
  const fixed = ['kind', 'topic', 'database', 'schema', 'table'].find(changes);
  if (fixed)
    throw new UnprocessableEntityException(`The ${fixed} of a source cannot change. Make a new ingestion.`);
  const { data, error } = sourceSchema.safeParse({
    ...(ADDRESSES.some(changes) ? withoutSourceSecrets(stored) : stored),
    ...given,
  });
  if (data) return data;
  throw new BadRequestException(
    error.issues.map(({ path, message }) => `${['source', ...path].join('.')}: ${message}`).join('; '),
  );
}
