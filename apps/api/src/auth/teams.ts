import { teamsSchema, type Caller } from '@laketender/contracts/tokens';
import { ForbiddenException, UnprocessableEntityException } from '@nestjs/common';

// Rules for a caller who is confined to teams. For any other caller, they restrict nothing.

export type Teams = Pick<Caller, 'teams'>;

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
