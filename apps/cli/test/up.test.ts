import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { IS_LONG, sampleOf } from '../../../testing/proof/form.ts';
import { childOf } from '../../../testing/service/children.ts';
import { Client } from '../../../testing/service/client.ts';
import { Program } from '../../../testing/service/program.ts';

// The tests share a data folder, since creating a database takes seconds. Its path is too long for a socket.
const top = mkdtempSync(join(tmpdir(), 'laketender-up-'));
const dataDir = join(top, `état d'un lac ${'x'.repeat(120)}`);
afterAll(() => rmSync(top, { recursive: true, force: true }));

function laketender(args: string[], env: NodeJS.ProcessEnv = {}) {
  const program = Program.laketender(args, env);
  onTestFinished(() => program.dispose());
  return program;
}

const up = (flags: string[] = [], env: NodeJS.ProcessEnv = {}) =>
  laketender(['up', '--port', '0', '--data-dir', dataDir, ...flags], env);

it('starts on an empty data folder, refuses a second start on it, and stops on Ctrl-C', async () => {
  const first = up();
  const api = await Client.of(first);
  expect(api.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect(statSync(join(dataDir, 'admin-token')).mode & 0o777).toBe(0o600);
  const second = up();
  expect(await second.ended).toBe(1);
  expect(second.output).toContain(`is in use by another Laketender (process ${first.pid})`);
  expect(await api.get('/me')).toMatchObject({ role: 'admin' });
  expect(await first.signalGroup('SIGINT')).toBe(0);
});

it.runIf(IS_LONG)('starts again after all of its processes are killed, and has lost no write', async () => {
  const first = up();
  const { token } = await (
    await Client.of(first)
  ).expecting<{ token: string }>(201, 'POST', '/tokens', { name: 'kept', role: 'viewer' });
  await first.signalGroup('SIGKILL');
  expect(await (await Client.of(up())).as(token).get('/me')).toMatchObject({ name: 'kept' });
});

it.runIf(IS_LONG)('fails, and says why, when its database dies', async () => {
  const program = up();
  await (await Client.of(program)).get('/jobs');
  process.kill(childOf(program, 'database-process'), 'SIGKILL');
  expect(await program.ended).toBe(1);
  expect(program.output).toContain('The embedded database stopped unexpectedly.');
});

it.runIf(IS_LONG)('stops in order though a client has stalled in the middle of a request', async () => {
  const program = up();
  const socket = connect(Number(new URL((await Client.of(program)).url).port), '127.0.0.1');
  socket.on('error', () => socket.destroy());
  const headers = 'Host: here\r\nContent-Type: application/json\r\nContent-Length: 9\r\nExpect: 100-continue';
  socket.write(`POST /api/v1/tables HTTP/1.1\r\n${headers}\r\n\r\n`);
  await once(socket, 'data');
  expect(await program.signalGroup('SIGINT'), program.output).toBe(0);
});

it('names a busy port', async () => {
  const squatter = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  const { port } = squatter.address() as AddressInfo;
  const program = up(['--port', String(port)]);
  expect(await program.ended).toBe(1);
  expect(program.output).toMatch(new RegExp(`^Port ${port} on 127.0.0.1 is in use.`));
});

it.runIf(IS_LONG)("honours the operator's own admin token, and does not print it", async () => {
  const program = up([], { LAKETENDER_ADMIN_TOKEN: 'our-own-secret' });
  const [, url = ''] = await program.prints(/Sign in at (\S+)\/ /);
  expect(await new Client(url, 'our-own-secret').get('/me')).toMatchObject({ role: 'admin' });
  expect(program.output).not.toContain('our-own-secret');
});

// They are refused before they connect.
const UNUSED_SERVERS = { DATABASE_URL: 'postgresql://db.invalid/db', REDIS_URL: 'redis://queue.invalid' };

const WRONG_CALLS: [string[], NodeJS.ProcessEnv, string][] = [
  [['up', '--port', '80808'], {}, '0 to 65535'],
  [['up'], { LAKETENDER_TABLE_ROOTS: 'tables' }, 'LAKETENDER_TABLE_ROOTS: tables'],
  [['api'], {}, 'DATABASE_URL must be a URL'],
  [['worker'], { DATABASE_URL: 'postgresql://127.0.0.1/db' }, 'REDIS_URL must be a URL'],
  [['api'], UNUSED_SERVERS, 'Set LAKETENDER_TABLE_ROOTS'],
  [['worker'], UNUSED_SERVERS, 'Set LAKETENDER_TABLE_ROOTS'],
  [['api'], { ...UNUSED_SERVERS, LAKETENDER_REDIS_SENTINELS: 'a' }, 'must be HOST:PORT'],
  [['api'], { ...UNUSED_SERVERS, LAKETENDER_REDIS_CA_FILE: 'ca.pem' }, 'starts with rediss://'],
  [['up'], { LAKETENDER_TRUSTED_PROXIES: 'true' }, 'not an IP address'],
  [['up'], { LAKETENDER_OIDC_ISSUER: 'http://sso.example' }, 'https://'],
  [['up'], { LAKETENDER_SECRET_KEY: 'short' }, 'at least 16 characters'],
  [
    ['up'],
    { LAKETENDER_LOG_LEVEL: 'loud', LAKETENDER_OBSERVE_SECONDS: '0' },
    'and is "0".\nLAKETENDER_LOG_LEVEL must be one of',
  ],
  [['worker', '--pool', 'a:b'], {}, '--pool must be'],
];

it.each(sampleOf(WRONG_CALLS, 3, 'wrong calls'))(
  'treats %j with %j as a wrong call',
  async (args, env, message) => {
    const program = laketender(args, env);
    expect(await program.ended).toBe(2);
    expect(program.output).toContain(message);
  },
);
