import type { AuditEntry } from '@laketender/contracts/audit';
import type { Problem } from '@laketender/contracts/problem';
import type { Session, SignInStart, SignOut, StartedSession } from '@laketender/contracts/sessions';
import type { IssuedToken, Role, Token } from '@laketender/contracts/tokens';
import { afterAll, describe, expect, it } from 'vitest';
import { Client } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { TestProvider } from '../../../testing/service/identity-provider.ts';
import { eventually } from '../../../testing/service/program.ts';

const LIMITS = { token: 300, anonymous: 250, failures: 20 };

// No test follows a redirect to the public URL.
const provider = await TestProvider.start('https://lake.example');
afterAll(() => provider.stop());
const service = Deployment.forThisFile()
  .observingRarely()
  .withEnv({
    ...provider.env,
    LAKETENDER_TRUSTED_PROXIES: '127.0.0.1',
    LAKETENDER_RATE_LIMIT: String(LIMITS.token),
    LAKETENDER_ANONYMOUS_RATE_LIMIT: String(LIMITS.anonymous),
  });

const ROLES: Role[] = ['writer', 'reader', 'viewer', 'operator', 'admin'];
const MAY_CALL: Record<string, (Role | 'nobody')[]> = {
  public: ['nobody', ...ROLES],
  any: ROLES,
  writer: ['writer', 'operator', 'admin'],
  reader: ['reader', 'viewer', 'operator', 'admin'],
  viewer: ['viewer', 'operator', 'admin'],
  operator: ['operator', 'admin'],
  admin: ['admin'],
};

const issue = (name: string, role: Role, expiresAt?: Date) =>
  service.api.expecting<IssuedToken>(201, 'POST', '/tokens', { name, role, expiresAt });
const page = (path: string) => fetch(service.api.url + path);
const audit = (query: string) => service.api.all<AuditEntry>(`/audit?${query}`, 1000);
/** We are the trusted proxy, so we say whose request we pass on. */
const from = (address: string) => ({ 'x-forwarded-for': address });
const logged = () => service.programs.map(({ output }) => output.replace(/Sign in: .*/, '')).join('');

async function routes() {
  const { paths } = (await (await page('/api/openapi.json')).json()) as {
    paths: Record<string, Record<string, { 'x-role'?: string }>>;
  };
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { 'x-role': role = '' }]) => ({
      method: method.toUpperCase(),
      path,
      role,
      changes: method !== 'get' && !/\/(hints|previews?|check)$/.test(path),
    })),
  );
}

describe('every route in the OpenAPI document', () => {
  it('declares a role: operator or admin to change anything, and public only for probes and signing in', async () => {
    const all = await routes();
    const named = (some: typeof all) => some.map(({ method, path }) => `${method} ${path}`).sort();
    expect(all.filter(({ role }) => !(role in MAY_CALL))).toEqual([]);
    expect(named(all.filter(({ role }) => role === 'public'))).toEqual([
      'GET /api/v1/sign-in',
      'GET /api/v1/sign-in/oidc',
      'GET /healthz',
      'GET /metrics',
      'GET /readyz',
      'POST /api/v1/sessions',
    ]);
    expect(
      named(all.filter(({ changes, role }) => changes && role !== 'operator' && role !== 'admin')),
    ).toEqual([
      'POST /api/v1/query',
      'POST /api/v1/sessions',
      'POST /api/v1/sign-out',
      'POST /api/v1/tables/{id}/gate',
    ]);
    expect(all.filter(({ path, role }) => /\/(tokens|audit)/.test(path) && role !== 'admin')).toEqual([]);
  });

  it.each<Role | 'nobody'>(['nobody', ...ROLES])(
    'admits or refuses %s as it declares, and audits each change',
    async (role) => {
      const token = role === 'nobody' ? undefined : (await issue(`walk-${role}`, role)).token;
      const address = `192.0.2.${100 + MAY_CALL.public!.indexOf(role)}`;
      const expected: object[] = [];

      for (const { method, path, role: needed, changes } of await routes()) {
        const response = await fetch(service.api.url + path.replace(/\{\w+\}/g, () => crypto.randomUUID()), {
          method,
          headers: { ...from(address), ...(token && { authorization: `Bearer ${token}` }) },
        });
        // A stream of events has no end.
        await response.body?.cancel();
        const { status } = response;
        const allowed = MAY_CALL[needed]?.includes(role);
        const admitted = [200, 201, 202, 204, 400, 404, 409, 415, 422];
        expect(allowed ? admitted : [token ? 403 : 401], `${method} ${path}`).toContain(status);
        if (!changes) continue;
        expected.unshift({
          action: `${method} ${path.replace('/api/v1', '')}`,
          actor: token ? { kind: 'token', name: `walk-${role}`, role } : { kind: 'anonymous' },
          outcome: !allowed ? 'denied' : status < 400 ? 'succeeded' : 'failed',
          status,
          requestId: response.headers.get('x-request-id'),
        });
      }
      expect((await audit('')).filter((entry) => entry.address === address)).toMatchObject(expected);
    },
  );
});

