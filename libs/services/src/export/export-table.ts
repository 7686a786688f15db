import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { RefusedError } from '@laketender/common/errors';
import { writePlainFile } from '@laketender/engine/base-file/plain-file';
import { DEFAULT_MEMORY_BYTES } from '@laketender/engine/duckdb/memory';
import { onDuckDbPool } from '@laketender/engine/duckdb/pool';
import type { DuckDbSession } from '@laketender/engine/duckdb/session';
import type { Part, Relation, Selection } from '@laketender/engine/read/relation';
import { relationOf } from '@laketender/engine/read/relation-of';
import { openWritableStorage } from '@laketender/storage/open-storage';
import { isMetaField } from '@laketender/table-format/avro/table-schema';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Destination, Exported } from './destination.ts';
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

const FENCE = '_laketender_export';

/** Copies a selection's rows for other engines. A failed export leaves no table and no `_SUCCESS` file. */
export async function exportTable(
  table: HudiTable,
  selection: Selection,
  request: ExportRequest,
): Promise<Exported> {
  const relation = await relationOf(table, selection);
  if (!relation.shape) throw new RefusedError('The table has no schema yet, so there is nothing to export.');
  for (const part of relation.parts) await part.check();
  const target = openWritableStorage(request.path);
  const claim = `${FENCE}.lock`;
  if ((await target.listNames('')).length > 0 || !(await target.create(claim, Buffer.alloc(0))))
    throw new RefusedError(`${target.location} is not empty. An export needs a folder of its own.`);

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
  const columns = [...fields.entries()].filter(([, { name }]) => !isMetaField(name));
  const { rows, size } = await writePlainFile(db, part.task, await part.rows(db), {
    path: file,
    codec: 'ZSTD',
    columns,
  });
  await storage.moveIn(file, name, db.signal);
  return { files: 1, rows, bytes: size };
}
