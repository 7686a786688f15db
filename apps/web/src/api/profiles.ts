import type { Profile, ProfileContent, Revision } from '@laketender/contracts/profiles';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

const POLLED = { everyMs: 10_000 };

export function useProfiles(): Listing<Profile> {
  return useListing('/profiles', { query: { limit: 1000 } }, POLLED);
}

export function useProfileNames(): string[] {
  return useProfiles().data?.map(({ name }) => name) ?? [];
}

export function useProfileVersions(name: string): Listing<Revision<ProfileContent>> {
  return useListing('/profiles/{name}/versions', { path: { name }, query: { limit: 20 } }, POLLED);
}

export function saveProfile(name: string, body: Body<'put', '/profiles/{name}'>): Promise<Profile> {
  return call('put', '/profiles/{name}', { path: { name }, body });
}

export function revertProfile(name: string, version: number): Promise<Profile> {
  return call('post', '/profiles/{name}/revert', { path: { name }, body: { version } });
}

export function deleteProfile(name: string): Promise<void> {
  return call('delete', '/profiles/{name}', { path: { name } });
}
