import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import type { PGlite } from '@electric-sql/pglite';
import { sourceSchema } from '@laketender/contracts/ingestion-sources';
import type { QueryOutcome } from '@laketender/contracts/query-work';
import { PrismaPg } from '@prisma/adapter-pg';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { missingSql } from '../../../scripts/schema-diff.js';
import { blankPGlite } from '../../../testing/service/blank-pglite.ts';
import { scratchFolder } from '../../../testing/tables.ts';
import { migrate } from '../src/connection/migrations.ts';
import { Multiplexer } from '../src/embedded/multiplexer.ts';
import { AnswerKey } from '../src/encryption/answer-key.ts';
import { Keyring } from '../src/encryption/keyring.ts';
import { StoredSecrets } from '../src/encryption/stored-secrets.ts';
import { PrismaClient } from '../src/generated/client.ts';
import { JobLogRepository } from '../src/repositories/job-log-repository.ts';
import { QueryRepository } from '../src/repositories/query-repository.ts';

const MIGRATIONS = fileURLToPath(new URL('../../../prisma/migrations', import.meta.url));

let db: PGlite;
let multiplexer: Multiplexer;
let address: pg.ClientConfig;
let pool: pg.Pool;

beforeAll(async () => {
  db = await blankPGlite();
  multiplexer = new Multiplexer(db, 'secret');
  address = {
    host: '127.0.0.1',
    port: await multiplexer.listen(),
    user: 'postgres',
    password: 'secret',
    ssl: false,
  };
  pool = new pg.Pool(address);
});

afterAll(async () => {
  await pool.end();
  await multiplexer.close();
  await db.close();
});

