import { existsSync } from 'node:fs';
import { mkdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Api } from '@laketender/api/api';
import { newIngestionSchema } from '@laketender/contracts/ingestions';
import { newJobSchema } from '@laketender/contracts/job-requests';
import { newTableSchema, type NewTableBody, type Table } from '@laketender/contracts/tables';
import type { Caller } from '@laketender/contracts/tokens';
import { extract } from 'tar';
import { installation } from './installation.ts';
import { log } from './log.ts';

interface DemoTable extends Pick<
  NewTableBody,
  'profile' | 'overrides' | 'lock' | 'paused' | 'tags' | 'owner'
> {
  name: string;
  index?: string;
  compactAtOnce?: true;
}

/** Tables that stock Hudi wrote. Their archives are listed in `files` in package.json. */
const DEMO_TABLES: DemoTable[] = [
  { name: 'v9_mor_backlog', profile: 'etl', tags: ['silver'], owner: 'ingest', compactAtOnce: true },
  // This table's writer left a compaction plan, which the profile runs automatically. The
  // override lets a clean follow.
  {
    name: 'v8_mor_pending',
    profile: 'olap',
    overrides: { cleaning: { keepCommits: 1, keepHours: 0 } },
    tags: ['gold'],
    owner: 'analytics',
  },
  { name: 'v9_cow_small_files', profile: 'olap', tags: ['gold'], owner: 'analytics' },
  // This table has no lock, so its profile can run no service. The fleet's page points that out.
  { name: 'v6_mor_backlog', profile: 'olap', tags: ['gold', 'legacy'], owner: 'analytics', lock: null },
  { name: 'v9_mor_secondary_index', profile: 'etl', tags: ['silver'], owner: 'ingest', paused: true },
  { name: 'v9_mor_bucket', tags: ['bronze'], owner: 'ingest', index: 'BUCKET' },
  { name: 'v8_mor_failed_write', tags: ['bronze'], owner: 'platform' },
  { name: 'v9_mor_archived', tags: ['bronze'], owner: 'platform' },
];

export const DEMO_CALLER: Caller = { name: 'the demo', role: 'admin' };
export const SAMPLE_NAME = 'sample_orders';
export const SAMPLE_UPKEEP = {
  overrides: {
    compaction: { deltaCommits: 5, logPercent: 100 },
    cleaning: { keepCommits: 5, keepHours: 0, everyMinutes: 1 },
  },
  lock: { provider: 'none' },
} as const;

/**
 * Unpacks and registers the demo tables, once for a data folder. Each step is safe to repeat after a crash.
 */
export async function setUpDemo(api: Api, dataFolder: string): Promise<void> {
  const folder = join(dataFolder, 'demo');
  const done = join(folder, '.registered');
  if (existsSync(done)) return;

  for (const demo of DEMO_TABLES) {
    const table = await register(api, demo, await unpack(demo.name, folder));
    if (table && demo.compactAtOnce) {
      const request = newJobSchema.parse({ service: 'compaction' });
      await api.jobs.submit(table.id, request, { name: 'the demo', role: 'operator' }, 'demo');
    }
  }
  await startSampleStream(api, folder);
  await writeFile(done, '');
  log.info(`Registered the demo tables in ${folder}.`);
}

/**
 * Starts the sample ingestion. Its table stays small: the stream changes a fixed set of rows and ends after
 * some hours, and the table's settings retain few files.
 */
async function startSampleStream(api: Api, folder: string): Promise<void> {
  const name = SAMPLE_NAME;
  const { items } = await api.tables.list({ search: name, limit: 1000, sort: 'name' }, DEMO_CALLER);
  const path = join(await realpath(folder), name);
  if (
    items.some((table) => table.name === name && table.path !== path) ||
    (await api.ingestions.exists(name))
  )
    return;
  const target = { path, key: 'id', ordering: 'version', partitionBy: 'region', ...SAMPLE_UPKEEP };
  const ingestion = newIngestionSchema.parse({ name, source: { kind: 'sample' }, target, commitSeconds: 15 });
  const { table } = await api.ingestions.create(ingestion, DEMO_CALLER);
  await api.tables.change(table.id, { tags: ['sample data'], owner: 'ingest' }, DEMO_CALLER);
}

async function unpack(name: string, folder: string): Promise<string> {
  const path = join(folder, name);
  if (existsSync(path)) return realpath(path);
  const draft = `${path}.new`;
  await rm(draft, { recursive: true, force: true });
  await mkdir(draft, { recursive: true });
  await extract({
    file: installation.demoArchive(name),
    cwd: draft,
    strip: 1,
    strict: true,
    preserveOwner: false,
  });
  await rename(draft, path);
  return realpath(path);
}

/**
 * Registers a demo table. Returns undefined if one of the user's own tables has the name, since the demo must
 * not touch that table.
 */
async function register(
  api: Api,
  { name, index, profile, overrides, lock = { provider: 'none' }, paused, tags, owner }: DemoTable,
  path: string,
): Promise<Table | undefined> {
  const { items } = await api.tables.list({ search: name, limit: 1000, sort: 'name' }, DEMO_CALLER);
  const namesake = items.find((table) => table.name === name);
  if (namesake) return namesake.path === path ? namesake : undefined;
  // Nothing else writes to these copies, and their writers ran in UTC.
  const writer = { engine: 'spark', timezone: 'UTC', index };
  return api.tables.register(
    newTableSchema.parse({ path, name, profile, overrides, lock, writer, paused, tags, owner }),
    DEMO_CALLER,
  );
}
