import { isWrite, type Instant } from '../timeline/instant.ts';
import type { Timeline } from '../timeline/timeline.ts';

/** A point in a table's history. Only the writes up to this point are visible. */
export interface Point {
  time: string;
  /**
   * Which time of a write is compared with `time`. Hudi's time travel uses requested times, and from 1.0 on
   * its incremental reads use completion times.
   */
  by: 'request' | 'completion';
  /**
   * Writes that are never visible at this point. They were pending, and must not change the point's meaning
   * when they complete.
   */
  except?: string[] | undefined;
}

/** Where a write stands in the order of incremental reads. Table version 6 has only the requested time. */
export function orderOf({ time, completionTime = time }: Instant): string {
  return completionTime;
}

export function isVisibleAt({ time, by, except = [] }: Point, write: Instant): boolean {
  return (by === 'request' ? write.time : orderOf(write)) <= time && !except.includes(write.time);
}

/** Returns the timeline as it was at a point: writes that are not visible there appear as still inflight. */
export function timelineAt(timeline: Timeline, point: Point): Timeline {
  return timeline.withInstants(
    timeline.instants.map((each) =>
      isWrite(each) && each.state === 'completed' && !isVisibleAt(point, each)
        ? { ...each, state: 'inflight' }
        : each,
    ),
  );
}

/** Returns the table's current point, pinned so that writes that complete later never change its meaning. */
export function presentOf({ completedWrites, pendingWrites }: Timeline): Point {
  const time = completedWrites.at(-1)?.time ?? '0';
  return {
    time,
    by: 'request',
    except: pendingWrites.map((each) => each.time).filter((each) => each < time),
  };
}