async function connect(change: pg.ClientConfig = {}) {
  const client = new pg.Client({ ...address, ...change });
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

describe('the multiplexer', () => {
  it('turns away a wrong password', async () => {
    await expect(connect({ password: 'guess!' })).rejects.toThrow('password authentication failed');
  });

  it('gives each of many clients its own answers, large ones and errors too', async () => {
    const ask = (n: number) =>
      pool.query('SELECT $1::text AS text, 1 / $2::int', [String(n).repeat(20_000), n % 7]).then(
        ({ rows }) => rows[0].text === String(n).repeat(20_000),
        (error: Error) => error.message,
      );
    const numbers = [...Array(100).keys()];
    expect(await Promise.all(numbers.map(ask))).toEqual(numbers.map((n) => n % 7 > 0 || 'division by zero'));
  });

  it('keeps other clients out of a transaction, and rolls it back when its client leaves', async () => {
    await pool.query('CREATE TABLE drafts (n int)');
    const [leaver, other] = [await connect(), await connect()];
    await leaver.query('BEGIN; INSERT INTO drafts VALUES (1)');
    const inserted = other.query('INSERT INTO drafts VALUES (2)');
    await leaver.query('INSERT INTO drafts VALUES (3)');
    await leaver.end();
    await inserted;
    expect((await pool.query('SELECT n FROM drafts')).rows).toEqual([{ n: 2 }]);
  });

  it('passes a notification to the client that listens', async () => {
    const listener = await connect();
    await listener.query('LISTEN news');
    const heard = once(listener, 'notification');
    await pool.query("SELECT pg_notify('news', $1)", ['hello']);
    expect(await heard).toMatchObject([{ channel: 'news', payload: 'hello' }]);
  });
});

describe('migrations', () => {
  const exists = async (name: string) =>
    (await pool.query('SELECT to_regclass($1) AS t', [name])).rows[0].t !== null;

  it('build exactly the Prisma schema', async () => {
    expect(await missingSql()).toBeUndefined();
  });

  it('end the grants of revoked tokens, and keep those of tokens that are yet to be issued', async () => {
    const old = await blankPGlite();
    onTestFinished(() => old.close());
    const names = readdirSync(MIGRATIONS).filter((name) => /^\d/.test(name));
    const teams = names.findIndex((name) => name.endsWith('_teams'));
    const apply = (name) => old.exec(readFileSync(`${MIGRATIONS}/${name}/migration.sql`, 'utf8'));
    for (const name of names.slice(0, teams)) await apply(name);
    await old.exec(`
      INSERT INTO tables (id, name, path, profile, pool, writer, observation, "observedAt", "nextObservationAt")
        VALUES (gen_random_uuid(), 't', '/t', 'olap', 'p', '{}', '{}', now(), now());
      INSERT INTO views (name, "tableId", masks, grants, "changedBy") SELECT 'v', id, '{}', '{live,revoked,later}', '' FROM tables;
      INSERT INTO tokens (id, name, role, hash) VALUES (gen_random_uuid(), 'live', 'reader', '');
      INSERT INTO audit_entries (id, "actorKind", action, outcome, body)
        SELECT gen_random_uuid(), 'token', 'POST /tokens', outcome, body FROM (VALUES ('succeeded', '{"name":"live"}'),
          ('succeeded', '{"name":"revoked"}'), ('denied', '{"name":"later","note":"\\u0000"}')) AS entries (outcome, body)`);
    await apply(names[teams]);
    expect((await old.query('SELECT grants FROM views')).rows).toEqual([{ grants: ['live', 'later'] }]);
  });

  it('apply once, all or none, and refuse a database that is newer or differs', async () => {
    await Promise.all([migrate(pool, MIGRATIONS), migrate(pool, MIGRATIONS)]);
    expect(await exists('jobs')).toBe(true);

    const newer = scratchFolder();
    cpSync(MIGRATIONS, newer, { recursive: true });
    const add = (name: string, sql: string) => {
      mkdirSync(`${newer}/${name}`, { recursive: true });
      writeFileSync(`${newer}/${name}/migration.sql`, sql);
    };
    add('9_first', 'CREATE TABLE first (n int);');
    add('9_second', 'CREATE TABEL second (n int);');
    await expect(migrate(pool, newer)).rejects.toThrow('Migration 9_second failed: syntax error');
    expect(await exists('first')).toBe(false);

    add('9_second', 'CREATE TABLE second (n int);');
    await migrate(pool, newer);
    expect(await exists('first')).toBe(true);
    await expect(migrate(pool, MIGRATIONS)).rejects.toThrow('Run a newer Laketender');

    add('9_second', 'CREATE TABLE second (n bigint);');
    await expect(migrate(pool, newer)).rejects.toThrow('9_second was changed');
  });
});

it('keeps the start and the end of a long log, across attempts, and stores any text', async () => {
  const client = new PrismaClient({ adapter: new PrismaPg(pool) });

  const table = {
    name: 't',
    path: '/t',
    profile: 'observe',
    pool: 'p',
    writer: {},
  };
  const { id } = await client.job.create({
    data: {
      table: { create: table },
      service: 'compaction',
      dryRun: false,
      request: {},
      pool: 'p',
      requestedBy: 'me',
      reason: '',
    },
  });
  const logs = new JobLogRepository(client);
  const first = await logs.writerFor({ id, attempts: 1 });
  first.add(`\0${'😀'.repeat(5000)}`);
  for (let line = 2; line <= 1500; line++) first.add(`line ${line}`);
  await first.flush();
  const second = await logs.writerFor({ id, attempts: 2 });
  for (let line = 1501; line <= 30_000; line++) second.add(`line ${line}`);
  await second.flush();

  const lines = await logs.read(id, 0, 10_000);
  expect(lines).toHaveLength(5000);
  expect(lines[0]?.text).toBe(`\uFFFD${'😀'.repeat(999)}…`);
  expect([lines[999], lines[1000], lines[4999]]).toMatchObject([
    { number: 1000, attempt: 1, text: 'line 1000' },
    { number: 26_001, attempt: 2, text: 'line 26001' },
    { number: 30_000 },
  ]);
});

describe('stored secrets', () => {
  const [OLD, NEW] = ['the-old-key-of-this-test', 'the-new-key-of-this-test'];
  const source = sourceSchema.parse({
    kind: 'kafka',
    brokers: ['127.0.0.1:9'],
    topic: 't',
    sasl: { mechanism: 'PLAIN', username: 'me', password: 'encrypted:v1:00000000:hush-1' },
    registry: { url: 'http://127.0.0.1:9', password: 'hush-2' },
    tls: { privateKey: '-----BEGIN hush-3' },
    avroSchema: { password: 'a name in a schema' },
  });

  it('are encrypted, rotated, kept from a wrong key, and discarded only on request', async () => {
    const client = new PrismaClient({ adapter: new PrismaPg(pool) });
    const under = (...keys: string[]) => new StoredSecrets(client, new Keyring(keys));
    const stored = async () => ({
      ingestion: await client.ingestion.findFirstOrThrow(),
      webhooks: await client.webhook.findMany(),
      secrets: await client.secret.findMany(),
    });

    const table = { name: 's', path: '/s', profile: 'observe', pool: 'p', writer: {} };
    await client.ingestion.create({
      data: {
        name: 'orders',
        table: { create: table },
        source: under().encryptSource(source),
        settings: {},
        createdBy: 'me',
      },
    });
    await client.webhook.create({
      data: { name: 'ops', url: 'http://127.0.0.1:9/hush-4', secret: 'whsec_hush-5', format: 'json' },
    });
    expect(await under().reencrypt()).toEqual({ changed: 0, discarded: [] });
    const maskKey = await under().maskKey();

    expect(await under(OLD).reencrypt()).toMatchObject({ changed: 3 });
    const encrypted = await stored();
    expect(JSON.stringify(encrypted)).not.toMatch(new RegExp(`hush|${maskKey}`));
    expect(encrypted.ingestion.source).toMatchObject({ avroSchema: { password: 'a name in a schema' } });
    await expect(under(NEW).reencrypt()).rejects.toThrow('is not the key');
    await expect(under().reencrypt()).rejects.toThrow('is not set');
    expect(await under(OLD, NEW).reencrypt()).toMatchObject({ changed: 0 });
    expect(await stored()).toEqual(encrypted);

    expect(await under(NEW, OLD).reencrypt()).toMatchObject({ changed: 3 });
    const [rotated, secrets] = [await stored(), under(NEW)];
    expect(await secrets.maskKey()).toBe(maskKey);
    expect(secrets.decryptSource(rotated.ingestion.source)).toEqual(source);
    const { url } = rotated.webhooks[0]!;
    expect(secrets.keyring.decrypt(url, 'webhook URL')).toBe('http://127.0.0.1:9/hush-4');
    expect(() => secrets.keyring.decrypt(url, 'source secret')).toThrow('is damaged');
    expect(() => secrets.keyring.decrypt(url.slice(0, -4), 'webhook URL')).toThrow('is damaged');

    expect((await under(OLD).reencrypt({ discardUnreadable: true })).discarded).toHaveLength(3);
    const rest = await stored();
    expect(rest.webhooks).toEqual([]);
    expect(under().decryptSource(rest.ingestion.source)).toHaveProperty('sasl', {
      mechanism: 'PLAIN',
      username: 'me',
    });
    expect(await under(OLD).maskKey()).not.toBe(maskKey);
  });
});

it('stores an answer that only its caller can decrypt, and none that nobody waits for', async () => {
  const client = new PrismaClient({ adapter: new PrismaPg(pool) });
  const key = new AnswerKey();
  const outcome: QueryOutcome = { result: { kind: 'error', cause: 'invalid', message: 'hush' }, read: [] };
  const ids: string[] = [];
  for (const answerKey of [key.publicKey, null]) {
    const { id } = await client.query.create({
      data: { owner: 'me', order: {}, state: 'running', answerKey },
    });
    await new QueryRepository(client).finish(id, outcome);
    ids.push(id);
  }
  expect(await client.query.findMany()).toMatchObject(ids.map(() => ({ state: 'failed', error: null })));
  const answers = await client.queryAnswer.findMany();
  expect(answers.map(({ queryId }) => queryId)).toEqual([ids[0]]);
  const { encrypted, queryId } = answers[0]!;
  expect(Buffer.from(encrypted).includes('hush')).toBe(false);
  expect(JSON.parse(key.decrypt(encrypted, queryId))).toEqual(outcome);
  expect(() => new AnswerKey().decrypt(encrypted, queryId)).toThrow();
});
