import { setTimeout as sleep } from 'node:timers/promises';
import { note, type Figure } from './report.ts';
import { timeRoutes } from './routes.ts';
import type { Running } from './stage.ts';
import { mean, slope, sum } from './statistics.ts';
import { descendantsOf, residentMib } from './usage.ts';

const SAMPLE_MS = 1000;
const SAMPLES_A_LINE = 30;
/** Heaps grow and shrink in steps of tens of MiB, so a short soak can show a slope where there is no leak. */
const FLAT_MIB_A_MINUTE = 1;

/** Follows the memory of both programs, while the routes are called. The caller keeps the commits going. */
export async function soak({ client, api, worker }: Running, minutes: number): Promise<Figure[]> {
  const series = [
    { name: 'API', pids: () => [api.pid] },
    { name: 'worker', pids: () => [worker.pid] },
    { name: 'worker with its children', pids: () => [worker.pid, ...descendantsOf(worker.pid)] },
  ].map((each) => ({ ...each, mib: [] as number[] }));
  const times: number[] = [];
  const sample = async (): Promise<void> => {
    for (const start = performance.now(); (times.at(-1) ?? 0) < minutes; await sleep(SAMPLE_MS)) {
      times.push((performance.now() - start) / 60_000);
      for (const { pids, mib } of series) mib.push(sum(pids().map(residentMib)));
      if (times.length % SAMPLES_A_LINE > 0) continue;
      const means = series.map(({ name, mib }) => `${name} ${mean(mib.slice(-SAMPLES_A_LINE)).toFixed(0)}`);
      note(`MiB resident: ${means.join(', ')}`);
    }
  };
  await Promise.all([sample(), timeRoutes(client, minutes * 60)]);
  return series.map(({ name, mib }) => ({
    what: `Slope of memory, ${name}`,
    value: slope(times, mib),
    target: FLAT_MIB_A_MINUTE,
    unit: 'MiB/min',
    detail: `mean ${mean(mib).toFixed(0)} MiB, most ${Math.max(...mib).toFixed(0)} MiB`,
  }));
}
