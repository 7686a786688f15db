import { isSigned } from '../instants/signature.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import type { Instant } from '../timeline/instant.ts';
import { flinkJobsOf, isOneJobSince, type FlinkJob } from './flink-jobs.ts';
import { readMarkers } from './marked-files.ts';

const NOT_INGESTIONS = ['COMPACT', 'LOG_COMPACT', 'CLUSTER', 'DELETE_PARTITION', 'ALTER_SCHEMA'];
const STREAMING_OPERATIONS = ['UPSERT', 'INSERT'];

/**
 * Returns the time of a completed write which shows that the pending write's writer has abandoned it, or
 * null. This is proof only once the pending write has no live heartbeat.
 *
 * Concurrent writers keep a heartbeat from before their instant until they commit or fail, and a single
 * writer never runs alongside another. So a later write by any writer is enough. Flink is the exception: a
 * job that restarts commits its pending instant before any other, so the later write must show that the same
 * job has moved on.
 *
 * A caller that lists partitions passes `hasFiles`, which also finds the files that have lost their markers.
 */
export async function overtakerOf(
  table: HudiTable,
  pending: Instant,
  hasFiles: () => Promise<boolean> = () => Promise.resolve(false),
): Promise<string | null> {
  const later = await firstIngestionAfter(table, pending, () => true);
  if (later === null) return null;
  const jobs = await flinkJobsOf(table.storage);
  if (jobs.length === 0) return later;

  const owner = jobs.find(({ instants }) => instants?.some(({ time }) => time === pending.time));
  const ownersNext = owner && completedAfter(owner, pending);
  if (ownersNext) return ownersNext;
  // Up to Hudi 1.0, a restarted Flink job recommits only an instant to which it has written.
  const keepsLists = owner !== undefined || jobs.every(({ instants }) => instants !== null);
  if (keepsLists && (await isEmpty(table, pending)) && !(await hasFiles())) return later;
  const requested = await table.storage.stat(table.timeline.pathOf(pending, 'requested'));
  if (!isOneJobSince(jobs, requested?.modifiedMs ?? 0))
    return haveAllCommittedSince(jobs, pending) ? later : null;
  if (!(await hasEmptyInflight(table, pending))) return later;
  return firstIngestionAfter(
    table,
    pending,
    async (write, operation) => STREAMING_OPERATIONS.includes(operation) && hasEmptyInflight(table, write),
  );
}

async function firstIngestionAfter(
  { timeline }: HudiTable,
  pending: Instant,
  isWanted: (write: Instant, operation: string) => boolean | Promise<boolean>,
): Promise<string | null> {
  for (const write of timeline.completedWrites.filter(({ time }) => time > pending.time)) {
    const { operationType, compacted, extraMetadata } = await timeline.commitMetadata(write);
    if (compacted || NOT_INGESTIONS.includes(operationType) || isSigned(extraMetadata)) continue;
    if (await isWanted(write, operationType)) return write.time;
  }
  return null;
}

function completedAfter({ instants }: FlinkJob, pending: Instant): string | undefined {
  return instants?.find(({ time, isCompleted }) => isCompleted && time > pending.time)?.time;
}

/**
 * Whether every job has completed a write after the pending one. A job can take over the id of one that is
 * down, so all of them must also have been running since the last of them started.
 */
function haveAllCommittedSince(jobs: FlinkJob[], pending: Instant): boolean {
  const lastStartMs = Math.max(...jobs.map(({ startedMs }) => startedMs));
  return jobs.every((job) => completedAfter(job, pending) && (job.seenMs ?? 0) > lastStartMs);
}

async function isEmpty(table: HudiTable, pending: Instant): Promise<boolean> {
  return (
    (await readMarkers(table.storage, pending.time)).files.length === 0 && hasEmptyInflight(table, pending)
  );
}

/**
 * Spark puts its workload into the inflight file of an upsert or an insert, and Flink leaves that file empty.
 */
async function hasEmptyInflight({ storage, timeline }: HudiTable, instant: Instant): Promise<boolean> {
  return ((await storage.stat(timeline.pathOf(instant, 'inflight')))?.size ?? 0) === 0;
}
