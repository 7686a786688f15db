import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '@laketender/contracts/jobs';
import type { Page } from '@laketender/contracts/paging';
import type { Table } from '@laketender/contracts/tables';
import type { Client } from '../../testing/service/client.ts';

/** Some ten calls a second, as from a dozen open dashboards. */
const PAUSE_MS = 75;

/** Calls the routes one after another for so long, and gives the times of each. */
export async function timeRoutes(client: Client, seconds: number): Promise<Map<string, number[]>> {
  const routes = await routesOf(client);
  const times = new Map(routes.map(({ name }): [string, number[]] => [name, []]));
  for (const end = performance.now() + seconds * 1000; performance.now() < end;) {
    for (const { name, path } of routes) {
      const start = performance.now();
      await client.get(path);
      times.get(name)?.push(performance.now() - start);
      await sleep(PAUSE_MS);
    }
  }
  return times;
}

/** What the dashboard's pages of the fleet, the jobs and the pools call, and the API's other filters on those lists. */
async function routesOf(client: Client): Promise<{ name: string; path: string }[]> {
  const bySize = await client.get<Page<Table>>('/tables?sort=size&limit=1000');
  const failed = await client.get<Page<Job>>('/jobs?state=failed&limit=1000');
  const values: Record<string, string | null | undefined> = {
    TABLE: bySize.items.at(-1)?.id,
    JOB: failed.items.at(-1)?.id,
    TABLES_ON: bySize.next,
    JOBS_ON: failed.next,
  };
  const tables = [
    ...['name', 'backlog', 'size', 'smallFiles', 'lastWrite', 'health'].map((sort) => `sort=${sort}`),
    'sort=size&cursor=TABLES_ON',
    'search=ing-17',
    'search=nowhere',
    'search=zz',
    'search=-1&sort=backlog',
    'tag=gold&sort=backlog',
    'owner=team-7&profile=calm&pool=default',
    'health=warning&sort=lastWrite',
    'missesObjective=true',
    'type=COPY_ON_WRITE&paused=true',
  ];
  const jobs = [
    '',
    '?state=running',
    '?state=failed&cursor=JOBS_ON',
    '?table=TABLE',
    '?table=TABLE&state=succeeded',
    '?service=restore',
    '?service=archival&state=cancelled',
    '?service=cleaning&dryRun=true',
    '/JOB',
  ];
  return [
    ...tables.map((query) => `/tables?limit=50&${query}`),
    ...jobs.map((rest) => `/jobs${rest}`),
    ...[3, 24, 168, 720].map((hours) => `/overview?hours=${hours}`),
    ...['/profiles', '/pools', '/upcoming'],
  ].map((name) => ({ name, path: name.replace(/\b[A-Z_]+\b/g, (word) => values[word] ?? word) }));
}
