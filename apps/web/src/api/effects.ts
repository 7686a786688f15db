import type { Effect, ProfileContent, TablePolicy } from '@laketender/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';

/** A change of settings that is not saved yet. */
export type Proposal = { profile: string; change: ProfileContent } | { tableId: string; change: TablePolicy };

/** What a change would do. It is asked for once, since the server decides on every table anew. */
export function useEffectOf(proposal: Proposal): UseQueryResult<Effect> {
  return useQuery({
    queryKey: ['effect', proposal],
    queryFn: () =>
      'profile' in proposal
        ? call('post', '/profiles/{name}/preview', {
            path: { name: proposal.profile },
            body: proposal.change,
          })
        : call('post', '/tables/{id}/preview', { path: { id: proposal.tableId }, body: proposal.change }),
    staleTime: 'static',
    gcTime: 0,
  });
}
