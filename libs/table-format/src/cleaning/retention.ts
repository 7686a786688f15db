import { instantTimeOf } from '../timeline/clock.ts';
import type { Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';

/** What a clean keeps, under Hudi's names. `wallNow` is the writers' time, as milliseconds read as if in UTC. */
export type Retention =
  | { policy: 'KEEP_LATEST_COMMITS'; commits: number }
  | { policy: 'KEEP_LATEST_BY_HOURS'; hours: number; wallNow: number }
  | { policy: 'KEEP_LATEST_FILE_VERSIONS'; versions: number };

/** Only files that were superseded before the boundary can go. */
export interface Boundary {
  /** `all` has no limit, and `none` lets nothing go. */
  before: Instant | 'all' | 'none';
  /** The pending write for whose sake it is earlier than the policy asks. */
  heldBy?: Instant;
}

const HOUR = 3_600_000;

/**
 * Hudi's "earliest commit to retain". Hudi holds it back for a pending write only when it keeps commits. We
 * do under every policy, since that write may be reading the slices that were the latest when it began.
 */
export function boundaryOf({ completedWrites, pendingWrites }: Timeline, retention: Retention): Boundary {
  const wanted = wantedBoundary(completedWrites, retention);
  // A compaction's plan names its inputs, so versions can be counted around it.
  const heldBy = pendingWrites.find((write) => wanted !== 'all' || !isCompaction(write));
  if (!heldBy || wanted === 'none' || (wanted !== 'all' && wanted.time < heldBy.time))
    return { before: wanted };
  return { before: completedWrites.findLast(({ time }) => time < heldBy.time) ?? 'none', heldBy };
}

export function isCompaction({ action }: Instant): boolean {
  return action === 'compaction' || action === 'logcompaction';
}

function wantedBoundary(writes: readonly Instant[], retention: Retention): Boundary['before'] {
  switch (retention.policy) {
    case 'KEEP_LATEST_COMMITS':
      return (writes.length > retention.commits ? writes.at(-retention.commits) : undefined) ?? 'none';
    case 'KEEP_LATEST_BY_HOURS': {
      const since = instantTimeOf(Math.max(0, retention.wallNow - retention.hours * HOUR));
      return writes.find(({ time }) => time >= since) ?? 'none';
    }
    case 'KEEP_LATEST_FILE_VERSIONS':
      return 'all';
  }
}
