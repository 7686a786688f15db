import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import avro from 'avsc';
import { onTestFinished } from 'vitest';

/** Answers as Confluent's Schema Registry does, on loopback, until the test ends. `answers` go by their paths. */
export async function startRegistry(answers: Record<string, { schema: unknown; references?: object[] }>) {
  const server = createServer(({ url, headers }, response) => {
    const found = answers[url!.replace(/\?.*/, '')];
    const isKnown = headers.authorization === `Basic ${btoa('reader:registry-secret')}`;
    response.statusCode = !isKnown ? 401 : found ? 200 : 404;
    const failure = { error_code: isKnown ? 40403 : 401 };
    response.end(
      JSON.stringify(isKnown && found ? { ...found, schema: JSON.stringify(found.schema) } : failure),
    );
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, username: 'reader', password: 'registry-secret' };
}

/** A value as Confluent's serializer writes it. */
export function framed(id: number, schema: unknown, value: unknown): Buffer {
  const lead = Buffer.alloc(5);
  lead.writeInt32BE(id, 1);
  return Buffer.concat([lead, avro.Type.forSchema(schema as avro.Schema).toBuffer(value)]);
}

export function recordOf(name: string, fields: Record<string, unknown>) {
  return {
    type: 'record',
    name,
    fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
  };
}
