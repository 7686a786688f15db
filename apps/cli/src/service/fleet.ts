import type { RetentionOptions } from '@laketender/api/options';
import { wholeNumberIn } from './variables.ts';

export function retentionOptions(): RetentionOptions {
  const read = (name: string, fallback: number): number => wholeNumberIn(name, { fallback, min: 1 });
  return {
    historyDays: read('LAKETENDER_KEEP_HISTORY_DAYS', 365),
    jobDays: read('LAKETENDER_KEEP_JOBS_DAYS', 30),
    decisionDays: read('LAKETENDER_KEEP_DECISIONS_DAYS', 14),
  };
}
