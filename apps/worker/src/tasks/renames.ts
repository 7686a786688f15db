import { LaketenderError } from '@laketender/common/errors';
import { openStorage } from '@laketender/storage/open-storage';
import { loadTable } from '@laketender/table-format/table/hudi-table';
import { readRenames } from '@laketender/table-format/table/schema-history';
import type { WorkerOptions } from '../options.ts';

/**
 * Records a masked table's renamed columns. A rename can make a masked column a key or partition field, whose
 * values a job's progress and result quote.
 */
export async function recordRenamesIfMasked(
  tableId: string,
  path: string,
  { store, log }: Pick<WorkerOptions, 'store' | 'log'>,
): Promise<void> {
  if (Object.keys(await store.masks.masksOf(tableId)).length === 0) return;
  try {
    await store.masks.recordRenames(tableId, await readRenames(await loadTable(openStorage(path))));
  } catch (error) {
    if (!(error instanceof LaketenderError)) throw error;
    // The job reports the cause, or is the repair of it.
    log.warn(`Cannot read the renamed columns of the table ${tableId}.`);
  }
}
