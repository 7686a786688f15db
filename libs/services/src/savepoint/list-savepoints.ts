import { readSavepoints, type Savepoint } from '@laketender/table-format/instants/savepoint-metadata';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { openTableOf, type ReadHandle } from '../service/table-handle.ts';
import type { SavepointSummary } from './receipt.ts';

/** Lists a table's savepoints, oldest first. It takes no lock. */
export async function listSavepoints(handle: ReadHandle): Promise<SavepointSummary[]> {
  const table = await openTableOf(handle);
  const summaries: SavepointSummary[] = [];
  for (const savepoint of await readSavepoints(table)) summaries.push(await summaryOf(table, savepoint));
  return summaries;
}

/** Looks each of the savepoint's files up on storage. */
export async function summaryOf({ storage }: HudiTable, savepoint: Savepoint): Promise<SavepointSummary> {
  const { time: instant, createdBy, createdMs, comment } = savepoint;
  const createdAt = new Date(createdMs).toISOString();
  const summary = { instant, createdBy, createdAt, comment, files: 0, bytes: 0, missingFiles: 0 };
  for (const [partition, names] of savepoint.files) {
    const sizes = new Map((await storage.list(partition)).map(({ name, size }) => [name, size]));
    for (const size of names.map((name) => sizes.get(name))) {
      summary[size === undefined ? 'missingFiles' : 'files']++;
      summary.bytes += size ?? 0;
    }
  }
  return summary;
}
