import type { Page, PageQuery } from '@laketender/contracts/paging';
import type { PageRange } from '@laketender/store/repositories/repository';
import { BadRequestException } from '@nestjs/common';
import { z } from 'zod';

// A cursor is the sort key of the last item returned, so pages neither skip nor repeat items when others are
// added or removed.

/**
 * Makes a page from the items that follow the cursor. Pass one more than `limit` to show that a next page
 * exists.
 */
export function toPage<T>(following: T[], limit: number, keyOf: (item: T) => string): Page<T> {
  const items = following.slice(0, limit);
  const last = following.length > limit ? items.at(-1) : undefined;
  return { items, next: last === undefined ? null : Buffer.from(keyOf(last)).toString('base64url') };
}

/** The rows to read for `toPage`: those after the cursor, and one more than the limit. */
export function pageRangeOf({ cursor, limit }: PageQuery, keySchema: z.ZodType<string>): PageRange {
  return { after: keyAfter(cursor, keySchema), take: limit + 1 };
}

export function keyAfter(cursor: string | undefined, keySchema: z.ZodType<string>): string | undefined {
  if (!cursor) return undefined;
  const key = Buffer.from(cursor, 'base64url').toString();
  if (Buffer.from(key).toString('base64url') !== cursor || !keySchema.safeParse(key).success) {
    throw new BadRequestException('cursor: pass the `next` of the page before, unchanged');
  }
  return key;
}

/** Pages through a list that was read whole from storage. */
export function pageThrough<T>(
  all: readonly T[],
  { cursor, limit, order }: PageQuery & { order?: 'asc' | 'desc' },
  keyOf: (item: T) => string,
): Page<T> {
  const after = keyAfter(cursor, z.string());
  const compare = (a: string, b: string) => (a === b ? 0 : a < b === (order === 'desc') ? 1 : -1);
  const following = all
    .map((item) => ({ item, key: keyOf(item) }))
    .filter(({ key }) => after === undefined || compare(key, after) > 0)
    .sort((a, b) => compare(a.key, b.key))
    .map(({ item }) => item);
  return toPage(following, limit, keyOf);
}
