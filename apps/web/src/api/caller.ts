import type { Caller } from '@laketender/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { call } from './client.ts';

export function useCaller(): UseQueryResult<Caller> {
  return useQuery({
    queryKey: ['/me'],
    queryFn: () => call<Caller>('GET', '/me'),
    staleTime: Infinity,
    refetchInterval: ({ state }) => state.status === 'error' && 3000,
  });
}

export function useCanOperate(): boolean {
  const role = useCaller().data?.role;
  return role === 'operator' || role === 'admin';
}
