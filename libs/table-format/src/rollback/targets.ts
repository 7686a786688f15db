import { RefusedError } from '@laketender/common/errors';
import { groupsClaimedBy } from '../instants/pending-services.ts';
import { decodeRollbackPlan, type RollbackPlan } from '../instants/rollback-records.ts';
import { openMetadataTable } from '../metadata-table/metadata-table.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { completedActionOf, type Instant } from '../timeline/instant.ts';
import { rollbackThatUndid } from './completed-rollbacks.ts';
import { lateCommitsOf } from './late-commits.ts';

/** A write or a table service that is to be rolled back. */
export interface RollbackTarget {
  time: string;
  action: string;
  kind: 'write' | 'compaction' | 'log-compaction' | 'clustering';
  /** Undefined if a rollback has already deleted the instant. */
  instant: Instant | undefined;
  /** The oldest unfinished rollback of the target. */
  rollback: PendingRollback | undefined;
}

export interface PendingRollback extends RollbackPlan {
  instant: Instant;
}

/**
 * Returns the unfinished rollbacks. Like Hudi, it skips an empty plan, which a planner leaves when it dies.
 */
export async function pendingRollbacksOf({ storage, timeline }: HudiTable): Promise<PendingRollback[]> {
  const pending: PendingRollback[] = [];
  for (const instant of timeline.instants) {
    if (instant.action !== 'rollback' || instant.state === 'completed' || !instant.files.requested) continue;
    const path = timeline.pathOf(instant, 'requested');
    const bytes = await storage.read(path);
    if (bytes.length > 0) pending.push({ ...decodeRollbackPlan(bytes, storage.describe(path)), instant });
  }
  return pending;
}

/**
 * Finds what is to be rolled back at `time`. Returns null if the timeline has no write at that time, no unfinished rollback of one, and no late commit.
 */
export async function rollbackTargetAt(table: HudiTable, time: string): Promise<RollbackTarget | null> {
  const instant = table.timeline.writeAt(time);
  const rollback = (await pendingRollbacksOf(table)).find(({ target }) => target.commitTime === time);
  const action = instant?.action ?? rollback?.target.action;
  if (action === undefined) return lateCommitAt(table, time);
  return { time, action, kind: await kindOf(table, action, instant), instant, rollback };
}

async function lateCommitAt(table: HudiTable, time: string): Promise<RollbackTarget | null> {
  if (!(await lateCommitsOf(table, await openMetadataTable(table))).includes(time)) return null;
  const action = table.config.type === 'MERGE_ON_READ' ? 'deltacommit' : 'commit';
  return { time, action, kind: 'write', instant: undefined, rollback: undefined };
}

/**
 * Returns the times of the pending writes other than table services, newest first, which is the order in
 * which Hudi rolls them back.
 */
export async function pendingIngestionsOf(table: HudiTable): Promise<string[]> {
  const times: string[] = [];
  for (const instant of table.timeline.pendingWrites.toReversed()) {
    if ((await kindOf(table, instant.action, instant)) === 'write') times.push(instant.time);
  }
  return times;
}

/**
 * Explains why there is no rollback target at `time`: returns a message that names the rollback that undid
 * it, or throws a refusal with the cause.
 */
export async function explainAbsence(table: HudiTable, time: string): Promise<string> {
  const { storage, timeline } = table;
  const rollback = await rollbackThatUndid(table, time);
  if (rollback !== undefined) return `${time} was rolled back by ${rollback}.`;
  const other = timeline.instants.find((instant) => instant.time === time);
  const cause = other
    ? `${time} is a ${other.action}, and only writes, compactions and clusterings are rolled back`
    : `the active timeline has no instant ${time}` +
      (timeline.isArchived(time) ? '. If it was archived, it had completed' : '');
  throw new RefusedError(`${storage.location}: ${cause}.`);
}

async function kindOf(table: HudiTable, action: string, instant?: Instant): Promise<RollbackTarget['kind']> {
  if (action === 'compaction' || action === 'clustering') return action;
  if (action === 'logcompaction') return 'log-compaction';
  const mayCluster = instant && completedActionOf(action) === 'replacecommit';
  return mayCluster && (await groupsClaimedBy(table, instant)) ? 'clustering' : 'write';
}
