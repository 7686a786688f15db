import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { Version } from '@laketender/contracts/profiles';
import { z } from 'zod';
import { keyAfter, toPage } from '../http/paging.ts';

interface VersionQuery {
  where: { version: { lt: number | undefined } };
  orderBy: { version: 'desc' };
  take: number;
}

type VersionRow = Omit<Version<unknown>, 'changedAt'> & { changedAt: Date };

/** Returns a page of versions, newest first. */
export async function pageOfVersions<Value>(
  { cursor, limit }: PageQuery,
  valueSchema: z.ZodType<Value>,
  find: (query: VersionQuery) => Promise<VersionRow[]>,
): Promise<Page<Version<Value>>> {
  const after = keyAfter(cursor, z.string().regex(/^\d{1,9}$/));
  const rows = await find({
    where: { version: { lt: after ? Number(after) : undefined } },
    orderBy: { version: 'desc' },
    take: limit + 1,
  });
  const versions = rows.map(({ version, value, changedBy, changedAt }) => ({
    version,
    value: valueSchema.parse(value),
    changedBy,
    changedAt: changedAt.toISOString(),
  }));
  return toPage(versions, limit, ({ version }) => String(version));
}
