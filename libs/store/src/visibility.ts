import type { Asker } from '@laketender/contracts';
import type { Prisma } from './generated/client.ts';

/** The tables of a caller who is confined to teams. Undefined for one who is not. */
export function tablesOf({ teams }: Pick<Asker, 'teams'>): { owner: { in: string[] } } | undefined {
  return teams && { owner: { in: teams } };
}

/** A grant holds across teams. An admin also reads the views of the tables that it sees. */
export function viewsOpenTo({ role, token, teams }: Asker): Prisma.ViewWhereInput {
  const granted = { grants: { hasSome: token === null ? [] : [token] } };
  if (role !== 'admin') return granted;
  return teams ? { OR: [granted, { table: tablesOf({ teams }) }] } : {};
}
