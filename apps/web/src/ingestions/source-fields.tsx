import { useState, type ReactNode } from 'react';
import { Field } from '../components/field.tsx';
import type { SourceKind } from './labels.tsx';
import { isDatabase } from './source-of-form.ts';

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
  const [envelope, setEnvelope] = useState('plain');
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
          <select name="envelope" value={envelope} onChange={({ target }) => setEnvelope(target.value)}>
            <option value="plain">A row</option>
            <option value="debezium">A change event of Debezium</option>
            <option value="canal">A change event of Canal</option>
            <option value="maxwell">A change event of Maxwell</option>
          </select>
        </Field>
      </div>
      {envelope !== 'plain' && (
        <Field label="Source table" hint="If the topic has several, such as sales.orders or shard_*.orders.">
          <input name="table" className="mono" placeholder="The topic's only table" />
        </Field>
      )}
      {format === 'avro' && <AvroFields />}
    </>
  );
}

function AvroFields() {
  const [origin, setOrigin] = useState('given');
  const [isFramed, setFramed] = useState(false);
  return (
    <>
      <Field label="Schemas come from">
        <select value={origin} onChange={({ target }) => setOrigin(target.value)}>
          <option value="given">One schema, given here</option>
          <option value="registry">A schema registry</option>
        </select>
      </Field>
      {origin === 'registry' ? (
        <>
          <Field label="Registry URL" hint="Confluent's Schema Registry, or one with the same API.">
            <input name="registry" type="url" className="mono" required />
          </Field>
          <div className="field-pair">
            <Field label="Registry user">
              <input name="registryUser" autoComplete="off" />
            </Field>
            <Field label="Registry password">
              <input name="registryPassword" type="password" autoComplete="new-password" />
            </Field>
          </div>
        </>
      ) : (
        <>
          <Field label="Avro schema">
            <textarea name="avroSchema" className="mono" rows={5} required />
          </Field>
          <label className="switch">
            <input
              name="framing"
              type="checkbox"
              checked={isFramed}
              onChange={({ target }) => setFramed(target.checked)}
            />{' '}
            Confluent&apos;s serializer wrote the messages
          </label>
          {isFramed && (
            <Field label="Schema id" hint="Messages with another id become dead letters.">
              <input name="schemaId" type="number" min={1} required />
            </Field>
          )}
        </>
      )}
    </>
  );
}
