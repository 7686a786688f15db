import { readArchivedInstants } from '../archive/read-archived.ts';
import type { HudiTable } from '../table/hudi-table.ts';
import { compareText, isWrite, type Instant } from '../timeline/instant.ts';
import { orderOf } from './point.ts';

/**
 * Returns the table with a timeline that reaches back to the last write before `from`, using the archive if
 * needed.
 */
export async function withArchivedWrites(table: HudiTable, from: string): Promise<HudiTable> {
  const { timeline } = table;
  const first = timeline.writeAt(timeline.start ?? '');
  if (!first || from >= orderOf(first)) return table;

  const archived = (await readArchivedInstants(table)).filter(isWrite);
  const later = archived.findIndex(({ time, completionTime }) => (completionTime ?? time) > from);
  const wanted = (later < 0 ? archived.length : later) - 1;
  const found = await readArchivedInstants(table, { after: archived[wanted - 1]?.time, withCommits: true });
  const writes = found.flatMap(({ commit, time, action, completionTime }) => {
    const instant: Instant = { time, action, state: 'completed', files: {} };
    if (completionTime && timeline.layout.hasCompletionTimes) instant.completionTime = completionTime;
    return commit && !timeline.writeAt(time) ? [{ instant, commit }] : [];
  });
  const instants = [...writes.map(({ instant }) => instant), ...timeline.instants];
  const commits = new Map(writes.map(({ instant, commit }) => [instant.time, commit]));
  instants.sort((a, b) => compareText(a.time, b.time));
  return { ...table, timeline: timeline.withInstants(instants, commits) };
}