describe('a token', () => {
  const listed = async (id: string) =>
    (await service.api.all<Token>('/tokens', 4)).find((item) => item.id === id);

  it('is shown once, has its last use listed, and stops working when it is revoked', async () => {
    const { token, ...issued } = await issue('airflow', 'operator');
    expect(issued).toMatchObject({ name: 'airflow', expiresAt: null, lastUsedAt: null });
    expect(await service.api.as(token).get('/me')).toEqual({ name: 'airflow', role: 'operator' });
    expect(await listed(issued.id)).toEqual({ ...issued, lastUsedAt: expect.any(String) });
    await service.api.expecting(409, 'POST', '/tokens', { name: 'airflow', role: 'viewer' });

    await service.api.expecting(204, 'DELETE', `/tokens/${issued.id}`);
    const refused = await service.api.as(token).send('GET', '/me');
    expect(refused.status).toBe(401);
    expect(refused.headers.get('www-authenticate')).toBe('Bearer');
    expect(JSON.stringify(await audit('')) + logged()).not.toContain(token);
  });

  it('stops working when it expires, and says so', async () => {
    const lasting = await issue('lasting', 'viewer', new Date(Date.now() + 3_600_000));
    await service.api.as(lasting.token).get('/me');
    const brief = await eventually(() => issue('brief', 'viewer', new Date(Date.now() + 1500)));
    const refusal = await eventually(() => service.api.as(brief.token).expecting<Problem>(401, 'GET', '/me'));
    expect(refusal.detail).toContain(`expired at ${brief.expiresAt}`);
  });
});

describe('the audit log', () => {
  it("tells a table's story by its id, with who did what and why it failed", async () => {
    const operator = service.api.as((await issue('olga', 'operator')).token);
    const viewer = service.api.as((await issue('victor', 'viewer')).token);
    const path = service.copyOf('v9_mor_backlog');
    const { id } = await operator.register({ path });
    await viewer.expecting(403, 'PATCH', `/tables/${id}`, { paused: true });
    await operator.expecting(409, 'POST', `/tables/${id}/jobs`, { service: 'compaction' });
    await operator.expecting(204, 'DELETE', `/tables/${id}`);

    const story = await audit(`target=${id}`);
    expect(story).toMatchObject([
      { action: 'DELETE /tables/{id}', outcome: 'succeeded', path: `/api/v1/tables/${id}`, body: null },
      { action: 'POST /tables/{id}/jobs', outcome: 'failed', detail: expect.stringContaining('lock') },
      { action: 'PATCH /tables/{id}', outcome: 'denied', actor: { name: 'victor' }, body: { paused: true } },
      { action: 'POST /tables', outcome: 'succeeded', actor: { name: 'olga' }, body: { path }, resultId: id },
    ]);
    expect(await service.api.all(`/audit?actor=olga`, 2)).toEqual([story[0], story[1], story[3]]);
    expect(await audit(`target=${id}&outcome=denied`)).toEqual([story[2]]);
    expect(await audit(`target=${id}&action=/JOBS`)).toEqual([story[1]]);
    expect(await audit(`target=${id}&since=${story[3]!.at}&until=2999-01-01T00:00:00Z`)).toEqual(story);
    expect(await audit(`target=${id}&until=${story[3]!.at}`)).toEqual([]);
  });

  it('keeps no secret, and stores text that PostgreSQL cannot', async () => {
    const viewer = service.api.as((await issue('careless', 'viewer')).token);
    const body = { url: 'https://hooks.example/T0/hush1', secret: 'hush2', note: 'a\0\ud800' };
    await viewer.expecting(403, 'POST', '/tokens?password=hush3', body);
    await service.api.expecting(400, 'POST', '/tokens', { sekret: 'hush4' });
    expect(await audit('actor=careless')).toMatchObject([{ body: { secret: '[removed]', note: body.note } }]);
    expect(JSON.stringify(await audit('')) + logged()).not.toContain('hush');
  });
});

