import type { View } from '@laketender/contracts/views';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useViews(): Listing<View> {
  return useListing('/views', {});
}

export function createView(body: Body<'post', '/views'>): Promise<View> {
  return call('post', '/views', { body });
}

export function changeView(name: string, body: Body<'put', '/views/{name}'>): Promise<View> {
  return call('put', '/views/{name}', { path: { name }, body });
}

export function deleteView(name: string): Promise<void> {
  return call('delete', '/views/{name}', { path: { name } });
}
