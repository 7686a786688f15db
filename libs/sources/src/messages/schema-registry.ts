import { json } from 'node:stream/consumers';
import type { SchemaRegistry as Settings } from '@laketender/contracts/ingestion-sources';
import { guardedRequest } from '@laketender/security/guarded-request';
import { RecordError } from '@laketender/table-format/record/change';
import { isInputRow } from '@laketender/table-format/record/json';
import { z } from 'zod';
import { SourceError, withSourceInErrors } from '../source-error.ts';

const TIMEOUT_MS = 15_000;
const MAX_REFERENCES = 200;
const SCHEMA_NOT_FOUND = 40403;

const answerSchema = z.object({
  schema: z.string(),
  schemaType: z.string().default('AVRO'),
  references: z.array(z.object({ name: z.string(), subject: z.string(), version: z.number() })).nullish(),
});
type Answer = z.infer<typeof answerSchema>;

/** A client of Confluent's Schema Registry, or of one with the same API. */
export class SchemaRegistry {
  private readonly title: string;

  constructor(private readonly settings: Settings) {
    this.title = `The schema registry ${settings.url}`;
  }

  /**
   * Returns the Avro schema with its references inlined. Throws a `RecordError` if the id has no Avro schema.
   */
  async schemaOf(id: number): Promise<unknown> {
    const answer = await this.get(`schemas/ids/${id}`);
    if (!answer) throw new RecordError(`The registry has no schema with the id ${id}.`);
    if (answer.schemaType !== 'AVRO')
      throw new RecordError(`Its schema ${id} is of the type ${answer.schemaType}, and not Avro.`);
    const referenced = new Map<string, unknown>();
    const pending = [...(answer.references ?? [])];
    for (const { name, subject, version } of pending) {
      if (referenced.has(name)) continue;
      if (referenced.size >= MAX_REFERENCES)
        throw new RecordError(`Its schema ${id} refers to over ${MAX_REFERENCES} others.`);
      const found = await this.get(
        `subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`,
      );
      if (!found) throw new SourceError(`${this.title} lacks version ${version} of ${subject}.`);
      referenced.set(name, JSON.parse(found.schema));
      pending.push(...(found.references ?? []));
    }
    return withReferences(JSON.parse(answer.schema), referenced, '');
  }

  private get(path: string): Promise<Answer | null> {
    const { url, username, password = '' } = this.settings;
    const credentials = Buffer.from(`${username}:${password}`).toString('base64');
    return withSourceInErrors(this.title, async () => {
      const response = await guardedRequest(`${url.replace(/\/+$/, '')}/${path}`, {
        headers: {
          accept: 'application/vnd.schemaregistry.v1+json, application/json',
          ...(username !== undefined && { authorization: `Basic ${credentials}` }),
        },
        timeoutMs: TIMEOUT_MS,
      });
      const { statusCode: status = 0 } = response;
      // The body is never quoted in an error, since it may come from some other kind of server.
      const body: unknown = await json(response).catch(() => null);
      if (isInputRow(body) && body.error_code === SCHEMA_NOT_FOUND) return null;
      const { data } = answerSchema.safeParse(body);
      if (status === 200 && data) return data;
      const advice = [401, 403].includes(status) ? 'its username and password' : 'its URL';
      throw new SourceError(
        `${this.title} gave no schema for ${path}, with the status ${status}. Check ${advice}.`,
      );
    });
  }
}

/** Puts each referenced type's definition in the place of its first mention. */
function withReferences(node: unknown, referenced: Map<string, unknown>, outer: string): unknown {
  if (Array.isArray(node)) return node.map((branch) => withReferences(branch, referenced, outer));
  if (typeof node === 'string') {
    const name = [`${outer}.${node}`, node].find((each) => referenced.has(each));
    if (name === undefined) return node;
    const definition = referenced.get(name);
    referenced.delete(name);
    return withReferences(definition, referenced, '');
  }
  if (!isInputRow(node)) return node;
  const qualifier = typeof node.name === 'string' ? /^(.*)\./.exec(node.name)?.[1] : undefined;
  const namespace = qualifier ?? (typeof node.namespace === 'string' ? node.namespace : outer);
  const parts = Object.entries(node).map(([name, part]) => [
    name,
    ['type', 'fields', 'items', 'values'].includes(name) ? withReferences(part, referenced, namespace) : part,
  ]);
  return Object.fromEntries(parts);
}
