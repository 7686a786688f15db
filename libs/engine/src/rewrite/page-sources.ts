import type { Field } from '@laketender/table-format/avro/table-schema';
import { unchangedPositionOf } from '../merge/conform.ts';
import type { Projection } from '../merge/prepare-slice.ts';
import type { TableShape } from '../merge/table-shape.ts';
import {
  canMovePagesOf,
  fitsOnceWritten,
  sourceGroupsOf,
  type SourceFile,
  type SourceGroup,
} from '../pages/sources.ts';
import { parquetSchemaOf } from '../parquet/parquet-schema.ts';

/** Whether the table's base files can be written by moving pages. */
export function movesPages({ fileSchema }: TableShape): boolean {
  return canMovePagesOf(parquetSchemaOf(fileSchema.fields).leaves);
}

/** Where a file has each of the table's columns. Returns null if the merge converts or makes up any value. */
export function positionsIn(
  { schema }: TableShape,
  fields: Field[],
  projection: Projection,
): SourceFile['positions'] | null {
  const positions = schema.fields.map((field, i) =>
    unchangedPositionOf(projection.columns[i]!, field, fields),
  );
  return positions.every((position) => position !== undefined) ? positions : null;
}

/** Whether the pages of a staged log with these fields can be moved. */
export function canMoveStaged(shape: TableShape, fields: Field[], projection: Projection): boolean {
  const positions = positionsIn(shape, fields, projection);
  return positions !== null && fitsOnceWritten({ fields, positions }, shape.fileSchema.fields);
}

/** The row groups of a local file that a merge reads, or null if its pages cannot be moved. */
export async function groupsOfInput(
  shape: TableShape,
  file: Omit<SourceFile, 'positions'>,
  projection: Projection,
): Promise<SourceGroup[] | null> {
  const positions = positionsIn(shape, file.fields, projection);
  return positions && sourceGroupsOf({ ...file, positions }, shape.fileSchema.fields);
}

/** The row groups of a scratch file that was written like a base file. `movesPages` must hold. */
export async function groupsOfScratchFile(fields: Field[], path: string): Promise<SourceGroup[]> {
  return (await sourceGroupsOf({ path, name: path, fields, positions: [...fields.keys()] }, fields))!;
}
