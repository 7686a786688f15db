import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { AuditEntry } from '@laketender/contracts/audit';
import type { Page } from '@laketender/contracts/paging';
import type { Table } from '@laketender/contracts/tables';
import { afterAll, expect, it, onTestFinished } from 'vitest';
import { IS_LONG } from '../../../../testing/proof/form.ts';
import { NO_LOCK } from '../../../../testing/service/client.ts';
import { Deployment } from '../../../../testing/service/deployment.ts';
import { TestProvider } from '../../../../testing/service/identity-provider.ts';
import { Program } from '../../../../testing/service/program.ts';

const {
  FUZZ_SEED = '1',
  FUZZ_EXAMPLES = IS_LONG ? '10' : '4',
  FUZZ_PHASES = 'fuzzing',
  FUZZ_ROUTES = '',
} = process.env;
const ONLY_AGAINST_A_HANG_MS = 3_600_000;

// Every address that the deployment may call is a server of this test.
const receiver = createServer((request, response) => request.resume().on('end', () => response.end()));
await once(receiver.listen(0, '127.0.0.1'), 'listening');
const receiverHost = `127.0.0.1:${(receiver.address() as AddressInfo).port}`;
const provider = await TestProvider.start(`http://${receiverHost}`);

const scratch = mkdtempSync(join(tmpdir(), 'laketender-fuzz-'));
const fenceFolder = mkdtempSync(join(scratch, 'fence-'));
for (const name of ['refused', new URL(`http://${receiverHost}`).port, new URL(provider.issuer).port]) {
  writeFileSync(join(fenceFolder, name), '');
}
const fence = {
  NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --import=${pathToFileURL('testing/openapi/fence.js').href}`,
  FENCE_FOLDER: fenceFolder,
};
const refused = () => readFileSync(join(fenceFolder, 'refused'), 'utf8');

afterAll(async () => {
  receiver.close().closeAllConnections();
  await provider.stop();
  rmSync(scratch, { recursive: true, force: true });
});

const service = Deployment.forThisFile().withEnv({
  ...fence,
  ...provider.env,
  LAKETENDER_OUTBOUND_HOSTS: receiverHost,
  LAKETENDER_RATE_LIMIT: '0',
  LAKETENDER_ANONYMOUS_RATE_LIMIT: '0',
  LAKETENDER_FAILED_AUTH_LIMIT: '0',
  AWS_ENDPOINT_URL: `http://${receiverHost}`,
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  // The fence does not hold a JVM.
  SPARK_HOME: undefined,
  HUDI_SPARK_BUNDLE: undefined,
});

it('has a fence that holds', async () => {
  const unlisted = createServer((_request, response) => response.end()).listen(0, '127.0.0.1');
  await once(unlisted, 'listening');
  onTestFinished(() => void unlisted.close());
  const host = `127.0.0.1:${(unlisted.address() as AddressInfo).port}`;
  const call = (to: string) =>
    new Program(process.execPath, ['-e', `fetch('http://${to}')`], { env: fence }).ended;
  expect([await call(receiverHost), await call(host)]).toEqual([0, 1]);
  expect(refused()).toBe(`${host}\n`);
  writeFileSync(join(fenceFolder, 'refused'), '');
});

it('answers nothing that Schemathesis sends with a 5xx', { timeout: ONLY_AGAINST_A_HANG_MS }, async () => {
  const tables = await tablesWithJobs();
  const values = { ...fieldValues(tables), ...(await routeValues()) };
  const [seeded] = (await service.api.get<Page<AuditEntry>>('/audit?limit=1')).items;

  const fuzzer = runSchemathesis(values);
  onTestFinished(() => fuzzer.dispose());
  const status = await fuzzer.ended;
  console.log(fuzzer.output);
  expect(service.worker.output.match(/^\S+ [A-Z]+ \/\S* failed: .*(\n(?!\d{4}-).*){0,12}/gm)).toBeNull();
  expect(status).toBe(0);
  expect(refused()).toBe('');

  const reached = await service.api.all<AuditEntry>(`/audit?outcome=succeeded&since=${seeded!.at}`, 1000);
  if (!FUZZ_ROUTES) {
    const actions = reached.filter(({ id }) => id !== seeded!.id).map(({ action }) => action);
    // With few examples, it is chance which of a table's routes get a valid request.
    expect(actions).toContainEqual(expect.stringContaining(' /tables/{id}'));
    if (IS_LONG)
      expect(actions).toEqual(expect.arrayContaining(['PATCH /tables/{id}', 'POST /tables/{id}/jobs']));
  }
});

