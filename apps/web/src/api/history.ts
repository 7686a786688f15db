import type { TableHistory } from '@laketender/contracts/history';
import type { Overview } from '@laketender/contracts/overview';
import type { Table } from '@laketender/contracts/tables';
import type { UseQueryResult } from '@tanstack/react-query';
import { useGet } from './core/queries.ts';

/** For this many hours back, the API keeps one point for each minute. */
const FINEST_HOURS = 3;
const POLL_MS = 15_000;

type FleetHistory = Overview['trend'];

export function useOverview(hours: string): UseQueryResult<Overview> {
  // Polled, because sizes and backlogs change without an event. The cast is needed because the generated type
  // does not name the keys of `byHealth`.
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

/**
 * Whether a history is so new that it has only a few points at its coarse step. Such a history is fetched
 * again at the finest step.
 */
function hasJustBegun({ stepSeconds, points }: FleetHistory | TableHistory): boolean {
  return stepSeconds > 60 && points.length * stepSeconds <= FINEST_HOURS * 3600;
}
