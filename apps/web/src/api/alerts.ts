import type { Alert } from '@laketender/contracts/events';
import type { Page } from '@laketender/contracts/paging';
import type { UseQueryResult } from '@tanstack/react-query';
import { useGet } from './core/queries.ts';
import type { Filters, Query } from './core/routes.ts';

export function usePageOfAlerts(filters: Filters<'/alerts'>): UseQueryResult<Page<Alert>> {
  return useGet('/alerts', { query: { ...(filters as Query<'/alerts'>), limit: 50 } }, { everyMs: 10_000 });
}
