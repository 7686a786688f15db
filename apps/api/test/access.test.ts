import type { IssuedToken, Role, Token } from '@laketender/contracts';
import { expect, it } from 'vitest';
import { Deployment } from '../../../testing/service/deployment.ts';

const service = Deployment.forThisFile();

const ROLES: Role[] = ['writer', 'reader', 'viewer', 'operator', 'admin'];
const MAY_CALL: Record<string, (Role | 'nobody')[]> = {
  public: ['nobody', ...ROLES],
  any: ROLES,
  viewer: ['viewer', 'operator', 'admin'],
  operator: ['operator', 'admin'],
  admin: ['admin'],
};

const issue = (name: string, role: Role) =>
  service.api.expecting<IssuedToken>(201, 'POST', '/tokens', { name, role });
const page = (path: string) => fetch(service.api.url + path);

async function routes() {
  const { paths } = (await (await page('/api/openapi.json')).json()) as {
    paths: Record<string, Record<string, { 'x-role'?: string }>>;
  };
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { 'x-role': role }]) => ({
      method: method.toUpperCase(),
      path,
      role,
    })),
  );
}

it('declares a role on every route: operator or admin to change anything, and public only for probes', async () => {
  const all = await routes();
  expect(all.filter(({ role }) => role === undefined)).toEqual([]);
  expect(all.filter(({ role }) => role === 'public').map(({ path }) => path)).toEqual([
    '/healthz',
    '/readyz',
    '/metrics',
  ]);
  expect(
    all.filter(({ method, role }) => method !== 'GET' && role !== 'operator' && role !== 'admin'),
  ).toEqual([]);
  expect(all.filter(({ path, role }) => path.includes('/tokens') && role !== 'admin')).toEqual([]);
});

it('lets exactly the declared roles through on every route', async () => {
  const tokens = new Map<Role | 'nobody', string>([['nobody', '']]);
  for (const role of ROLES) tokens.set(role, (await issue(`walk-${role}`, role)).token);

  for (const { method, path, role: needed = '' } of await routes()) {
    for (const [role, token] of tokens) {
      const { status } = await fetch(service.api.url + path.replace('{id}', crypto.randomUUID()), {
        method,
        headers: token ? { authorization: `Bearer ${token}` } : {},
      });
      const refusal = role === 'nobody' ? [401] : [403];
      expect(
        MAY_CALL[needed]?.includes(role) ? [200, 400, 404] : refusal,
        `${role} ${method} ${path}`,
      ).toContain(status);
    }
  }
});

it('shows a token once, and stops honouring it when it is revoked', async () => {
  const { id, token } = await issue('airflow', 'operator');
  expect(await service.api.as(token).get('/me')).toEqual({ name: 'airflow', role: 'operator' });
  expect((await service.api.send('POST', '/tokens', { name: 'airflow', role: 'viewer' })).status).toBe(409);
  const listed = (await service.api.all<Token>('/tokens', 2)).find((item) => item.id === id);
  expect(listed).toEqual({ id, name: 'airflow', role: 'operator', createdAt: expect.any(String) });

  await service.api.expecting(204, 'DELETE', `/tokens/${id}`);
  const refused = await service.api.as(token).send('GET', '/me');
  expect(refused.status).toBe(401);
  expect(refused.headers.get('www-authenticate')).toBe('Bearer');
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
  ['a made-up cursor', 'GET', '/jobs?cursor=abc', undefined, 400, 'cursor'],
  ['a page too large', 'GET', '/tables?limit=1001', undefined, 400, 'limit'],
  ['an unknown state', 'GET', '/jobs?state=done', undefined, 400, 'succeeded'],
])('answers %s with a problem document that names it', async (_name, method, path, body, status, detail) => {
  const answer = await service.api.send(method, path, body);
  expect(answer.body).toMatchObject({ type: 'about:blank', status, detail: expect.stringContaining(detail) });
  expect(answer.status).toBe(status);
  expect(answer.headers.get('content-type')).toContain('application/problem+json');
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
