import { randomBytes } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { AuditEntry } from '@laketender/contracts/audit';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Client, NO_LOCK } from '../../../../testing/service/client.ts';
import { composeServices, PlainCompose } from '../../../../testing/service/compose.ts';
import { freePort } from '../../../../testing/service/free-port.ts';
import { eventually, type Program } from '../../../../testing/service/program.ts';
import { startPostgres } from '../../../../testing/service/servers.ts';
import { copyOfTable } from '../../../../testing/tables.ts';

const folder = (name: string) => realpathSync(mkdtempSync(join(tmpdir(), `laketender-${name}-`)));
const [warehouse, database] = [folder('warehouse'), folder('database')];
const secret = () => randomBytes(32).toString('hex');
const secrets = { POSTGRES_PASSWORD: secret(), REDIS_PASSWORD: secret(), LAKETENDER_ADMIN_TOKEN: secret() };
const variables = { ...secrets, LAKETENDER_WAREHOUSE: warehouse };

const running = new Map<string, Program>();
afterAll(async () => {
  await running.get('postgres')?.signal('SIGQUIT');
  await Promise.all([...running.values()].map((program) => program.dispose()));
  for (const each of [warehouse, database]) rmSync(each, { recursive: true, force: true });
});

it.each(Object.keys(variables))('has no default for %s', (name) => {
  expect(() => composeServices({ ...variables, [name]: undefined })).toThrow(name);
});

it('publishes only the API, on loopback, and gives no worker the admin token', () => {
  const { api, ...others } = composeServices(variables);
  expect(api!.ports).toMatchObject([{ host_ip: '127.0.0.1' }]);
  expect(Object.values(others).flatMap(({ ports }) => ports ?? [])).toEqual([]);
  expect(JSON.stringify(others)).not.toContain(secrets.LAKETENDER_ADMIN_TOKEN);
});

describe("the file's services, as plain processes", () => {
  const OURS = ['api', 'worker-default', 'worker-heavy'];
  let compose: PlainCompose;
  let api: Client;

  async function sql(text: string) {
    const client = new pg.Client(compose.environmentOf('api').DATABASE_URL);
    await client.connect();
    return client.query(text).finally(() => client.end());
  }
  const logOf = (name: string) =>
    running
      .get(name)!
      .output.trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line) as object);

  beforeAll(async () => {
    const ports = { 5432: await freePort(), 6379: await freePort(), 8080: await freePort() };
    compose = new PlainCompose(composeServices(variables), ports);
    const { POSTGRES_USER: name = '', POSTGRES_PASSWORD: password = '' } = compose.environmentOf('postgres');
    running.set('postgres', await startPostgres(database, ports[5432], { name, password }));
    running.set('redis', compose.runRedis());
    await eventually(() => ['postgres', 'redis'].forEach((each) => compose.checkHealth(each)));

    for (const each of OURS.slice(1)) running.set(each, compose.runLaketender(each));
    for (const each of OURS.slice(1)) await running.get(each)!.prints(/Taking jobs/);
    await sql(`
      INSERT INTO audit_entries (id, at, "actorKind", "actorName", action, outcome)
      SELECT gen_random_uuid(), now() - days * interval '1 day', 'system', 'past', days, 'succeeded'
      FROM unnest(ARRAY[364, 366]) days`);

    expect(() => compose.checkHealth('api')).toThrow();
    running.set('api', compose.runLaketender('api'));
    await running.get('api')!.prints(/Listening/);
    compose.checkHealth('api');
    api = new Client(`http://127.0.0.1:${ports[8080]}`, secrets.LAKETENDER_ADMIN_TOKEN);
  });

  it.each(['default', 'heavy'])('compact a table in the pool %s', async (pool) => {
    const path = copyOfTable('v9_mor_backlog', mkdtempSync(join(warehouse, pool)));
    const job = await api.finished(await api.compact(await api.register({ path, pool, lock: NO_LOCK })));
    expect(job, job.reason).toMatchObject({ state: 'succeeded' });
    expect(logOf(`worker-${pool}`)).toContainEqual(
      expect.objectContaining({ role: 'worker', jobId: job.id }),
    );
  });

  it('touch nothing outside the warehouse, and call no host', async () => {
    await api.expecting(403, 'POST', '/tables', { path: database });
    const path = copyOfTable('v9_mor_backlog', mkdtempSync(join(warehouse, 'locked')));
    const lock = { provider: 'zookeeper', servers: new URL(api.url).host };
    const refusal = await api.send('POST', '/tables', { path, lock });
    expect(refusal.body).toMatchObject({ status: 403, detail: expect.stringContaining('OUTBOUND_HOSTS') });
  });

  it('keep a year of the audit log, and record what they remove', async () => {
    const removal = { actor: { kind: 'system' }, outcome: 'succeeded', body: { entries: 1 } };
    await eventually(async () => expect(await api.all('/audit?actor=retention')).toMatchObject([removal]));
    expect(await api.all('/audit?actor=past')).toMatchObject([{ action: '364' }]);
  });

  it('believe no X-Forwarded-For, and give the log and the audit log the same request id', async () => {
    const headers = { 'x-forwarded-for': '192.0.2.1', 'x-request-id': 'r-1' };
    await api.expecting(201, 'POST', '/tokens', { name: 'spark', role: 'writer' }, headers);
    const request = { requestId: 'r-1', address: '127.0.0.1', status: 201 };
    expect(await api.all<AuditEntry>('/audit?action=tokens')).toMatchObject([request]);
    const line = expect.objectContaining({
      ...request,
      level: 'http',
      caller: 'admin',
      path: '/api/v1/tokens',
    });
    await eventually(() => expect(logOf('api')).toContainEqual(line));
  });

  it('stop on SIGTERM, and have logged only JSON and no secret', async () => {
    for (const name of OURS) {
      expect(await running.get(name)!.signal('SIGTERM')).toBe(0);
      expect(logOf(name)).toContainEqual(expect.objectContaining({ level: 'info', message: 'Stopping.' }));
      for (const value of Object.values(secrets)) expect(running.get(name)!.output).not.toContain(value);
    }
  });
});
