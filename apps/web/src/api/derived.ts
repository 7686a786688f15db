import type {
  Derived,
  LineageNode,
  Pipeline,
  Projection,
  Refresh,
  Suggestion,
} from '@laketender/contracts/derived';
import type { Page } from '@laketender/contracts/paging';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

/** The two kinds of derived table. A pipeline's step is called a pipeline in the API. */
export type DerivedKind = 'pipeline' | 'projection';

const POLLED = { everyMs: 2000 };

export function usePipelines(): Listing<Pipeline> {
  return useListing('/pipelines', {}, POLLED);
}

export function usePipeline(id: string): UseQueryResult<Pipeline> {
  return useGet('/pipelines/{id}', { path: { id } }, { everyMs: 1500 });
}

export function createPipeline(body: Body<'post', '/pipelines'>): Promise<Pipeline> {
  return call('post', '/pipelines', { body });
}

export function changePipeline(id: string, body: Body<'patch', '/pipelines/{id}'>): Promise<Pipeline> {
  return call('patch', '/pipelines/{id}', { path: { id }, body });
}

export function useProjections(): Listing<Projection> {
  return useListing('/projections', {}, POLLED);
}

export function useProjection(id: string): UseQueryResult<Projection> {
  return useGet('/projections/{id}', { path: { id } }, { everyMs: 1500 });
}

export function useSuggestedProjections(): Listing<Suggestion> {
  return useListing('/projection-suggestions', {}, { everyMs: 10_000 });
}

export function createProjection(body: Body<'post', '/projections'>): Promise<Projection> {
  return call('post', '/projections', { body });
}

export function changeProjection(id: string, body: Body<'patch', '/projections/{id}'>): Promise<Projection> {
  return call('patch', '/projections/{id}', { path: { id }, body });
}

export function usePageOfRefreshes(
  kind: DerivedKind,
  id: string,
  cursor: string,
): UseQueryResult<Page<Refresh>> {
  return useGet(`/${kind}s/{id}/refreshes`, { path: { id }, query: { limit: 15, cursor } }, POLLED);
}

export function setPaused(kind: DerivedKind, id: string, paused: boolean): Promise<Derived> {
  return call('patch', `/${kind}s/{id}`, { path: { id }, body: { paused } });
}

export function requestRefresh(kind: DerivedKind, id: string, action: 'refresh' | 'rebuild'): Promise<void> {
  return call('post', `/${kind}s/{id}/${action}`, { path: { id } });
}

export function deleteDerived(kind: DerivedKind, id: string): Promise<void> {
  return call('delete', `/${kind}s/{id}`, { path: { id } });
}

export function useLineage(): UseQueryResult<Page<LineageNode>> {
  return useGet('/lineage', {}, POLLED);
}

export function useLineageOfTable(id: string): UseQueryResult<Page<LineageNode>> {
  return useGet('/lineage', { query: { table: id } });
}
