import type { Upcoming } from '@laketender/contracts/decisions';
import type { Page } from '@laketender/contracts/paging';
import type { Pool } from '@laketender/contracts/pools';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet } from './core/queries.ts';

const POLLED = { everyMs: 3000 };

export function usePools(): UseQueryResult<Page<Pool>> {
  return useGet('/pools', {}, POLLED);
}

export function usePoolNames(): string[] {
  return useGet('/pools', {}).data?.items.map(({ name }) => name) ?? [];
}

/** The first 100 tables with due work. A blank `pool` means every pool. */
export function useUpcoming(pool: string): UseQueryResult<Page<Upcoming>> {
  return useGet('/upcoming', { query: { pool, limit: 100 } }, POLLED);
}

export function setDraining(workerId: string, draining: boolean): Promise<unknown> {
  return call('patch', '/workers/{id}', { path: { id: workerId }, body: { draining } });
}
