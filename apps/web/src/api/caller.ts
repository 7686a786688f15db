import type { NewJobBody } from '@laketender/contracts/job-requests';
import { whyAdminOnly } from '@laketender/contracts/job-roles';
import type { Caller } from '@laketender/contracts/tokens';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { queryOf } from './core/queries.ts';

export function useCaller(): UseQueryResult<Caller> {
  return useQuery({
    ...queryOf('/me', {}),
    staleTime: Infinity,
    refetchInterval: ({ state }) => state.status === 'error' && 3000,
  });
}

export function useCanOperate(): boolean {
  const role = useCaller().data?.role;
  return role === 'operator' || role === 'admin';
}

/** Whether the caller may change what all teams share, such as a profile or a worker. */
export function useCanOperateFleet(): boolean {
  const teams = useCaller().data?.teams;
  return useCanOperate() && teams === undefined;
}

/** Whether the caller may request this job, and therefore also cancel it. */
export function useMayAskFor(request: NewJobBody): boolean {
  const role = useCaller().data?.role;
  return role === 'admin' || (role === 'operator' && whyAdminOnly(request) === undefined);
}
