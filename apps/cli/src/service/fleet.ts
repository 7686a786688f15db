import type { FleetOptions } from '@laketender/api/options';
import { wholeNumberIn } from './variables.ts';

export function fleetOptions(): FleetOptions {
  const read = (name: string, fallback: number): number => wholeNumberIn(name, { fallback, min: 1 });
  return {
    observationTimeoutMs: read('LAKETENDER_OBSERVE_LIMIT_SECONDS', 60) * 1000,
    cacheBytes: read('LAKETENDER_OBSERVE_CACHE_MIB', 96) * 1024 * 1024,
    historyDays: read('LAKETENDER_KEEP_HISTORY_DAYS', 365),
    jobDays: read('LAKETENDER_KEEP_JOBS_DAYS', 30),
    decisionDays: read('LAKETENDER_KEEP_DECISIONS_DAYS', 14),
  };
}