describe('signing in with OpenID Connect', () => {
  async function authorize(account: string) {
    const { url, verifier } = await service.api.as(undefined).get<SignInStart>('/sign-in/oidc');
    return { verifier, authorizationResponse: await provider.authorize(url, account) };
  }
  const finish = <T = StartedSession>(status: number, body: object, api = service.api) =>
    api.as(undefined).expecting<T>(status, 'POST', '/sessions', body);

  it('gives the highest role that the claim allows, until the person signs out', async () => {
    const response = await authorize('ada');
    const { token, id } = await finish(201, response);
    const ada = service.api.as(token);
    expect(await ada.get('/me')).toEqual({ name: 'ada@example.com', role: 'admin' });

    const { url } = await ada.expecting<SignOut>(200, 'POST', '/sign-out');
    expect(url).toContain(`${provider.issuer}/session/end?`);
    await ada.expecting(401, 'GET', '/me');
    expect(await audit('actor=ada@example.com')).toMatchObject([
      { action: 'POST /sign-out', actor: { kind: 'session', id: 'ada' } },
      { action: 'POST /sessions', outcome: 'succeeded', target: id },
    ]);
    const code = new URLSearchParams(response.authorizationResponse).get('code')!;
    await page(`/sign-in${response.authorizationResponse}`);
    const kept = JSON.stringify(await audit('')) + logged();
    for (const secret of [token, code, response.verifier, provider.clientSecret])
      expect(kept).not.toContain(secret);
  });

  it("lets an admin see and end someone's session", async () => {
    const { token, ...session } = await finish(201, await authorize('omar'));
    expect(await service.api.all<Session>('/sessions')).toEqual([{ ...session, role: 'operator' }]);
    await service.api.expecting(204, 'DELETE', `/sessions/${session.id}`);
    await service.api.as(token).expecting(401, 'GET', '/me');
  });

  it('refuses someone with no role, or whom the provider turned down', async () => {
    expect((await finish<Problem>(403, await authorize('guest'))).detail).toContain(
      'guest@example.com no role',
    );
    expect((await finish<Problem>(401, await authorize('nobody'))).detail).toContain('access_denied');
  });

  it("refuses a response that is used twice, or with another sign-in's verifier", async () => {
    const [mine, other] = [await authorize('ada'), await authorize('ada')];
    await finish(401, { ...mine, verifier: other.verifier });
    await finish(201, mine);
    expect((await finish<Problem>(401, mine)).detail).toContain('invalid_grant');
  });

  it.runIf(process.env.TEST_ON_SERVERS)('begins on one replica, and ends and works on another', async () => {
    const second = await Client.of(service.listen('api'));
    const { token } = await finish(201, await authorize('omar'), second);
    await service.api.as(token).expecting(200, 'POST', '/sign-out');
    await second.as(token).expecting(401, 'GET', '/me');
  });

  it('says that the provider is away, and keeps the sessions that it began', async () => {
    const [{ token }, pending] = [await finish(201, await authorize('omar')), await authorize('omar')];
    await provider.stop();
    await finish(503, pending);
    await service.api.as(token).get('/me');
  });
});

describe('the limits', () => {
  /** A count starts afresh each minute, so on a slow machine the refusal can come late, but never early. */
  async function refusalAfter(limit: number, send: () => ReturnType<typeof service.api.send<Problem>>) {
    for (let sent = 0; sent <= 3 * limit; sent++) {
      const { status, headers, body } = await send();
      if (status !== 429) continue;
      expect(sent).toBeGreaterThanOrEqual(limit);
      expect(Number(headers.get('retry-after'))).toBeGreaterThan(0);
      return body.detail;
    }
    throw new Error('Nothing was refused.');
  }
  const me = (token: string | undefined, address: string) =>
    service.api.as(token).send('GET', '/me', undefined, from(address));

  it('slow one token, and no other', async () => {
    const { token } = await issue('eager', 'viewer');
    expect(await refusalAfter(LIMITS.token, () => me(token, '192.0.2.1'))).toContain('LAKETENDER_RATE_LIMIT');
    expect((await me(service.api.token, '192.0.2.1')).status).toBe(200);
  });

  it('slow an address that sends no token, but not its probes', async () => {
    expect(await refusalAfter(LIMITS.anonymous, () => me(undefined, '192.0.2.2'))).toContain(
      'ANONYMOUS_RATE_LIMIT',
    );
    expect((await fetch(`${service.api.url}/readyz`, { headers: from('192.0.2.2') })).status).toBe(200);
    expect((await me(undefined, '192.0.2.3')).status).toBe(401);
  });

  it('stop an address from trying more tokens, and keep serving one that already worked there', async () => {
    const [old, fresh] = [await issue('old', 'viewer'), await issue('fresh', 'viewer')];
    expect((await me(old.token, '192.0.2.4')).status).toBe(200);
    // Only the address that our proxy added counts, whatever its client put before it.
    const wrong = () => me('mistyped', `198.51.100.${Math.ceil(Math.random() * 250)}, 192.0.2.4`);
    expect(await refusalAfter(LIMITS.failures, wrong)).toContain('LAKETENDER_FAILED_AUTH_LIMIT');
    expect((await me(fresh.token, '192.0.2.4')).status).toBe(429);
    expect((await me(old.token, '192.0.2.4')).status).toBe(200);
    expect((await me(fresh.token, '192.0.2.5')).status).toBe(200);
  });

  it('read no large body from a stranger', async () => {
    await service.api.as(undefined).expecting(401, 'POST', '/tables', `{${' '.repeat(20_000)}`);
  });
});

