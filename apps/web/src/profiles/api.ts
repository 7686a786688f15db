import type { Effect, Profile, Version } from '@laketender/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { call, useListing, type Listing } from '../api/client.ts';

export const profilePath = (name: string): string => `/profiles/${encodeURIComponent(name)}`;

export function useProfiles(): Listing<Profile> {
  return useListing('/profiles', { limit: '1000' }, { everyMs: 10_000 });
}

/** `owner` is the path of a profile or a table. */
export function useVersions<Value>(owner: string): Listing<Version<Value>> {
  return useListing(`${owner}/versions`, { limit: '20' }, { everyMs: 10_000 });
}

/** Asked for once, since it decides on every table anew. */
export function useEffectOf(owner: string, change: object): UseQueryResult<Effect> {
  return useQuery({
    queryKey: ['effect', owner, change],
    queryFn: () => call<Effect>('POST', `${owner}/preview`, change),
    staleTime: 'static',
    gcTime: 0,
  });
}
