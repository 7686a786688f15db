import type { SettingsCheck, WriterSettings } from '@laketender/contracts/onboarding';
import type { Table } from '@laketender/contracts/tables';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet } from './core/queries.ts';
import type { Body, Query } from './core/routes.ts';

/** The engine and the planner that the user has chosen in place of the table's own, if any. */
export type WriterChoice = Query<'/tables/{id}/writer-settings'>;

export function useWriterSettings(table: Table, choice: WriterChoice): UseQueryResult<WriterSettings> {
  const { id, lock, writer, profile, overrides } = table;
  const version = [lock, writer, profile, overrides];
  return useGet('/tables/{id}/writer-settings', { path: { id }, query: choice }, { version });
}

export function checkWriterSettings(
  { id }: Table,
  body: Body<'post', '/tables/{id}/writer-settings/check'>,
): Promise<SettingsCheck> {
  return call('post', '/tables/{id}/writer-settings/check', { path: { id }, body });
}
