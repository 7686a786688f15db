import type { CatalogPlace, MetastoreView, TableCatalog } from '@laketender/contracts/metastores';
import type { Table } from '@laketender/contracts/tables';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useMetastores(): Listing<MetastoreView> {
  return useListing('/metastores', { query: { limit: 1000 } }, { everyMs: 30_000 });
}

export function useMetastoreNames(): string[] {
  return useMetastores().data?.map(({ name }) => name) ?? [];
}

export function saveMetastore(name: string, body: Body<'put', '/metastores/{name}'>): Promise<MetastoreView> {
  return call('put', '/metastores/{name}', { path: { name }, body });
}

export function deleteMetastore(name: string): Promise<void> {
  return call('delete', '/metastores/{name}', { path: { name } });
}

export function useTableCatalog({ id }: Table): UseQueryResult<TableCatalog> {
  return useGet('/tables/{id}/catalog', { path: { id } }, { everyMs: 5000 });
}

export function declareCatalog({ id }: Table, body: CatalogPlace): Promise<TableCatalog> {
  return call('put', '/tables/{id}/catalog', { path: { id }, body });
}

export function syncCatalog({ id }: Table): Promise<TableCatalog> {
  return call('post', '/tables/{id}/catalog/sync', { path: { id } });
}

export function stopSyncing({ id }: Table): Promise<void> {
  return call('delete', '/tables/{id}/catalog', { path: { id } });
}
