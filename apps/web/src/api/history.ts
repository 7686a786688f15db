import type { Overview, Table, TableHistory } from '@laketender/contracts';
import type { UseQueryResult } from '@tanstack/react-query';
import { useGet } from './core/queries.ts';

/** The API keeps a point for each minute this far back. */
const FINEST_HOURS = 3;
const POLL_MS = 15_000;

type FleetHistory = Overview['trend'];

export function useOverview(hours: string): UseQueryResult<Overview> {
  // Sizes and backlogs change without an event. The generated type does not name the keys of `byHealth`.
  return useGet(
    '/overview',
    { query: { hours: Number(hours) } },
    { everyMs: 10_000 },
  ) as UseQueryResult<Overview>;
}

export function useTableHistory({ id }: Table, hours: string): UseQueryResult<TableHistory> {
  return useGet(
    '/tables/{id}/history',
    { path: { id }, query: { hours: Number(hours) } },
    { everyMs: POLL_MS },
  );
}

export function useFinestPointsOfFleet(history: FleetHistory): FleetHistory['points'] {
  const enabled = hasJustBegun(history);
  const finest = useGet('/history', { query: { hours: FINEST_HOURS } }, { everyMs: POLL_MS, enabled });
  return enabled && finest.data ? finest.data.points : history.points;
}

export function useFinestPointsOfTable({ id }: Table, history: TableHistory): TableHistory['points'] {
  const enabled = hasJustBegun(history);
  const params = { path: { id }, query: { hours: FINEST_HOURS } };
  const finest = useGet('/tables/{id}/history', params, { everyMs: POLL_MS, enabled });
  return enabled && finest.data ? finest.data.points : history.points;
}

/** A history that has only just begun is a point or two in long steps, so it is fetched again in the shortest. */
function hasJustBegun({ stepSeconds, points }: FleetHistory | TableHistory): boolean {
  return stepSeconds > 60 && points.length * stepSeconds <= FINEST_HOURS * 3600;
}