async function tablesWithJobs(): Promise<Table[]> {
  const tables: Table[] = [];
  for (const name of ['v9_mor_backlog', 'v6_mor_backlog', 'v9_cow_small_files', 'v8_mor_pending']) {
    tables.push(await service.api.register({ path: service.copyOf(name), lock: NO_LOCK }));
  }
  expect(await service.api.finished(await service.api.compact(tables[0]!))).toMatchObject({
    state: 'succeeded',
  });
  // From here on, jobs that the fuzzer asks for wait for a pool that has no worker.
  for (const { id } of tables.slice(1))
    await service.api.expecting(200, 'PATCH', `/tables/${id}`, { pool: 'idle' });
  await service.api.compact(tables[1]!);
  return tables;
}

function fieldValues(tables: Table[]): Record<string, string[]> {
  const unregistered = ['v9_mor_bucket', 'v6_mor_backlog'].map((name) => service.copyOf(name));
  const [ids, paths] = [tables.map(({ id }) => id), tables.map(({ path }) => path)];
  return {
    path: [...unregistered, paths[0]!, service.root],
    basePath: paths,
    root: [service.root],
    table: [...ids, ...tables.map(({ name }) => name)],
    sql: ['SELECT 1', `FROM "${tables[0]!.name}"`],
    column: ['id', 'ts'],
    tableId: ids,
    profile: ['observe', 'olap', 'etl'],
    url: [`http://${receiverHost}/hook`],
    servers: [receiverHost],
    brokers: [receiverHost],
    nameServers: [receiverHost],
  };
}

/** For each route such as /jobs/{id}, what the list at /jobs holds. */
async function routeValues(): Promise<Record<string, unknown[]>> {
  const { paths } = (await (await fetch(`${service.api.url}/api/openapi.json`)).json()) as { paths: object };
  const values: Record<string, unknown[]> = {};
  for (const path of Object.keys(paths)) {
    const [start, list, key = ''] = /^\/api\/v1(\/[^{]+)\/\{(\w+)\}/.exec(path) ?? [];
    if (!start || !list || start in values) continue;
    const { items = [] } = (await service.api.send<Partial<Page<Record<string, unknown>>>>('GET', list)).body;
    values[start] = items.map((item) => item[key] ?? item.name).filter(Boolean);
  }
  return values;
}

function runSchemathesis(values: object): Program {
  const args = [
    ...[resolve('conformance/python.js'), 'schemathesis.cli', '--no-color'],
    ...['--config-file', resolve('testing/openapi/schemathesis.toml')],
    ...[
      'run',
      `${service.api.url}/api/openapi.json`,
      '--header',
      `Authorization: Bearer ${service.api.token}`,
    ],
    ...['--phases', FUZZ_PHASES, '--seed', FUZZ_SEED, '--max-examples', FUZZ_EXAMPLES],
    ...(FUZZ_ROUTES ? ['--include-path-regex', FUZZ_ROUTES] : []),
  ];
  const env = {
    LAKETENDER_CACHE: process.env.LAKETENDER_CACHE,
    SCHEMATHESIS_HOOKS: 'testing.openapi.hooks',
    FUZZ_VALUES: JSON.stringify(values),
    FUZZ_SEED,
    PYTHONHASHSEED: '0',
    no_proxy: '127.0.0.1',
  };
  return new Program(process.execPath, args, { cwd: scratch, env });
}
