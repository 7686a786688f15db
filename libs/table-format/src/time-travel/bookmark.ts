import { compareText, type Instant } from '../timeline/instant.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { isServiceCommit, type CommitMetadata } from '../timeline/commit-metadata.ts';
import type { Timeline } from '../timeline/timeline.ts';
import { withArchivedWrites } from './archived-writes.ts';
import { presentOf, type Point } from './point.ts';

/**
 * Records which writes a reader has consumed. Unlike a plain time, it can detect a write that completes late,
 * and a write that is undone.
 */
export interface Bookmark {
  time: string;
  /** Writes before `time` that were still pending, and so were not consumed. */
  except: string[];
  /** The times of the latest consumed writes. */
  recent: string[];
}

export interface LaterWrite {
  instant: Instant;
  commit: CommitMetadata;
  /** False for a table service, and for a commit without files. */
  changesRows: boolean;
}

const RECENT_WRITES = 16;

export function bookmarkOf(timeline: Timeline): Bookmark {
  const { time, except = [] } = presentOf(timeline);
  return { time, except, recent: timeline.completedWrites.slice(-RECENT_WRITES).map((write) => write.time) };
}

/** From this time on, the cleaner must leave the table readable for the bookmark's holder. */
export function earliestOf({ time, except }: Pick<Bookmark, 'time' | 'except'>): string {
  return [time, ...except].sort(compareText)[0]!;
}

/**
 * Returns the completed writes that the bookmark lacks, oldest first. Returns null if a write in the bookmark
 * is gone, as after a restore.
 */
export async function writesSince(table: HudiTable, mark: Bookmark): Promise<LaterWrite[] | null> {
  const isArchived = [mark.time, ...mark.except].some((time) => table.timeline.isArchived(time));
  const { timeline } = isArchived ? await withArchivedWrites(table, earliestOf(mark)) : table;
  const isGone = (time: string): boolean =>
    timeline.writeAt(time)?.state !== 'completed' && (time === mark.time || !timeline.isArchived(time));
  if (mark.recent.some(isGone)) return null;

  const counts = (time: string): boolean =>
    mark.recent.includes(time) || (time < (mark.recent[0] ?? '') && !mark.except.includes(time));
  const writes: LaterWrite[] = [];
  for (const instant of timeline.completedWrites.filter(({ time }) => !counts(time))) {
    const commit = await timeline.commitMetadata(instant);
    const lists = [commit.partitionToWriteStats, commit.partitionToReplaceFileIds ?? {}];
    const hasFiles = lists.some((each) => Object.values<unknown[]>(each).some(({ length }) => length > 0));
    writes.push({ instant, commit, changesRows: hasFiles && !isServiceCommit(commit) });
  }
  return writes;
}

/** Returns the table's current point, with these writes excluded. */
export function pointBefore(timeline: Timeline, writes: LaterWrite[]): Point {
  const { time, except = [] } = presentOf(timeline);
  return { time, by: 'request', except: [...except, ...writes.map(({ instant }) => instant.time)] };
}
