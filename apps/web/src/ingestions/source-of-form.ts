import type { DatabaseConnection, NewIngestion } from '../api/ingestions.ts';
import { choiceOf, jsonOf, listOf, numberOf, requiredTextOf, textOf } from '../components/field.tsx';
import type { SourceKind } from './labels.tsx';

export type DatabaseKind = DatabaseConnection['kind'];

type Topic = Extract<NewIngestion['source'], { topic: string }>;
type Mechanism = NonNullable<Extract<Topic, { kind: 'kafka' }>['sasl']>['mechanism'];

export function isDatabase(kind: SourceKind): kind is DatabaseKind {
  return kind === 'postgres' || kind === 'mysql';
}

export function databaseOf(kind: DatabaseKind, form: FormData): DatabaseConnection {
  return {
    kind,
    host: requiredTextOf(form, 'host'),
    port: numberOf(form, 'port'),
    database: requiredTextOf(form, 'database'),
    user: requiredTextOf(form, 'user'),
    password: secretOf(form, 'secret'),
    tls: tlsOf(form),
  };
}

export function topicOf(kind: Topic['kind'], form: FormData): Topic {
  const servers = listOf(form, 'servers') ?? [];
  const user = textOf(form, 'user');
  const secret = secretOf(form, 'secret');
  if (kind === 'rocketmq')
    return { kind, ...messagesOf(form), nameServers: servers, accessKey: user, secretKey: user && secret };
  const mechanism = choiceOf<Mechanism>(form, 'mechanism');
  const sasl = user ? { mechanism, username: user, password: secret } : undefined;
  return { kind, ...messagesOf(form), brokers: servers, tls: tlsOf(form), sasl };
}

function messagesOf(form: FormData) {
  const url = textOf(form, 'registry');
  const password = secretOf(form, 'registryPassword') || undefined;
  return {
    topic: requiredTextOf(form, 'topic'),
    format: choiceOf<Topic['format']>(form, 'format'),
    envelope: choiceOf<Topic['envelope']>(form, 'envelope'),
    avroSchema: jsonOf<Record<string, unknown>>(form, 'avroSchema', 'The Avro schema'),
    framing: form.has('framing') ? ('confluent' as const) : undefined,
    schemaId: numberOf(form, 'schemaId'),
    registry: url ? { url, username: textOf(form, 'registryUser'), password } : undefined,
    table: textOf(form, 'table'),
  };
}

function tlsOf(form: FormData): DatabaseConnection['tls'] {
  const ca = textOf(form, 'ca');
  return form.has('tls') && (ca ? { ca } : true);
}

/** A secret can begin or end with a space, so it is not trimmed. */
function secretOf(form: FormData, name: string): string | undefined {
  return (form.get(name) as string | null) ?? undefined;
}
