import type { Estimate, ScheduledService } from '@laketender/contracts';
import type { Work } from './needs/need.ts';
import type { Situation } from './situation.ts';
import { MINUTE } from './words.ts';

const START_MS = 300;
const MS_A_FILE = 2;
const BYTES_A_MS = 15_000;
/** How much each earlier receipt counts, against the one after it. */
const MEMORY = 0.6;

const HEAD_START_MINUTES = { low: 0, normal: 30, high: 60 };
const MAX_WORTH_MINUTES = 60;
const UNBLOCKING_MINUTES = 120;

/** A nominal speed, corrected by how far off it was for this table's latest jobs. */
export function estimateOf({ jobs }: Situation, service: ScheduledService, { files, bytes }: Work): Estimate {
  const nominal = (work: { files: number; bytes: number }): number =>
    START_MS +
    work.files * MS_A_FILE +
    (service === 'compaction' || service === 'clustering' ? work.bytes / BYTES_A_MS : 0);
  let [errors, weights] = [0, 0];
  for (const [age, took] of jobs.flatMap((job) => (job.service === service && job.took) || []).entries()) {
    errors += Math.log(Math.max(1, took.ms) / nominal(took)) * MEMORY ** age;
    weights += MEMORY ** age;
  }
  return {
    files,
    bytes,
    ms: Math.ceil(nominal({ files, bytes }) * Math.exp(weights > 0 ? errors / weights : 0)),
  };
}

/**
 * A place in the pool's line, lowest first: the time at which the work fell due, less a head start for its priority
 * and for its benefit over its cost. Head starts are bounded, so whatever waits long enough comes first.
 */
export function placeInLine(
  { settings }: Situation,
  service: ScheduledService,
  work: Work,
  estimate: Estimate,
  dueSince: number,
): number {
  const worth = Math.min(MAX_WORTH_MINUTES, 5 * Math.log2(1 + work.benefit / estimate.ms / 100));
  const unblocks = work.plan !== undefined || service === 'rollback';
  return (
    dueSince -
    (HEAD_START_MINUTES[settings.scheduling.priority] + (unblocks ? UNBLOCKING_MINUTES : worth)) * MINUTE
  );
}
