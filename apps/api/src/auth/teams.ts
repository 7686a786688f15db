import { teamsSchema, type Caller } from '@laketender/contracts';
import { Prisma, tablesOf } from '@laketender/store';
import { ForbiddenException, UnprocessableEntityException } from '@nestjs/common';

// What a caller who is confined to teams may see. Each filter is undefined for a caller who is not.

export type Teams = Pick<Caller, 'teams'>;

export { tablesOf };

/** A step's SQL, state and errors tell of its sources, so those must be the teams' too. */
export function derivationsOf(caller: Teams): Prisma.DerivationWhereInput | undefined {
  const table = tablesOf(caller);
  // In SQL, a null is neither in a list nor outside it.
  const isOwn = { table: { AND: [{ owner: { not: null } }, { ...table }] } };
  return table && { table, sources: { every: isOwn } };
}

/** A condition on the column `owner`, for raw SQL. */
export function isOwnedBy({ teams }: Teams): Prisma.Sql {
  return teams ? Prisma.sql`owner = ANY (${teams}::text[])` : Prisma.sql`true`;
}

export function mayHave({ teams }: Teams, owner: string | null | undefined): boolean {
  return teams === undefined || teams.some((team) => team === owner);
}

/** A caller can give a table only to one of its own teams. */
export function checkOwner(caller: Teams, owner: string | null | undefined): void {
  if (owner !== undefined && !mayHave(caller, owner))
    throw new ForbiddenException(`The owner must be one of the caller's teams: ${caller.teams?.join(', ')}.`);
}

/** The owner of a new table. It need not be named by a caller with one team. */
export function ownerFor({ teams }: Teams, given: string | null | undefined): string | null | undefined {
  const owner = given ?? (teams?.length === 1 ? teams[0] : given);
  if (teams && !owner)
    throw new UnprocessableEntityException(`Give the table an \`owner\`, one of: ${teams.join(', ')}.`);
  checkOwner({ teams }, owner);
  return owner;
}

/** Of a row's column `teams`. */
export function teamsIn(stored: unknown): string[] | undefined {
  return teamsSchema.nullable().parse(stored) ?? undefined;
}
