import type { Principal } from '@laketender/contracts/query-work';
import { Prisma } from '../generated/client.ts';

/** The teams to which a caller is confined. Undefined for a caller who sees every team's tables. */
export type TeamScope = string[] | undefined;

/** Returns a filter for the tables of these teams, or undefined if the caller is not confined to teams. */
export function tablesOf(teams: TeamScope): { owner: { in: string[] } } | undefined {
  return teams && { owner: { in: teams } };
}

/** Like `tablesOf`, as a raw SQL condition on the column `owner`. */
export function isOwnedBy(teams: TeamScope): Prisma.Sql {
  return teams ? Prisma.sql`owner = ANY (${teams}::text[])` : Prisma.sql`true`;
}

/** The same, as a condition on the column `tableId`. */
export function isOfTableOwnedBy(teams: TeamScope): Prisma.Sql {
  return teams
    ? Prisma.sql`"tableId" IN (SELECT id FROM tables WHERE ${isOwnedBy(teams)})`
    : Prisma.sql`true`;
}

/**
 * Filters derived tables by the caller's teams. A step's SQL, state and errors reveal things about its
 * sources, so the sources must belong to those teams too.
 */
export function derivationsOf(teams: TeamScope): Prisma.DerivationWhereInput | undefined {
  const table = tablesOf(teams);
  // In SQL, a null is neither in a list nor outside it.
  const isOwn = { table: { AND: [{ owner: { not: null } }, { ...table }] } };
  return table && { table, sources: { every: isOwn } };
}

/**
 * Returns a filter for the views that a caller may read. A grant holds across teams. An admin also reads the
 * views of every table that the admin can see.
 */
export function viewsOpenTo({ role, token, teams }: Principal): Prisma.ViewWhereInput {
  const granted = { grants: { hasSome: token === null ? [] : [token] } };
  if (role !== 'admin') return granted;
  return teams ? { OR: [granted, { table: tablesOf(teams) }] } : {};
}
