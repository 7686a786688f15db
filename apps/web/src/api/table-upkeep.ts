import type {
  Consumer,
  Decision,
  Examination,
  PastDecision,
  Table,
  TableHistory,
} from '@laketender/contracts';
import { useMutation, type UseMutationResult, type UseQueryResult } from '@tanstack/react-query';
import { call, queryClient, useListing, type Listing } from './client.ts';
import { useChange, useFilteredResource, useResource } from './resource.ts';

const POLLED = { everyMs: 5000 };

export function useDecisions({ id }: Table): Listing<Decision> {
  return useListing(`/tables/${id}/decisions`, {}, POLLED);
}

export function usePastDecisions({ id }: Table): Listing<PastDecision> {
  return useListing(`/tables/${id}/decisions/history`, { limit: '20' }, POLLED);
}

export function useTableHistory({ id }: Table, hours: string): UseQueryResult<TableHistory> {
  return useFilteredResource(`/tables/${id}/history`, { hours }, { everyMs: 15_000 });
}

export function useExamination({ id }: Table): UseQueryResult<Examination> {
  return useResource(`/tables/${id}/examination`, 2000);
}

export function useAskForCheckup({ id }: Table): UseMutationResult<Examination, Error, void> {
  return useChange(() => call<Examination>('POST', `/tables/${id}/examination`));
}

export function useConsumers({ id }: Table): Listing<Consumer> {
  return useListing(`/tables/${id}/consumers`, {}, POLLED);
}

interface CheckpointChange {
  name: string;
  /** Without one, the consumer is forgotten. */
  checkpoint?: { instant: string; expiresInHours: number };
}

export function useChangeConsumer({ id }: Table): UseMutationResult<unknown, Error, CheckpointChange> {
  const path = `/tables/${id}/consumers`;
  return useMutation({
    mutationFn: ({ name, checkpoint }) =>
      call(checkpoint ? 'PUT' : 'DELETE', `${path}/${encodeURIComponent(name)}`, checkpoint),
    onSuccess: () => queryClient.invalidateQueries({ queryKey: [path] }),
  });
}
