import type { Consumer } from '@laketender/contracts/consumers';
import type { Table } from '@laketender/contracts/tables';
import { useMutation, type UseMutationResult } from '@tanstack/react-query';
import { refetch } from './core/cache.ts';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

interface CheckpointChange {
  name: string;
  /** Without a checkpoint, the consumer is removed. */
  checkpoint?: Body<'put', '/tables/{id}/consumers/{name}'>;
}

export function useConsumers({ id }: Table): Listing<Consumer> {
  return useListing('/tables/{id}/consumers', { path: { id } }, { everyMs: 5000 });
}

export function useChangeConsumer({ id }: Table): UseMutationResult<unknown, Error, CheckpointChange> {
  return useMutation({
    mutationFn: ({ name, checkpoint }) =>
      checkpoint
        ? call('put', '/tables/{id}/consumers/{name}', { path: { id, name }, body: checkpoint })
        : call('delete', '/tables/{id}/consumers/{name}', { path: { id, name } }),
    onSuccess: () => refetch('/tables/{id}/consumers'),
  });
}
