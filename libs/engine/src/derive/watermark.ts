import { createHash } from 'node:crypto';
import * as format from '@laketender/table-format';
import type { Bookmark, HudiTable } from '@laketender/table-format';
import type { GroupsFile } from './groups.ts';
import type { Columns } from './sql/binder.ts';

/** The name of the checkpoint in a derived table's commits. */
export const WATERMARK = 'watermark';

/** What each commit of a derived table says that its rows reflect. */
export interface Watermark {
  /** A refresh that finds another format builds the table again. */
  format: 1;
  /** A digest of the SQL, and of how its sources' columns were typed and summed up. */
  recipe: string;
  sources: { name: string; bookmark: Bookmark; schema: string; columns: Columns }[];
  /** The table's own timeline as the refresh read it. Any write after it but this one is someone else's. */
  own: Bookmark;
  /** A digest of the SQL alone. */
  sql: string;
  /** Null if the next refresh can go by its sources' changes. */
  whyFull: string | null;
  groups?: GroupsFile | undefined;
}

export function watermarkIn(checkpoint: string | null): Watermark | null {
  const found = JSON.parse(checkpoint ?? 'null') as { format?: unknown } | null;
  return found?.format === 1 ? (found as Watermark) : null;
}

export function digestOf(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('base64url').slice(0, 22);
}

/** A commit can change the schema and no row. */
export async function schemaDigestOf(table: HudiTable): Promise<string> {
  return digestOf(
    (await format.declaredSchemaOf(table))?.fields.filter(({ name }) => !format.isMetaField(name)),
  );
}
