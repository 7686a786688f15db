import { configurationSchema, type Configuration } from '@laketender/contracts/configuration';
import { BadRequestException } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';
import { CORE_SCHEMA, dump, load, mergeTag, YAMLException } from 'js-yaml';

export const YAML = 'application/yaml';
const ROUTE = '/api/v1/configuration';
/** Enough for 100,000 tables. */
const MAX_BYTES = 32 * 1024 * 1024;

export function acceptYamlOn(fastify: FastifyInstance): void {
  fastify.addHook('onRoute', (route) => {
    if (route.url === ROUTE) route.bodyLimit = MAX_BYTES;
  });
  fastify.addContentTypeParser(
    [YAML, 'application/x-yaml', 'text/yaml'],
    { parseAs: 'buffer' },
    (_request, body, done) => done(null, body),
  );
}

export function toYaml(configuration: Configuration): string {
  return dump(JSON.parse(JSON.stringify(configuration)), { lineWidth: -1 });
}

/** Parses and validates a configuration, given as YAML bytes or text, or as already parsed JSON. */
export function fromYaml(body: unknown): Configuration {
  const isText = typeof body === 'string' || Buffer.isBuffer(body);
  const { data, error } = configurationSchema.safeParse(isText ? parse(textOf(body)) : body);
  if (data) return data;
  throw new BadRequestException(
    error.issues
      .slice(0, 10)
      .map(({ path, message }) => `${path.join('.') || 'the document'}: ${message}`)
      .join('; '),
  );
}

/** Decodes the body as UTF-8 or UTF-16. Windows PowerShell saves redirected output as UTF-16. */
function textOf(body: string | Buffer): string {
  if (typeof body === 'string') return body;
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[body.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(body);
  } catch (cause) {
    throw new BadRequestException('The document is neither UTF-8 nor UTF-16.', { cause });
  }
}

function parse(text: string): unknown {
  try {
    return load(text, { schema: CORE_SCHEMA.withTags(mergeTag), maxAliases: 100_000 });
  } catch (cause) {
    if (!(cause instanceof YAMLException)) throw cause;
    // The exception's own message quotes the lines around the error, which may hold a webhook's URL.
    throw new BadRequestException(
      `The document is not YAML: ${cause.reason}${cause.mark ? `, in line ${cause.mark.line + 1}` : ''}.`,
      { cause },
    );
  }
}
