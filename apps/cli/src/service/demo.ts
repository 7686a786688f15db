import { existsSync } from 'node:fs';
import { mkdir, realpath, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Api } from '@laketender/api';
import { newJobSchema, newTableSchema, type NewTableBody, type Table } from '@laketender/contracts';
import { extract } from 'tar';
import { installation } from './installation.ts';
import { log } from './log.ts';

interface DemoTable extends Pick<NewTableBody, 'profile'> {
  name: string;
  index?: string;
  compactAtOnce?: true;
}

/** Tables that stock Hudi wrote. Their archives are listed in `files` in package.json. */
const DEMO_TABLES: DemoTable[] = [
  { name: 'v9_mor_backlog', compactAtOnce: true },
  // Its writer left a compaction plan, which this profile runs unasked.
  { name: 'v8_mor_pending', profile: 'olap' },
  { name: 'v6_mor_backlog' },
  { name: 'v9_mor_bucket', index: 'BUCKET' },
  { name: 'v9_cow_small_files' },
];

/** Unpacks and registers the demo tables, once for a data folder. Each step is safe to repeat after a crash. */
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
  await writeFile(done, '');
  log(`Registered the demo tables in ${folder}.`);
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

/** Gives nothing if the name belongs to a table of the user's own, which the demo must not touch. */
async function register(
  api: Api,
  { name, profile, index }: DemoTable,
  path: string,
): Promise<Table | undefined> {
  const { items } = await api.tables.list({ search: name, limit: 1000, sort: 'name' });
  const namesake = items.find((table) => table.name === name);
  if (namesake) return namesake.path === path ? namesake : undefined;
  // Nothing else writes to these copies, and their writers ran in UTC.
  const writer = { engine: 'spark', timezone: 'UTC', index };
  return api.tables.register(
    newTableSchema.parse({ path, name, profile, lock: { provider: 'none' }, writer }),
    'the demo',
  );
}
