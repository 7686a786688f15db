import { useState, type ReactNode } from 'react';
import { Field, jsonOf, listOf, numberOf, textOf } from '../components/field.tsx';
import type { SourceKind } from './labels.tsx';

export const isDatabase = (kind: SourceKind): boolean => kind === 'postgres' || kind === 'mysql';

/** The source that the fields describe. A database's lacks its table. */
export function sourceOf(kind: SourceKind, form: FormData): object {
  const text = (name: string) => textOf(form, name);
  // A secret can begin or end with a space.
  const secret = (form.get('secret') as string | null) ?? undefined;
  const tls = form.has('tls') && (text('ca') ? { ca: text('ca') } : true);
  const [user, servers] = [text('user'), listOf(form, 'servers')];
  if (isDatabase(kind))
    return {
      kind,
      host: text('host'),
      port: numberOf(form, 'port'),
      database: text('database'),
      user,
      password: secret,
      tls,
    };
  const messages = { kind, topic: text('topic'), format: text('format'), envelope: text('envelope') };
  const avro = {
    avroSchema: jsonOf(form, 'avroSchema', 'The Avro schema'),
    framing: form.has('framing') ? 'confluent' : undefined,
  };
  if (kind === 'rocketmq')
    return { ...messages, ...avro, nameServers: servers, accessKey: user, secretKey: user && secret };
  return {
    ...messages,
    ...avro,
    brokers: servers,
    tls,
    sasl: user && { mechanism: text('mechanism'), username: user, password: secret },
  };
}

export function SourceFields({ kind }: { kind: SourceKind }): ReactNode {
  const [hasTls, setTls] = useState(false);
  return (
    <>
      <div className="field-pair">
        {isDatabase(kind) ? (
          <DatabaseFields port={kind === 'mysql' ? 3306 : 5432} />
        ) : (
          <TopicFields isKafka={kind === 'kafka'} />
        )}
        <Field
          label={kind === 'rocketmq' ? 'Access key' : 'User'}
          hint={!isDatabase(kind) && 'If the broker asks for one.'}
        >
          <input name="user" autoComplete="off" required={isDatabase(kind)} />
        </Field>
        <Field label={kind === 'rocketmq' ? 'Secret key' : 'Password'}>
          <input name="secret" type="password" autoComplete="new-password" />
        </Field>
        {kind === 'kafka' && (
          <Field label="SASL mechanism">
            <select name="mechanism">
              {['SCRAM-SHA-512', 'SCRAM-SHA-256', 'PLAIN'].map((each) => (
                <option key={each}>{each}</option>
              ))}
            </select>
          </Field>
        )}
      </div>
      {kind !== 'rocketmq' && (
        <label className="switch">
          <input
            name="tls"
            type="checkbox"
            checked={hasTls}
            onChange={({ target }) => setTls(target.checked)}
          />{' '}
          Connect with TLS
        </label>
      )}
      {hasTls && (
        <Field
          label="Certificate authority"
          hint="In PEM format. Left blank, the system's authorities are trusted."
        >
          <textarea name="ca" className="mono" rows={3} />
        </Field>
      )}
      {!isDatabase(kind) && <MessageFields />}
    </>
  );
}

function DatabaseFields({ port }: { port: number }) {
  return (
    <>
      <Field label="Host">
        <input name="host" className="mono" required />
      </Field>
      <Field label="Port">
        <input name="port" type="number" required defaultValue={port} />
      </Field>
      <Field label="Database">
        <input name="database" required />
      </Field>
    </>
  );
}

function TopicFields({ isKafka }: { isKafka: boolean }) {
  return (
    <>
      <Field label={isKafka ? 'Brokers' : 'Name servers'} hint="HOST:PORT, with commas between them.">
        <input name="servers" className="mono" required />
      </Field>
      <Field label="Topic" hint="It is read from its first message.">
        <input name="topic" className="mono" required />
      </Field>
    </>
  );
}

function MessageFields() {
  const [format, setFormat] = useState('json');
  return (
    <>
      <div className="field-pair">
        <Field label="Format">
          <select name="format" value={format} onChange={({ target }) => setFormat(target.value)}>
            <option value="json">JSON</option>
            <option value="avro">Avro</option>
          </select>
        </Field>
        <Field label="Each message is">
          <select name="envelope">
            <option value="plain">A row</option>
            <option value="debezium">A change event of Debezium</option>
            <option value="canal">A change event of Canal</option>
            <option value="maxwell">A change event of Maxwell</option>
          </select>
        </Field>
      </div>
      {format === 'avro' && (
        <>
          <Field label="Avro schema">
            <textarea name="avroSchema" className="mono" rows={5} required />
          </Field>
          <label className="switch">
            <input name="framing" type="checkbox" /> Confluent&apos;s serializer wrote the messages
          </label>
        </>
      )}
    </>
  );
}
