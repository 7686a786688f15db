import type { Examination } from '@laketender/contracts/doctor';
import type { Table } from '@laketender/contracts/tables';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet } from './core/queries.ts';

export function useExamination({ id }: Table): UseQueryResult<Examination> {
  return useGet('/tables/{id}/examination', { path: { id } }, { everyMs: 2000 });
}

export function requestFullCheck({ id }: Table): Promise<Examination> {
  return call('post', '/tables/{id}/examination', { path: { id } });
}
