import type { Export, Snapshot, SnapshotSchedule, SnapshotStorage } from '@laketender/contracts/snapshots';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet, useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

const POLLED = { everyMs: 10_000 };

export function useSnapshots(): Listing<Snapshot> {
  return useListing('/snapshots', {}, POLLED);
}

export function useSnapshotStorage({ name }: Snapshot): UseQueryResult<SnapshotStorage> {
  return useGet('/snapshots/{name}/storage', { path: { name } });
}

export function takeSnapshot(body: Body<'post', '/snapshots'>): Promise<Snapshot> {
  return call('post', '/snapshots', { body });
}

export function deleteSnapshot({ name }: Snapshot): Promise<void> {
  return call('delete', '/snapshots/{name}', { path: { name } });
}

export function useExports({ name }: Snapshot): Listing<Export> {
  return useListing('/snapshots/{name}/exports', { path: { name } }, { everyMs: 1500 });
}

export function startExport(
  { name }: Snapshot,
  body: Body<'post', '/snapshots/{name}/exports'>,
): Promise<Export> {
  return call('post', '/snapshots/{name}/exports', { path: { name }, body });
}

export function useSchedules(): Listing<SnapshotSchedule> {
  return useListing('/snapshot-schedules', {}, POLLED);
}

export function saveSchedule(
  name: string,
  body: Body<'put', '/snapshot-schedules/{name}'>,
): Promise<SnapshotSchedule> {
  return call('put', '/snapshot-schedules/{name}', { path: { name }, body });
}

export function deleteSchedule(name: string): Promise<void> {
  return call('delete', '/snapshot-schedules/{name}', { path: { name } });
}
