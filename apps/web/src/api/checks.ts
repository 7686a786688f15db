import type { Check, CheckRun } from '@laketender/contracts/checks';
import type { Table } from '@laketender/contracts/tables';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export type CheckSettings = Body<'put', '/tables/{id}/checks/{name}'>;

export function useChecks({ id }: Table): Listing<Check> {
  return useListing('/tables/{id}/checks', { path: { id } }, { everyMs: 3000 });
}

export function useCheckRuns({ id }: Table, name: string): Listing<CheckRun> {
  return useListing('/tables/{id}/checks/{name}/runs', { path: { id, name } });
}

export function saveCheck({ id }: Table, name: string, body: CheckSettings): Promise<Check> {
  return call('put', '/tables/{id}/checks/{name}', { path: { id, name }, body });
}

export function runCheck({ id }: Table, name: string): Promise<CheckRun> {
  return call('post', '/tables/{id}/checks/{name}/runs', { path: { id, name } });
}

export function deleteCheck({ id }: Table, name: string): Promise<void> {
  return call('delete', '/tables/{id}/checks/{name}', { path: { id, name } });
}
