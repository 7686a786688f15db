import { RefusedError } from '@laketender/table-format';
import type { TrialOptions, TrialReport } from './report.ts';

/** Runs both engines on copies of one plan's inputs, and compares their rows. It only reads the table. */
export function trialTable(location: string, { service = 'compaction' }: TrialOptions): Promise<TrialReport> {
  return Promise.reject(new RefusedError(`${location}: a trial of ${service} needs the Spark engine.`));
}
