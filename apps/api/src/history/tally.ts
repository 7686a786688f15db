import { serviceSchema } from '@laketender/contracts/job-requests';
import type { Overview } from '@laketender/contracts/overview';
import type { Tally } from '@laketender/store/repositories/job-tally-repository';

type Summary = Omit<Overview['jobs'], 'queued' | 'running'>;

export function added(a: Tally, b: Tally, sign: 1 | -1 = 1): Tally {
  const sums = new Map(Object.entries(a));
  for (const [key, value] of Object.entries(b)) sums.set(key, (sums.get(key) ?? 0) + sign * value);
  return Object.fromEntries([...sums].filter(([, value]) => value !== 0));
}

export function reclaimedBytesOf(tally: Tally): number {
  return tally['cleaning bytes'] ?? 0;
}

export function summaryOf(tally: Tally): Summary {
  const entries = Object.entries(tally).map(([key, value]) => {
    const [service, of = ''] = key.split(' ');
    return { service, of, value };
  });
  const byService = serviceSchema.options.toSorted().flatMap((service) => {
    const own = entries.filter((entry) => entry.service === service);
    return own.length > 0 ? { service, ...totalsOf(own) } : [];
  });
  return { ...totalsOf(entries), byService };
}

function totalsOf(entries: { of: string; value: number }[]): Omit<Summary, 'byService'> {
  const countOf = (state: string): number =>
    entries.reduce((sum, { of, value }) => sum + (of === state ? value : 0), 0);
  const durations = entries
    .map(({ of, value }) => ({ ms: Number(of), jobs: value }))
    .filter(({ ms }) => !Number.isNaN(ms))
    .sort((a, b) => a.ms - b.ms);
  const timed = durations.reduce((sum, { jobs }) => sum + jobs, 0);
  const percentile = (percent: number): number | null => {
    let passed = 0;
    return durations.find(({ jobs }) => (passed += jobs) * 100 >= percent * timed)?.ms ?? null;
  };
  return {
    succeeded: countOf('succeeded'),
    skipped: countOf('skipped'),
    failed: countOf('failed'),
    cancelled: countOf('cancelled'),
    medianMs: percentile(50),
    p95Ms: percentile(95),
  };
}
