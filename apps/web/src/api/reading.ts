import type { CatalogEntry, Column, Page } from '@laketender/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient } from './client.ts';

const COLUMNS_HOLD_MS = 60_000;

/** A read of rows is audited and can be slow, so it is made once, and not again behind the user's back. */
export function useRows<T>(path: string, parameters: Record<string, string | undefined>): UseQueryResult<T> {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = new URLSearchParams(given).toString();
  return useQuery({
    queryKey: ['rows', path, query],
    queryFn: ({ signal }) => call<T>('GET', `${path}?${query}`, undefined, signal),
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
    gcTime: 0,
  });
}

export function namesLike(search: string): Promise<CatalogEntry[]> {
  const query = new URLSearchParams({ limit: '20', ...(search && { search }) });
  return call<Page<CatalogEntry>>('GET', `/catalog?${query}`).then(({ items }) => items);
}

function columnsQuery(name: string) {
  return {
    queryKey: ['/catalog/columns', name],
    queryFn: async () =>
      (await call<Page<Column>>('GET', `/catalog/columns?${new URLSearchParams({ name })}`)).items,
    staleTime: COLUMNS_HOLD_MS,
  };
}

export function columnsOf(name: string): Promise<Column[]> {
  return queryClient.fetchQuery(columnsQuery(name));
}

export function useColumns(name: string): UseQueryResult<Column[]> {
  return useQuery({ ...columnsQuery(name), enabled: name !== '' });
}

export function consoleAddress(sql: string): string {
  return `/sql?${new URLSearchParams({ sql })}`;
}
