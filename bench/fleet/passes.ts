import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../testing/service/client.ts';
import { rounded, type Figure } from './report.ts';
import type { Stage } from './stage.ts';

const METRIC = 'laketender_scheduler_pass_seconds';
const TARGET = { target: 2, unit: 's' };

/** The API's histogram of passes. Gives a function that reports on those since now. */
export async function followPasses(client: Client): Promise<() => Promise<Figure>> {
  const before = await scrape(client);
  return async () => {
    const after = await scrape(client);
    const added = (series: string): number => (after.get(series) ?? NaN) - (before.get(series) ?? 0);
    const count = added('count');
    const longest = [...after.keys()].find(
      (series) => series.startsWith('bucket') && added(series) === count,
    );
    return {
      what: 'Scheduling pass, the longest at most',
      value: count > 0 ? Number(/le="(.*)"/.exec(longest ?? '')?.[1]?.replace('Inf', 'Infinity')) : NaN,
      ...TARGET,
      detail: `${count} passes, mean ${rounded((added('sum') / count) * 1000)} ms`,
    };
  };
}

/** Marks every table as a change of its profile does, and waits until each has been decided. */
export async function timeFullPass(stage: Stage): Promise<Figure> {
  // No other mark has this time. The rows are locked in order, as the API's own statements may hold some.
  const mark = `'epoch'::timestamp + interval '1 second'`;
  const { rowCount } = await stage.db.query(`
    UPDATE table_schedules SET "nextDecisionAt" = ${mark}
    WHERE "tableId" = ANY (ARRAY(SELECT "tableId" FROM table_schedules ORDER BY 1 FOR NO KEY UPDATE))`);
  const start = performance.now();
  while (
    (await stage.count(`(SELECT FROM table_schedules WHERE "nextDecisionAt" = ${mark} LIMIT 1) AS left_`)) > 0
  )
    await sleep(100);
  return {
    what: 'Scheduling pass over every table',
    value: (performance.now() - start) / 1000,
    ...TARGET,
    detail: `${rowCount} tables`,
  };
}

async function scrape({ url }: Client): Promise<Map<string, number>> {
  const response = await fetch(`${url}/metrics`);
  if (!response.ok) throw new Error(`/metrics answered ${response.status}.`);
  const lines = (await response.text()).matchAll(new RegExp(`^${METRIC}_(\\S+) (\\S+)$`, 'gm'));
  return new Map([...lines].map(([, series = '', value]) => [series, Number(value)]));
}
