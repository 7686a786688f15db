import type { Discovery, DiscoveryPreview, DiscoverySettings } from '@laketender/contracts/discoveries';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';

export function useDiscoveries(): Listing<Discovery> {
  return useListing('/discoveries', { query: { limit: 1000 } }, { everyMs: 3000 });
}

export function previewDiscovery(body: DiscoverySettings): Promise<DiscoveryPreview> {
  return call('post', '/discoveries/preview', { body });
}

export function saveDiscovery(name: string, body: DiscoverySettings): Promise<Discovery> {
  return call('put', '/discoveries/{name}', { path: { name }, body });
}

export function requestScan(name: string): Promise<Discovery> {
  return call('post', '/discoveries/{name}/scan', { path: { name } });
}

export function deleteDiscovery(name: string): Promise<void> {
  return call('delete', '/discoveries/{name}', { path: { name } });
}
