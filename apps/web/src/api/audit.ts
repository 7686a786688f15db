import type { AuditEntry } from '@laketender/contracts/audit';
import type { Page } from '@laketender/contracts/paging';
import type { UseQueryResult } from '@tanstack/react-query';
import { useGet } from './core/queries.ts';
import type { Filters, Query } from './core/routes.ts';

export function usePageOfAuditLog(filters: Filters<'/audit'>): UseQueryResult<Page<AuditEntry>> {
  return useGet('/audit', { query: { ...(filters as Query<'/audit'>), limit: 50 } }, { everyMs: 5000 });
}
