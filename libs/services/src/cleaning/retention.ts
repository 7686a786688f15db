import { isCompaction, type Instant } from '@laketender/table-format/timeline/instant';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import type { Timeline } from '@laketender/table-format/timeline/timeline';

/** A clean's retention policy, under Hudi's policy names. */
export type Retention = (ByCommits | ByHours | ByVersions) & {
  /** A reader's requested or completion time. Every snapshot and change from then on also stays readable. */
  from?: string | undefined;
};

interface ByCommits {
  policy: 'KEEP_LATEST_COMMITS';
  commits: number;
}

interface ByHours {
  policy: 'KEEP_LATEST_BY_HOURS';
  hours: number;
  /** The current time on the writers' clock, in milliseconds, read as if it were UTC. */
  wallNow: number;
  /** This many commits are retained, however old they are. */
  commits?: number | undefined;
  /** The first write that completed within the retained hours, for a timeline without completion times. */
  firstLate?: Instant | undefined;
}

interface ByVersions {
  policy: 'KEEP_LATEST_FILE_VERSIONS';
  versions: number;
}

/** Only files that were superseded before the boundary can be deleted. */
export interface Boundary {
  /** `all` allows deleting every superseded file, and `none` allows deleting nothing. */
  before: Instant | 'all' | 'none';
  /**
   * What makes the boundary earlier than the policy asks: a pending write, or the reader at the retention's
   * `from`.
   */
  heldBy?: Instant | 'reader';
}

type Limit = Boundary['before'];

const HOUR = 3_600_000;

/**
 * Computes Hudi's "earliest commit to retain". Hudi holds it back for a pending write only under
 * `KEEP_LATEST_COMMITS`. We do so under every policy, since that write may be reading the slices that were
 * the latest when it began.
 */
export function boundaryOf({ completedWrites, pendingWrites }: Timeline, retention: Retention): Boundary {
  const wanted = limitOfPolicy(completedWrites, retention);
  const read = retention.from === undefined ? 'all' : limitForReader(completedWrites, retention.from);
  // A compaction's plan names its inputs, so a pending compaction need not hold back a clean by versions.
  const pending = pendingWrites.find((write) => wanted !== 'all' || !isCompaction(write));
  const written = pending ? (completedWrites.findLast(({ time }) => time < pending.time) ?? 'none') : 'all';
  const before = earliest(wanted, read, written);
  if (before === wanted) return { before };
  return { before, heldBy: pending && before === written ? pending : 'reader' };
}

function limitOfPolicy(writes: readonly Instant[], retention: Retention): Limit {
  switch (retention.policy) {
    case 'KEEP_LATEST_COMMITS':
      return limitOfCommits(writes, retention.commits);
    case 'KEEP_LATEST_BY_HOURS': {
      const { hours, wallNow, commits, firstLate } = retention;
      const dated = firstCompletedFrom(writes, instantTimeOf(Math.max(0, wallNow - hours * HOUR)));
      const first = firstLate ? earliest(firstLate, dated ?? 'all') : dated;
      return commits === undefined
        ? (first ?? 'none')
        : earliest(first ?? 'all', limitOfCommits(writes, commits));
    }
    case 'KEEP_LATEST_FILE_VERSIONS':
      return 'all';
  }
}

function limitOfCommits(writes: readonly Instant[], commits: number): Limit {
  return (writes.length > commits ? writes.at(-commits) : undefined) ?? 'none';
}

/** A reader at `from` needs the snapshot as of that time, and each write that completed from then on. */
function limitForReader(writes: readonly Instant[], from: string): Limit {
  const snapshot = writes.findLast(({ time }) => time <= from) ?? 'none';
  return earliest(snapshot, firstCompletedFrom(writes, from) ?? 'all');
}

/** Until a write completes, queries read the files that it supersedes, however long ago it was requested. */
function firstCompletedFrom(writes: readonly Instant[], since: string): Instant | undefined {
  return writes.find(({ time, completionTime = time }) => completionTime >= since);
}

function earliest(...limits: Limit[]): Limit {
  return limits.reduce((a, b) => {
    if (a === 'none' || b === 'all') return a;
    return a === 'all' || b === 'none' || b.time < a.time ? b : a;
  });
}
