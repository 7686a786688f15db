import type { Delivery, Webhook } from '@laketender/contracts/events';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useWebhooks(): Listing<Webhook> {
  return useListing('/webhooks', { query: { limit: 1000 } }, { everyMs: 30_000 });
}

export function useDeliveries(name: string): Listing<Delivery> {
  return useListing('/webhooks/{name}/deliveries', { path: { name } }, { everyMs: 3000 });
}

export function saveWebhook(name: string, body: Body<'put', '/webhooks/{name}'>): Promise<Webhook> {
  return call('put', '/webhooks/{name}', { path: { name }, body });
}

export function sendTestEvent(name: string): Promise<unknown> {
  return call('post', '/webhooks/{name}/test', { path: { name } });
}

export function deleteWebhook(name: string): Promise<void> {
  return call('delete', '/webhooks/{name}', { path: { name } });
}
