import type { Client } from '../../testing/service/client.ts';
import { rounded, type Figure } from './report.ts';

const METRIC = 'laketender_scheduler_pass_seconds';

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
      target: 2,
      unit: 's',
      detail: `${count} passes, mean ${rounded((added('sum') / count) * 1000)} ms`,
    };
  };
}

async function scrape({ url }: Client): Promise<Map<string, number>> {
  const response = await fetch(`${url}/metrics`);
  if (!response.ok) throw new Error(`/metrics answered ${response.status}.`);
  const lines = (await response.text()).matchAll(new RegExp(`^${METRIC}_(\\S+) (\\S+)$`, 'gm'));
  return new Map([...lines].map(([, series = '', value]) => [series, Number(value)]));
}
