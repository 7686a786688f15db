import { isMetaField } from '@laketender/table-format/avro/table-schema';
import { ColumnNames } from '@laketender/table-format/file-system-view/column-names';
import { declaredSchemaOf } from '@laketender/table-format/file-system-view/resolve-schema';
import type { HudiTable } from '@laketender/table-format/table/hudi-table';
import type { Bookmark } from '@laketender/table-format/time-travel/bookmark';
import type { GroupsFile } from '../aggregation/groups.ts';
import type { Columns } from '../analysis/binder.ts';
import { digestOf } from '../analysis/digest.ts';

/** The name of the checkpoint in a derived table's commits. */
export const WATERMARK = 'watermark';

/** Recorded in each commit of a derived table: the SQL and the source writes that its rows reflect. */
export interface Watermark {
  /** The watermark's format. A refresh that finds another one builds the table again. */
  format: 1;
  /** A digest of the SQL, the types and moves of its sources' columns, and the layout of its summary. */
  recipe: string;
  sources: { name: string; bookmark: Bookmark; schema: string; columns: Columns }[];
  /**
   * The derived table's own timeline as the refresh read it. Any later write, except the refresh's own
   * commit, is from another writer.
   */
  own: Bookmark;
  /** A digest of the SQL alone. */
  sql: string;
  /** Why the next refresh must be a full one. Null if it can be incremental. */
  whyFull: string | null;
  groups?: GroupsFile | undefined;
}

export function watermarkIn(checkpoint: string | null): Watermark | null {
  const found = JSON.parse(checkpoint ?? 'null') as { format?: unknown } | null;
  return found?.format === 1 ? (found as Watermark) : null;
}

/** Returns a digest of the table's schema, which a commit can change without changing any row. */
export async function schemaDigestOf(table: HudiTable): Promise<string> {
  const fields = (await declaredSchemaOf(table))?.fields.filter(({ name }) => !isMetaField(name));
  // Dropping a column and adding it again empties it, and can leave the same fields.
  const { lastMove } = await ColumnNames.of(table);
  return digestOf(lastMove === null ? fields : [fields, lastMove]);
}
