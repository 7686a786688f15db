import { joinPath, type Storage } from '@laketender/storage/storage';

/** What a Flink job has left under `.hoodie/.aux`. A job that is submitted again can get a new client id. */
export interface FlinkJob {
  /** The job's `write.client.id`, which is empty for the first job. */
  id: string;
  startedMs: number;
  /** When the job last left a sign that it was running. Null if storage has no such sign. */
  seenMs: number | null;
  /**
   * The last instants that the job opened since it started, oldest first. Null for releases after Hudi 1.0,
   * which keep no such list.
   */
  instants: { time: string; isCompleted: boolean }[] | null;
}

const AUX = '.hoodie/.aux';
const JOB_FILE = /^(view_storage_conf|ckp_meta)(?:_(.+?))?(?:\.properties)?$/;
const CHECKPOINT_MESSAGE = /^(\d+)\.(INFLIGHT|ABORTED|COMPLETED)$/;

/** Returns the table's Flink jobs, in the order in which they started. */
export async function flinkJobsOf(storage: Storage): Promise<FlinkJob[]> {
  const jobs = new Map<string, FlinkJob>();
  const jobOf = (id: string): FlinkJob => {
    const job = jobs.get(id) ?? { id, startedMs: 0, seenMs: null, instants: null };
    jobs.set(id, job);
    return job;
  };
  const see = (job: FlinkJob, modifiedMs: number): void => {
    job.seenMs = Math.max(job.seenMs ?? 0, modifiedMs);
  };
  for (const { name, modifiedMs } of await storage.list(AUX)) {
    const [, kind, id = ''] = JOB_FILE.exec(name) ?? [];
    if (kind === 'view_storage_conf') jobOf(id).startedMs = modifiedMs;
    if (kind !== 'ckp_meta') continue;
    const states = new Map<string, boolean>();
    for (const message of await storage.list(joinPath(AUX, name))) {
      const [, time, state] = CHECKPOINT_MESSAGE.exec(message.name) ?? [];
      if (time === undefined) continue;
      states.set(time, states.get(time) === true || state === 'COMPLETED');
      see(jobOf(id), message.modifiedMs);
    }
    jobOf(id).instants = [...states.keys()].sort().map((time) => ({ time, isCompleted: states.get(time)! }));
  }
  if (jobs.size === 0) return [];
  for (const { name, modifiedMs } of await storage.list(joinPath(AUX, '.ids')))
    if (name.startsWith('_')) see(jobOf(name.slice(1)), modifiedMs);
  return [...jobs.values()].sort((a, b) => a.startedMs - b.startedMs);
}

/**
 * Whether the writes since `sinceMs` are those of one job. Hudi assigns the next free number as the id of a
 * job that is resubmitted within 5 minutes, so jobs with rising numbers that never ran at the same time count
 * as one. Other ids do not: a name is the user's own choice, and a lower number was taken over from a job
 * that was down, whose files are then gone.
 */
export function isOneJobSince(jobs: FlinkJob[], sinceMs: number): boolean {
  return jobs.slice(1).every((next, position) => {
    const { id, seenMs } = jobs[position]!;
    if (seenMs === null || seenMs >= next.startedMs) return false;
    return next.startedMs < sinceMs || Number(id) < Number(next.id);
  });
}
