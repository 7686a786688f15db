import type { Service } from '@laketender/contracts/services/declarations';
import { runDiagnosis } from '@laketender/services/doctor/diagnose';
import { runService } from '@laketender/services/registry';
import { openTableHandle } from '@laketender/services/service/table-handle';

// A test names a table by its path, and gives its lock and writers among a service's options. These functions
// open the handle, as the command line and the worker do.

export const compactTable = atPath('compaction');
export const clusterTable = atPath('clustering');
export const cleanTable = atPath('cleaning');
export const archiveTable = atPath('archival');
export const rollBackTable = atPath('rollback');
export const restoreTable = atPath('restore');
export const expirePartitions = atPath('expiry');
export const maintainMetadata = atPath('metadata');
export const createSavepoint = atPath('savepoint');
export const deleteSavepoint = atPath('savepoint-deletion');
export const trialTable = atPath('trial');
export const repairTable = atPath('repair');

export async function diagnoseTable(path: string, options = {}) {
  return runDiagnosis(handleOf(path, options), options);
}

/** `storage` stands in for the table's own, as for a process that is to die midway. */
export function handleOf(location: string, { lock, writer, index, timezone, storage }) {
  const declared = {
    ...writer,
    ...(index !== undefined && { index }),
    ...(timezone !== undefined && { timezone }),
  };
  return { ...openTableHandle({ location, lock, writer: declared }), ...(storage && { storage }) };
}

/** No reader is starting beside these runs, so they do not wait for one unless the test asks for that. */
function atPath(service: Service) {
  return async (path: string, options = {}) =>
    runService(service, handleOf(path, options), {
      ...options,
      timing: { readerStartMs: 0, ...options.timing },
    });
}
