import { useFilteredResource } from './resource.ts';

/** The API keeps a point for each minute this far back. */
const FINEST_HOURS = 3;

interface History {
  stepSeconds: number;
  points: unknown[];
}

/** A history that has only just begun is a point or two in long steps, so it is fetched again in the shortest. */
export function useFinestPoints<H extends History>(path: string, history: H): H['points'] {
  const { stepSeconds, points } = history;
  const enabled = stepSeconds > 60 && points.length * stepSeconds <= FINEST_HOURS * 3600;
  const finest = useFilteredResource<H>(path, { hours: String(FINEST_HOURS) }, { everyMs: 15_000, enabled });
  return enabled && finest.data ? finest.data.points : points;
}
