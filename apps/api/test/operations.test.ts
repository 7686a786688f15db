import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished } from 'vitest';
import { busyTable } from '../../../testing/service/busy-table.ts';
import { NO_LOCK } from '../../../testing/service/client.ts';
import { Deployment } from '../../../testing/service/deployment.ts';
import { BY_COUNT, liveTable } from '../../../testing/service/due-table.ts';
import { eventually } from '../../../testing/service/program.ts';
import { SyntheticTable } from '../../../testing/synthetic-table.ts';

const service = Deployment.forThisFile().withEnv({ LAKETENDER_OUTBOUND_HOSTS: '127.0.0.1' });

const raw = (path, init = {}) =>
  fetch(`${service.api.url}/api/v1${path}`, {
    ...init,
    headers: { authorization: `Bearer ${service.api.token}`, ...init.headers },
  });
const register = (settings) =>
  service.api.register({ path: liveTable(service, 1).path, lock: NO_LOCK, ...settings });

/** Takes webhook calls on loopback, and answers each with the next of `statuses`, and then 200. */
async function receiver(...statuses) {
  const calls = [];
  const server = createServer(async (request, response) => {
    calls.push({ headers: request.headers, body: await text(request) });
    response.writeHead(statuses.shift() ?? 200).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { calls, url: `http://127.0.0.1:${server.address().port}/hidden-path` };
}

async function webhook(name, settings) {
  onTestFinished(() => service.api.expecting(204, 'DELETE', `/webhooks/${name}`));
  return service.api.expecting(200, 'PUT', `/webhooks/${name}`, settings);
}

it('discovers tables by rules, again and again, past a broken one', async () => {
  const root = join(service.root, 'warehouse');
  const make = (folder) => new SyntheticTable({ path: join(root, folder) }).upsert([{ id: 'a', ts: 1n }]);
  for (const folder of ['sales/eu/orders', 'sales/us/orders', 'scratch/tmp', '_temporary/x']) make(folder);
  mkdirSync(join(root, 'broken/.hoodie'), { recursive: true });
  writeFileSync(join(root, 'broken/.hoodie/hoodie.properties'), '');
  symlinkSync(root, join(root, 'sales/loop'));
  const rules = [
    { match: '**', tags: ['lake'], owner: 'platform' },
    {
      match: 'sales/*/orders',
      tags: ['sales'],
      pool: 'night',
      profile: 'etl',
      lock: { provider: 'filesystem', path: `${root}/.locks/{table}` },
    },
    { match: '**/scratch/**', exclude: true },
  ];
  const settings = { root, rules, maxDepth: 3 };
  const scanned = (lastScan) =>
    eventually(async () => expect(await service.api.get('/discoveries/lake')).toMatchObject({ lastScan }));

  const preview = await service.api.expecting(200, 'POST', '/discoveries/preview', settings);
  expect(preview.tables).toContainEqual(
    expect.objectContaining({ path: `${root}/scratch/tmp`, action: 'excluded' }),
  );
  expect(await service.api.all('/tables?tag=lake')).toEqual([]);

  await service.api.expecting(200, 'PUT', '/discoveries/lake', settings);
  await scanned({
    added: 2,
    excluded: 1,
    problems: expect.arrayContaining([
      { path: `${root}/broken`, error: expect.stringContaining('hoodie.properties') },
    ]),
  });
  const ruled = {
    tags: ['lake', 'sales'],
    owner: 'platform',
    pool: 'night',
    profile: 'etl',
    lock: { path: `${root}/.locks/synthetic` },
  };
  expect(await service.api.all('/tables?tag=lake')).toMatchObject([
    { name: 'lake/sales/us/orders', ...ruled },
    { name: 'synthetic', ...ruled },
  ]);

  make('later');
  await service.api.expecting(202, 'POST', '/discoveries/lake/scan');
  await scanned({ added: 1 });
  await service.api.expecting(403, 'PUT', '/discoveries/outside', { root: `${service.root}/..` });
  await service.api.expecting(422, 'PUT', '/discoveries/missing', { root: `${root}/nothing` });
  await service.api.expecting(422, 'PUT', '/discoveries/typo', {
    root,
    rules: [{ match: '**', profile: 'olpa' }],
  });
});

it('gives a writer its settings, and checks what is pasted without keeping it', async () => {
  const { id } = await register({ lock: { provider: 'filesystem' } });
  const check = (text, status = 200) =>
    service.api.expecting(status, 'POST', `/tables/${id}/writer-settings/check`, { text });
  const advice = await service.api.get(`/tables/${id}/writer-settings?planner=writer`);
  expect(await check(advice.text)).toMatchObject({ safe: true, problems: [] });
  expect(await check(`${advice.text}\nhoodie.compact.inline true`)).toMatchObject({
    safe: false,
    problems: [{ fix: 'Set hoodie.compact.inline=false' }],
  });
  await check('Dear diary', 422);
  expect(await service.api.all('/audit?action=check')).toEqual([]);
});

describe('configuration as YAML', () => {
  const exported = async () => (await raw('/configuration')).text();
  async function apply(body, query = '', status = 200) {
    const answer = await raw(`/configuration?${query}`, {
      method: 'PUT',
      body,
      headers: { 'content-type': 'application/yaml' },
    });
    const result = await answer.json();
    expect(answer.status, result.detail).toBe(status);
    return result.changes ?? result.detail;
  }

  it('is applied, exported without secrets, and applied again with no change, in any encoding', async () => {
    const { path } = liveTable(service, 1);
    const document = `
profiles:
  nightly: { settings: { scheduling: { windows: [{ from: 22:00, to: 06:00 }] } } }
tables:
  - { path: ${path}, name: "no: ü", profile: nightly, paused: true }
webhooks:
  ops: { url: http://127.0.0.1:1/hidden-path, events: [job.cancelled] }
`;
    const before = await exported();
    const planned = await apply(document, 'dryRun=true');
    expect(await exported()).toBe(before);
    expect(planned.map(({ kind, action }) => `${action} ${kind}`)).toEqual([
      'create profile',
      'create table',
      'create webhook',
    ]);
    expect(await apply(document)).toMatchObject([{}, {}, { secret: expect.stringMatching(/^whsec_/) }]);

    const after = await exported();
    expect(after).toContain('no: ü');
    expect(after + JSON.stringify(await service.api.all('/audit'))).not.toMatch(/hidden-path|whsec_/);
    for (const encoding of ['utf8', 'utf16le']) {
      expect(
        await apply(Buffer.from(`\uFEFF${after.replaceAll('\n', '\r\n')}`, encoding), 'prune=true'),
      ).toEqual([]);
    }
    expect((await apply(before, 'prune=true')).map(({ kind, action }) => `${action} ${kind}`)).toEqual([
      'delete table',
      'delete profile',
      'delete webhook',
    ]);
    expect(await exported()).toBe(before);
  });

  it.each([
    ['profiles:\n\tx: 1', 400, /not YAML.*line 2/],
    [
      'profiles: {x: {settings: {compaction: {deltaComits: 1}}}}',
      400,
      /profiles.x.settings.compaction.*deltaComits/,
    ],
    ['profiles: {observe: {settings: {}}}', 422, /0 of 1 changes.*cannot be changed/],
  ])('names the fault in %j', async (document, status, detail) =>
    expect(await apply(document, '', status)).toMatch(detail),
  );
});

it('says that a pool has no worker, and moves the job with its table', async () => {
  const table = await register({ pool: 'nobody' });
  const job = await service.api.compact(table);
  expect((await service.api.get(`/jobs/${job.id}?wait=0.3`)).reason).toMatch(
    /^The pool nobody has no worker/,
  );
  expect(await service.api.all('/pools')).toContainEqual(
    expect.objectContaining({ name: 'nobody', queued: 1, slots: 0, workers: [] }),
  );
  expect(await (await fetch(`${service.api.url}/metrics`)).text()).toContain(
    'laketender_pool_jobs{pool="nobody",state="queued"} 1',
  );

  await service.api.expecting(200, 'PATCH', `/tables/${table.id}`, { pool: 'default' });

  expect(await service.api.get(`/jobs/${job.id}?wait=60`)).toMatchObject({
    state: 'succeeded',
    cause: expect.stringMatching(/^Asked for/),
  });
  expect(await service.api.all(`/jobs/${job.id}/attempts`)).toMatchObject([
    { number: 1, outcome: 'succeeded' },
  ]);
  await service.api.expecting(409, 'POST', `/jobs/${job.id}/retry`);
});

it('drains a worker, which finishes its job and takes no other until it is resumed', async () => {
  const busy = await busyTable(service);
  const worker = async () =>
    (await service.api.all('/pools')).find(({ name }) => name === 'default').workers[0];
  await eventually(async () => expect(await worker()).toMatchObject({ running: 1, concurrency: 2 }));
  const drain = async (draining) =>
    service.api.expecting(200, 'PATCH', `/workers/${(await worker()).id}`, { draining });
  const { seenAt } = await drain(true);
  busy.release();
  expect(await service.api.finished(busy.job)).toMatchObject({ state: 'succeeded', attempts: 1 });
  await eventually(async () =>
    expect(await worker()).toMatchObject({ running: 0, seenAt: expect.not.stringMatching(seenAt) }),
  );

  const job = await service.api.compact(await register());
  expect(await service.api.get(`/jobs/${job.id}?wait=3`)).toMatchObject({
    state: 'queued',
    reason: expect.stringContaining('no worker'),
  });
  await service.api.expecting(202, 'POST', `/jobs/${job.id}/cancel`);
  const retries = await Promise.all(
    [1, 2].map(() => service.api.expecting(202, 'POST', `/jobs/${job.id}/retry`)),
  );
  expect(retries[0].id).toBe(retries[1].id);
  await drain(false);
  expect(await service.api.finished(retries[0])).toMatchObject({ state: 'succeeded' });
});

it('streams events, and goes on from the last that a client saw', async () => {
  const table = await register();
  const follow = (headers) =>
    raw(`/events?table=${table.id}`, { headers: { accept: 'text/event-stream', ...headers } });
  async function readUntilSuccess({ body }) {
    let received = '';
    for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
      if (/event: job.succeeded\n.*\n\n/.test((received += chunk))) return received;
    }
  }
  const stream = await follow();
  const job = await service.api.compact(table);

  const received = await readUntilSuccess(stream);

  const [, id, data] = /id: (\d+)\nevent: job.succeeded\ndata: (.*)/.exec(received);
  expect(JSON.parse(data)).toMatchObject({ id, subject: job.id, table: { name: table.name } });
  expect(await readUntilSuccess(await follow({ 'last-event-id': String(id - 1) }))).toMatch(
    new RegExp(`^id: ${id}\n`),
  );
});

it('signs a webhook, and calls it again until it answers', async () => {
  const { url, calls } = await receiver(503);
  const { secret } = await webhook('done', { url, events: ['job.succeeded'] });
  const job = await service.api.compact(await register());

  const own = await eventually(async () => {
    const deliveries = await service.api.all('/webhooks/done/deliveries');
    expect(deliveries).toMatchObject([{ state: 'delivered', attempts: 2 }]);
    return deliveries[0];
  });

  for (const { headers, body } of calls) {
    const mac = createHmac('sha256', Buffer.from(secret.replace('whsec_', ''), 'base64')).update(
      `${own.id}.${headers['webhook-timestamp']}.${body}`,
    );
    expect(headers).toMatchObject({
      'webhook-id': own.id,
      'webhook-signature': `v1,${mac.digest('base64')}`,
    });
    expect(JSON.parse(body)).toMatchObject({ type: 'job.succeeded', subject: job.id });
  }
  expect(calls).toHaveLength(2);
  expect(JSON.stringify(await service.api.all('/webhooks'))).not.toMatch(/hidden-path|whsec_/);
  await service.api.expecting(403, 'PUT', '/webhooks/other', { url: url.replace('127.0.0.1', 'localhost') });
});

it('alerts Slack to a missed objective and to an unreadable table, once each, and says when they end', async () => {
  const { url, calls } = await receiver();
  await webhook('slack', { url, format: 'slack' });
  const { path } = liveTable(service, 3);
  const overrides = { ...BY_COUNT, scheduling: { graceMinutes: 0 } };
  const table = await service.api.register({
    path,
    name: '<!channel>',
    lock: NO_LOCK,
    profile: 'olap',
    pool: 'nobody',
    overrides,
  });
  const told = (count) => eventually(() => expect(calls).toHaveLength(count));
  const change = (body) => service.api.expecting(200, 'PATCH', `/tables/${table.id}`, body);

  await told(1);
  await change({ pool: 'default' });
  await told(2);
  renameSync(path, `${path}-moved`);
  await told(3);

  expect(calls.map(({ body }) => JSON.parse(body).text)).toEqual([
    expect.stringMatching(/^Laketender, &lt;!channel&gt;: The compaction has been due/),
    expect.stringContaining('Resolved: The compaction'),
    expect.stringContaining('The table cannot be read.'),
  ]);
  expect(await service.api.all(`/alerts?state=open&table=${table.id}`)).toMatchObject([
    { finding: { rule: 'unreadable' } },
  ]);
});

it('lets one caller have 16 queries of a burst, and answers the others with 429', async () => {
  const { url, token } = await service.api.issue('burst', 'viewer');
  const leaving = new AbortController();
  const statuses: number[] = [];
  const burst = Array.from({ length: 50 }, async () => {
    const { status } = await fetch(`${url}/api/v1/query`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({
        sql: 'SELECT count(*) FROM (SELECT sleep_ms(1000) AS z FROM range(1000)) WHERE z IS NULL',
      }),
      signal: leaving.signal,
    });
    statuses.push(status);
  });
  const ended = Promise.allSettled(burst);
  const running = async () =>
    (await service.api.as(token).all<{ state: string }>('/queries')).filter(({ state }) =>
      ['queued', 'running'].includes(state),
    );
  try {
    await eventually(() => expect(statuses.length).toBeGreaterThanOrEqual(34));
    expect(statuses).toEqual(Array(34).fill(429));
    expect(await running()).toHaveLength(16);
  } finally {
    leaving.abort();
    await ended;
  }
  await eventually(async () => expect(await running()).toEqual([]));
});
