import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import * as format from '@laketender/table-format';
import type { HudiTable, WritableStorage } from '@laketender/table-format';
import { writePlainFile } from '../base-file/plain-file.ts';
import { DEFAULT_MEMORY_BYTES } from '../duckdb/memory.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import { onDuckDbPool } from '../duckdb/pool.ts';
import { relationOf } from '../read/relation-of.ts';
import type { Part, Relation, Selection } from '../read/relation.ts';
import { HudiExport } from './hudi-export.ts';

export interface ExportRequest {
  /** A folder that is empty, or does not exist. */
  path: string;
  format: 'parquet' | 'hudi';
  /** The name of the new Hudi table. */
  name: string;
  memoryBytes?: number | undefined;
  signal?: AbortSignal | undefined;
}

export interface Exported {
  files: number;
  rows: number;
  bytes: number;
}

/** Where an export's files are staged, and the storage that they are then moved to. */
export interface Destination {
  storage: WritableStorage;
  stagingFolder: string;
}

const FENCE = '_laketender_export';

/** Copies a selection's rows for other engines. A failed export leaves no table and no `_SUCCESS` file. */
export async function exportTable(
  table: HudiTable,
  selection: Selection,
  request: ExportRequest,
): Promise<Exported> {
  const relation = await relationOf(table, selection);
  if (!relation.shape)
    throw new format.RefusedError('The table has no schema yet, so there is nothing to export.');
  for (const part of relation.parts) await part.check();
  const target = format.openWritableStorage(request.path);
  const claim = `${FENCE}.lock`;
  if ((await target.listNames('')).length > 0 || !(await target.create(claim, Buffer.alloc(0))))
    throw new format.RefusedError(`${target.location} is not empty. An export needs a folder of its own.`);

  await target.makeFolder(FENCE);
  const storage = target.fencedBy(FENCE);
  const staging = await storage.openStaging();
  const destination = { storage, stagingFolder: staging.folder };
  const hudi =
    request.format === 'hudi' ? new HudiExport(relation.shape, relation.fields, destination) : null;
  const options = { memoryBytes: request.memoryBytes ?? DEFAULT_MEMORY_BYTES, signal: request.signal };
  try {
    const written = await onDuckDbPool(relation.parts, options, (db, part) =>
      hudi ? hudi.add(db, part) : writeParquet(db, relation, part, destination),
    );
    await (hudi ? hudi.finish(request.name) : storage.write('_SUCCESS', Buffer.alloc(0)));
    const sumOf = (key: keyof Exported): number => written.reduce((sum, each) => sum + each[key], 0);
    return { files: sumOf('files'), rows: sumOf('rows'), bytes: sumOf('bytes') };
  } finally {
    await staging.close();
    await target.deleteFolder(FENCE);
    await target.delete(claim);
  }
}

async function writeParquet(
  db: DuckDbSession,
  { fields }: Relation,
  part: Part,
  { storage, stagingFolder }: Destination,
): Promise<Exported> {
  const name = `part-${randomUUID()}.parquet`;
  const file = join(stagingFolder, name);
  const columns = [...fields.entries()].filter(([, { name }]) => !format.isMetaField(name));
  const { rows, size } = await writePlainFile(db, part.task, await part.rows(db), {
    path: file,
    codec: 'ZSTD',
    columns,
  });
  await storage.moveIn(file, name, db.signal);
  return { files: 1, rows, bytes: size };
}
