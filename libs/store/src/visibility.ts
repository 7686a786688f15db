import type { Principal } from '@laketender/contracts/query-work';
import type { Prisma } from './generated/client.ts';

/**
 * Returns a filter for the tables of the caller's teams, or undefined if the caller is not confined to teams.
 */
export function tablesOf({ teams }: Pick<Principal, 'teams'>): { owner: { in: string[] } } | undefined {
  return teams && { owner: { in: teams } };
}

/**
 * Returns a filter for the views that a caller may read. A grant holds across teams. An admin also reads the
 * views of every table that the admin can see.
 */
export function viewsOpenTo({ role, token, teams }: Principal): Prisma.ViewWhereInput {
  const granted = { grants: { hasSome: token === null ? [] : [token] } };
  if (role !== 'admin') return granted;
  return teams ? { OR: [granted, { table: tablesOf({ teams }) }] } : {};
}
