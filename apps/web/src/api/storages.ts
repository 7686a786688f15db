import type { StorageKinds, StorageView } from '@laketender/contracts/storages';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useStorages(): Listing<StorageView> {
  return useListing('/storages', { query: { limit: 1000 } }, { everyMs: 30_000 });
}

export function useStorageKinds(): UseQueryResult<StorageKinds> {
  return useGet('/storage-kinds', {});
}

export function saveStorage(name: string, body: Body<'put', '/storages/{name}'>): Promise<StorageView> {
  return call('put', '/storages/{name}', { path: { name }, body });
}

export function deleteStorage(name: string): Promise<void> {
  return call('delete', '/storages/{name}', { path: { name } });
}
