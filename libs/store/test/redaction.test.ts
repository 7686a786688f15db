import { expect, it } from 'vitest';
import { redact, withoutSecrets } from '../src/text/redaction.ts';

it.each<[string, unknown]>([
  ['a field by its name', { a: [{ clientSecret: 'hush' }] }],
  ['headers', { headers: { 'x-anything': 'hush' } }],
  ['a dotted property', { 'fs.s3a.access.key': 'hush' }],
  ["a webhook's path", { url: 'https://hooks.example/services/hush' }],
  ["a URL's query", 'https://hooks.example?sig=hush'],
  ["a URL's password", 'postgresql://me:hu@hush@db/lake'],
  ['a pasted line', { settings: 'fs.s3a.secret.key=hush' }],
  ['a pasted document', 'alerts:\n  - hush'],
  ['a token anywhere', { name: `lt_hush${'a'.repeat(39)}` }],
  ['bytes', Buffer.from('hush')],
])('removes %s', (_name, value) => {
  expect(JSON.stringify(redact(value))).not.toMatch(/hush|104,/);
});

it('keeps what is no secret', () => {
  const body = {
    path: 's3://lake/tokens/trips',
    key: 'trip_id',
    lock: { provider: 'none' },
    paused: true,
    n: 1,
  };
  expect(redact(body)).toEqual(body);
});

it('keeps the rest of a message', () => {
  expect(
    withoutSecrets('Cannot reach redis://:hush@queue:6379, or https://sso.example/auth?code=hush now'),
  ).toBe('Cannot reach redis://[removed]@queue:6379, or https://sso.example/auth?[removed] now');
});
