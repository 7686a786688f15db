import type { Estimate } from '@laketender/contracts/decisions';
import type { ScheduledService } from '@laketender/contracts/facts';
import type { Work } from './needs/need.ts';
import type { Situation } from './situation.ts';
import { MINUTE } from './units.ts';

const START_MS = 300;
const MS_PER_FILE = 2;
const BYTES_PER_MS = 15_000;
/** The weight of a past job in the estimate, relative to the job after it. */
const HISTORY_DECAY = 0.6;

const HEAD_START_MINUTES = { low: 0, normal: 30, high: 60 };
const MAX_BENEFIT_MINUTES = 60;
const UNBLOCKING_MINUTES = 120;

/**
 * Estimates a job's duration from a nominal speed, corrected by that speed's error on the table's latest
 * jobs.
 */
export function estimateOf({ jobs }: Situation, service: ScheduledService, { files, bytes }: Work): Estimate {
  const nominal = (work: { files: number; bytes: number }): number =>
    START_MS +
    work.files * MS_PER_FILE +
    (service === 'compaction' || service === 'clustering' ? work.bytes / BYTES_PER_MS : 0);
  let [errors, weights] = [0, 0];
  for (const [age, took] of jobs.flatMap((job) => (job.service === service && job.took) || []).entries()) {
    errors += Math.log(Math.max(1, took.ms) / nominal(took)) * HISTORY_DECAY ** age;
    weights += HISTORY_DECAY ** age;
  }
  return {
    files,
    bytes,
    ms: Math.ceil(nominal({ files, bytes }) * Math.exp(weights > 0 ? errors / weights : 0)),
  };
}

/**
 * Returns the job's position in the pool's queue, lowest first: the time at which the work became due, minus
 * a head start for its priority and for its ratio of benefit to cost. Head starts are bounded, so any job
 * that waits long enough comes first.
 */
export function queuePositionOf(
  { settings }: Situation,
  service: ScheduledService,
  work: Work,
  estimate: Estimate,
  dueSince: number,
): number {
  const worth = Math.min(MAX_BENEFIT_MINUTES, 5 * Math.log2(1 + work.benefit / estimate.ms / 100));
  const unblocks = work.plan !== undefined || service === 'rollback';
  return (
    dueSince -
    (HEAD_START_MINUTES[settings.scheduling.priority] + (unblocks ? UNBLOCKING_MINUTES : worth)) * MINUTE
  );
}
