import type { SourceTable } from '@laketender/contracts/ingestion-sources';
import type { DeadLetter, Ingestion } from '@laketender/contracts/ingestions';
import type { Page } from '@laketender/contracts/paging';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export type NewIngestion = Body<'post', '/ingestions'>;
export type DatabaseConnection = Body<'post', '/source-tables'>;

export function useIngestions(): Listing<Ingestion> {
  return useListing('/ingestions', {}, { everyMs: 2000 });
}

export function useIngestion(id: string): UseQueryResult<Ingestion> {
  return useGet('/ingestions/{id}', { path: { id } }, { everyMs: 1500 });
}

export function listSourceTables(body: DatabaseConnection): Promise<Page<SourceTable>> {
  return call('post', '/source-tables', { body });
}

export function createIngestion(body: NewIngestion): Promise<Ingestion> {
  return call('post', '/ingestions', { body });
}

export function changeIngestion(
  { id }: Ingestion,
  body: Body<'patch', '/ingestions/{id}'>,
): Promise<Ingestion> {
  return call('patch', '/ingestions/{id}', { path: { id }, body });
}

export function deleteIngestion({ id }: Ingestion): Promise<void> {
  return call('delete', '/ingestions/{id}', { path: { id } });
}

export function requestReconciliation({ id }: Ingestion): Promise<Ingestion> {
  return call('post', '/ingestions/{id}/reconcile', { path: { id } });
}

export function requestCopy(
  { id }: Ingestion,
  body: Body<'post', '/ingestions/{id}/copy'>,
): Promise<Ingestion> {
  return call('post', '/ingestions/{id}/copy', { path: { id }, body });
}

export function useDeadLetters({ id }: Ingestion): Listing<DeadLetter> {
  return useListing('/ingestions/{id}/dead-letters', { path: { id } }, { everyMs: 3000 });
}

/** Without `ids`, replays every dead letter. */
export function replayDeadLetters(
  { id }: Ingestion,
  body: Body<'post', '/ingestions/{id}/dead-letters/replay'>,
): Promise<unknown> {
  return call('post', '/ingestions/{id}/dead-letters/replay', { path: { id }, body });
}

/** Without `ids`, discards every dead letter. */
export function discardDeadLetters({ id }: Ingestion, ids: string[] | undefined): Promise<unknown> {
  return call('post', '/ingestions/{id}/dead-letters/discard', { path: { id }, body: { ids } });
}
