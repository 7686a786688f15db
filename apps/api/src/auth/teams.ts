import { teamsSchema, type Caller } from '@laketender/contracts/tokens';
import { Prisma } from '@laketender/store/models';
import { tablesOf } from '@laketender/store/visibility';
import { ForbiddenException, UnprocessableEntityException } from '@nestjs/common';

// Filters for what a caller who is confined to teams may see. For any other caller, they restrict nothing.

export type Teams = Pick<Caller, 'teams'>;

export { tablesOf };

/**
 * Filters derived tables by the caller's teams. A step's SQL, state and errors reveal things about its
 * sources, so the sources must belong to those teams too.
 */
export function derivationsOf(caller: Teams): Prisma.DerivationWhereInput | undefined {
  const table = tablesOf(caller);
  // In SQL, a null is neither in a list nor outside it.
  const isOwn = { table: { AND: [{ owner: { not: null } }, { ...table }] } };
  return table && { table, sources: { every: isOwn } };
}

/** Returns a raw SQL condition that the column `owner` is one of the caller's teams. */
export function isOwnedBy({ teams }: Teams): Prisma.Sql {
  return teams ? Prisma.sql`owner = ANY (${teams}::text[])` : Prisma.sql`true`;
}

export function mayHave({ teams }: Teams, owner: string | null | undefined): boolean {
  return teams === undefined || teams.some((team) => team === owner);
}

/** Throws unless the new owner of a table is one of the caller's own teams. */
export function checkOwner(caller: Teams, owner: string | null | undefined): void {
  if (owner !== undefined && !mayHave(caller, owner))
    throw new ForbiddenException(`The owner must be one of the caller's teams: ${caller.teams?.join(', ')}.`);
}

/** Returns the owner of a new table. A caller with exactly one team need not name it. */
export function ownerFor({ teams }: Teams, given: string | null | undefined): string | null | undefined {
  const owner = given ?? (teams?.length === 1 ? teams[0] : given);
  if (teams && !owner)
    throw new UnprocessableEntityException(`Give the table an \`owner\`, one of: ${teams.join(', ')}.`);
  checkOwner({ teams }, owner);
  return owner;
}

/** Parses the `teams` column of a database row. */
export function teamsIn(stored: unknown): string[] | undefined {
  return teamsSchema.nullable().parse(stored) ?? undefined;
}
