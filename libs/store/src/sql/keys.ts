import type { DerivedKind } from '@laketender/contracts/derived';
import { z } from 'zod';
import type { Prisma } from '../generated/client.ts';

/** Text that is not a UUID must not reach a uuid column, where it fails the statement. */
export function isUuid(text: string): boolean {
  return z.uuid().safeParse(text).success;
}

/** Returns a filter for the derived table of this kind that has this id or this name. */
export function derivationCalled(kind: DerivedKind, idOrName: string): Prisma.DerivationWhereInput {
  return { kind, OR: [{ table: { name: idOrName } }, ...(isUuid(idOrName) ? [{ id: idOrName }] : [])] };
}
