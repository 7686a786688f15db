import { isWrite, type Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';

/** A place in a table's history. The writes up to it count, and no others. */
export interface Point {
  time: string;
  /** Hudi's time travel goes by when writes were requested, and from 1.0 on its incremental reads by their completion. */
  by: 'request' | 'completion';
  /** Writes that never count, so that a point stays what it was while they were pending. */
  except?: string[] | undefined;
}

/** Where a write stands in the order of incremental reads. Table version 6 has only the requested time. */
export function orderOf({ time, completionTime = time }: Instant): string {
  return completionTime;
}

/** The timeline as it was at a point: every other write seems to be still in flight. */
export function timelineAt(timeline: Timeline, { time, by, except = [] }: Point): Timeline {
  const counts = (write: Instant): boolean =>
    (by === 'request' ? write.time : orderOf(write)) <= time && !except.includes(write.time);
  return timeline.withInstants(
    timeline.instants.map((each) =>
      isWrite(each) && each.state === 'completed' && !counts(each) ? { ...each, state: 'inflight' } : each,
    ),
  );
}

/** The present, fixed so that it never comes to mean anything else. */
export function presentOf({ completedWrites, pendingWrites }: Timeline): Point {
  const time = completedWrites.at(-1)?.time ?? '0';
  return {
    time,
    by: 'request',
    except: pendingWrites.map((each) => each.time).filter((each) => each < time),
  };
}