it("sends security headers with every answer, and repeats the caller's request id if it is plain", async () => {
  const { headers } = await service.api
    .as(undefined)
    .send('GET', '/me', undefined, { 'x-request-id': 'proxy-7' });
  expect(Object.fromEntries(headers)).toMatchObject({
    'cache-control': 'no-store',
    'content-security-policy': expect.stringContaining("frame-ancestors 'none'"),
    'strict-transport-security': 'max-age=31536000',
    'x-content-type-options': 'nosniff',
    'x-request-id': 'proxy-7',
  });
  const odd = await service.api.send('GET', '/me', undefined, { 'x-request-id': '"quoted"' });
  expect(odd.headers.get('x-request-id')).toMatch(/^[\da-f-]{36}$/);
});

it.each<[string, string, string, unknown, number, string]>([
  ['an unknown route', 'GET', '/nothing', undefined, 404, '/nothing'],
  ['an id that is no UUID', 'GET', '/jobs/7', undefined, 404, 'Ids are UUIDs'],
  ['a broken escape in the URL', 'GET', '/jobs/%zz', undefined, 400, '%zz'],
  ['broken JSON', 'POST', '/tables', '{"path":', 400, 'JSON'],
  ['a missing field', 'POST', '/tables', {}, 400, 'path'],
  ['a misspelt field', 'POST', '/tables', { path: '/t', profle: 'olap' }, 400, 'profle'],
  ['NUL in a name', 'POST', '/tokens', { name: 'a\0b', role: 'viewer' }, 400, 'control characters'],
  ['a body over the limit', 'POST', '/tables', { path: 'x'.repeat(1024 * 1024) }, 413, '1 MiB'],
  ['a body nested too deep', 'POST', '/tables', '['.repeat(50_000) + ']'.repeat(50_000), 400, '64 deep'],
  [
    'an expiry in the past',
    'POST',
    '/tokens',
    { name: 'a', role: 'viewer', expiresAt: '2020-01-01T00:00:00Z' },
    400,
    'future',
  ],
  ["the built-in admin's name", 'POST', '/tokens', { name: 'admin', role: 'viewer' }, 409, 'exists'],
  ['a year that is none', 'GET', '/audit?since=0000-01-01T00:00:00Z', undefined, 400, 'since'],
  ['a made-up cursor', 'GET', '/jobs?cursor=abc', undefined, 400, 'cursor'],
  ['a page too large', 'GET', '/tables?limit=1001', undefined, 400, 'limit'],
  ['an unknown state', 'GET', '/jobs?state=done', undefined, 400, 'succeeded'],
])('answers %s with a problem document that names it', async (_name, method, path, body, status, detail) => {
  const answer = await service.api.send(method, path, body);
  expect(answer.body).toMatchObject({ type: 'about:blank', status, detail: expect.stringContaining(detail) });
  expect(answer.body.code).toBe(
    { 400: 'invalid', 404: 'not-found', 409: 'conflict', 413: 'too-large' }[status],
  );
  expect(answer.status).toBe(status);
  expect(answer.headers.get('content-type')).toContain('application/problem+json');
});

it('tells a path outside the roots from one that is no table by its code', async () => {
  const codeFor = async (path) => (await service.api.send('POST', '/tables', { path })).body.code;
  expect([await codeFor('/elsewhere'), await codeFor(service.root)]).toEqual([
    'outside-roots',
    'not-a-table',
  ]);
});

it('serves probes, metrics, the API docs and the dashboard without a token', async () => {
  expect(await (await page('/healthz')).json()).toEqual({ status: 'ok' });
  expect(await (await page('/readyz')).json()).toEqual({ status: 'ok' });
  expect(await (await page('/metrics')).text()).toContain('laketender_jobs{state="queued"} 0');
  expect(await (await page('/api/docs')).text()).toContain('swagger-ui');
  const dashboard = await page('/tables/some-id');
  expect(await dashboard.text()).toContain('<title>Laketender</title>');
  expect(dashboard.headers.get('content-security-policy')).toContain("script-src 'self'");
});
