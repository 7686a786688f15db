import { storedRows } from '../base-file/read-back.ts';
import type { WrittenFile } from '../base-file/write-base-file.ts';
import type { DuckDbSession } from '../duckdb/session.ts';
import type { MergeInputs } from '../merge/inputs.ts';
import type { PreparedSlice } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import { accountForKeys } from './account-for-keys.ts';
import { checkCarriedOver } from './carried-over.ts';

/** Compares each slice's new base file with that slice's own files. */
export async function verifyCompaction(
  db: DuckDbSession,
  shape: TableShape,
  { slices, inputs }: { slices: PreparedSlice[]; inputs: MergeInputs | null },
  outputs: (WrittenFile & { path: string })[],
): Promise<void> {
  const links = await Promise.all(outputs.map(({ path }) => db.link(path)));
  const rows = `SELECT *, file_index AS slice FROM (${storedRows(links, outputs[0]!.stored, shape.fileSchema.fields)})`;
  const touched = inputs ? await accountForKeys(db, shape, { slices, inputs, rows }) : [];
  for (const [i, slice] of slices.entries())
    await checkCarriedOver(shape.table, [slice], [outputs[i]!], touched[i] ?? 0);
}
