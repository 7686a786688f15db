import type { Page } from '@laketender/contracts/paging';
import type { Answer, CatalogEntry, Column, PastQuery } from '@laketender/contracts/queries';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { queryClient, refetch } from './core/cache.ts';
import { call } from './core/client.ts';
import { queryOf, useGet, useListing, type Listing } from './core/queries.ts';

const COLUMNS_FRESH_MS = 60_000;

export function runQuery(sql: string, signal: AbortSignal): Promise<Answer> {
  return call('post', '/query', { body: { sql } }, { signal }).finally(() => void refetch('/queries'));
}

export function usePastQueries(): Listing<PastQuery> {
  return useListing('/queries', { query: { limit: 10 } });
}

export function useCatalog(search: string): UseQueryResult<Page<CatalogEntry>> {
  return useGet('/catalog', { query: { search, limit: 50 } });
}

export async function searchCatalog(search: string): Promise<CatalogEntry[]> {
  return (await call('get', '/catalog', { query: { search, limit: 20 } })).items;
}

export async function fetchColumns(name: string): Promise<Column[]> {
  return (await queryClient.fetchQuery(columnsQuery(name))).items;
}

export function useColumnNames(name: string): string[] {
  const { data } = useQuery({ ...columnsQuery(name), enabled: name !== '' });
  return data?.items.map((column) => column.name) ?? [];
}

function columnsQuery(name: string) {
  return { ...queryOf('/catalog/columns', { query: { name } }), staleTime: COLUMNS_FRESH_MS };
}
