import type { Table } from '@laketender/contracts/tables';
import type { Masking } from '@laketender/contracts/views';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useMasks({ id }: Table): UseQueryResult<Masking> {
  return useGet('/tables/{id}/masks', { path: { id } });
}

export function saveMasks({ id }: Table, body: Body<'put', '/tables/{id}/masks'>): Promise<Masking> {
  return call('put', '/tables/{id}/masks', { path: { id }, body });
}
