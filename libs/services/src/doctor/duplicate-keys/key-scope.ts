import { groupBy } from '@laketender/common/group-by';
import type { FileSlice } from '@laketender/table-format/file-group/file-slice';
import { RecordIndexChanges } from '@laketender/table-format/metadata-table/record-index';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import { instantTimeOf } from '@laketender/table-format/timeline/instant-time';
import { storedDeclarationOf } from '@laketender/table-format/write/index-declaration';
import type { DiagnosticContext } from '../diagnostic-context.ts';

/** Where a record key must be unique. */
export type KeyScope = 'table' | 'partition';

const GLOBAL_INDEX = /^(GLOBAL_|RECORD_INDEX$|HBASE$)/;

/** Returns null if a key may have several rows: in a table that is only appended to, or has no record key. */
export async function keyScopeOf(context: DiagnosticContext): Promise<KeyScope | null> {
  const table = await context.table();
  const { hasMetaFields, recordKeyFields, baseFileFormat } = table.config;
  if (!hasMetaFields || recordKeyFields.length === 0 || baseFileFormat !== 'PARQUET') return null;
  const { job, index } = await context.writer();
  if (job === 'append' || (context.input.writer?.job === undefined && !(await isUpserted(table))))
    return null;
  const known = index ?? (await storedDeclarationOf(table))?.index?.toUpperCase().replaceAll('-', '_');
  const isGlobal = known === undefined ? await hasGlobalRecordIndex(context) : GLOBAL_INDEX.test(known);
  return isGlobal ? 'table' : 'partition';
}

/** The sets of slices among which keys must be unique. */
export function slicesByScope(slices: FileSlice[], scope: KeyScope): FileSlice[][] {
  return [...groupBy(slices, ({ partition }) => (scope === 'table' ? '' : partition)).values()];
}

/**
 * Whether the active timeline has an upsert. Only upserts count: inserts and bulk inserts keep every row that
 * they are given, and SQL updates look up no key.
 */
async function isUpserted({ timeline }: HudiTable): Promise<boolean> {
  for (const write of timeline.completedWrites.toReversed())
    if ((await timeline.commitMetadata(write)).operationType === 'UPSERT') return true;
  return false;
}

async function hasGlobalRecordIndex(context: DiagnosticContext): Promise<boolean> {
  const index = await RecordIndexChanges.open(await context.table(), instantTimeOf(0), await context.clock());
  return index !== null && !index.isPartitioned;
}
