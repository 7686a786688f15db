import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { Revision } from '@laketender/contracts/profiles';
import type { PageRange } from '@laketender/store/repositories/repository';
import type { RevisionRow } from '@laketender/store/repositories/revision';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';

/** Returns a page of revisions, newest first. */
export async function pageOfRevisions<Value>(
  { cursor, limit }: PageQuery,
  valueSchema: z.ZodType<Value>,
  find: (range: PageRange<number>) => Promise<RevisionRow[]>,
): Promise<Page<Revision<Value>>> {
  const after = keyAfter(cursor, z.string().regex(/^\d{1,9}$/));
  const rows = await find({ after: after ? Number(after) : undefined, take: limit + 1 });
  const revisions = rows.map(({ version, value, changedBy, changedAt }) => ({
    version,
    value: valueSchema.parse(value),
    changedBy,
    changedAt: changedAt.toISOString(),
  }));
  return toPage(revisions, limit, ({ version }) => String(version));
}
