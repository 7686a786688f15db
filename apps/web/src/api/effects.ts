import type { Effect, ProfileContent, TablePolicy } from '@laketender/contracts/profiles';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';

/** A change of settings that is not saved yet. */
export type Proposal = { profile: string; change: ProfileContent } | { tableId: string; change: TablePolicy };

/**
 * Previews what a change of settings would do. The preview is fetched only once, because the server
 * recomputes the decisions of every affected table for it.
 */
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
