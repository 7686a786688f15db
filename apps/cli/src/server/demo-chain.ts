import { existsSync } from 'node:fs';
import { realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '@laketender/api/api';
import type { Sketch } from '@laketender/contracts/derived-work';
import { DEMO_CALLER, SAMPLE_NAME, SAMPLE_UPKEEP } from './demo.ts';

const CHAIN: Omit<Sketch, 'partitionBy'>[] = [
  {
    ...{ kind: 'pipeline', name: 'orders_silver', key: ['id'] },
    sql: `SELECT id, region, state, amount, changed_at\nFROM ${SAMPLE_NAME}\nWHERE state <> 'returned'`,
  },
  {
    ...{ kind: 'pipeline', name: 'revenue_gold', key: ['region'] },
    sql: 'SELECT region, count(*) AS orders, sum(amount) AS revenue\nFROM orders_silver\nGROUP BY region',
  },
  {
    ...{ kind: 'projection', name: 'orders_by_state', key: [] },
    sql: `SELECT region, state, count(*) AS orders, avg(amount) AS mean, max(amount) AS largest\nFROM ${SAMPLE_NAME}\nGROUP BY region, state`,
  },
];

/**
 * Derives a silver table, a gold table and a projection from the sample stream, once the stream's table has
 * columns. A worker must be running.
 */
export async function setUpDemoChain(api: Api, dataFolder: string, stopping: AbortSignal): Promise<void> {
  const folder = await realpath(join(dataFolder, 'demo'));
  const done = join(folder, '.derived');
  const tableNamed = async (name: string) =>
    (await api.tables.list({ search: name, limit: 1000, sort: 'name' }, DEMO_CALLER)).items.find(
      (table) => table.name === name,
    );
  if (existsSync(done) || (await tableNamed(SAMPLE_NAME))?.path !== join(folder, SAMPLE_NAME)) return;
  while ((await tableNamed(SAMPLE_NAME))?.observation.lastWriteAt === null)
    await sleep(300, undefined, { signal: stopping });

  for (const step of CHAIN) {
    const [path, known] = [join(folder, step.name), await tableNamed(step.name)];
    // One of the user's own tables already has this name.
    if (known && known.path !== path) break;
    const placement = {
      ...SAMPLE_UPKEEP,
      path,
      type: step.name === 'orders_silver' ? 'mor' : 'cow',
    } as const;
    if (!known)
      await api.derivations.create(
        { ...step, partitionBy: [] },
        placement,
        { maxStalenessSeconds: 30 },
        DEMO_CALLER,
      );
  }
  await writeFile(done, '');
}
