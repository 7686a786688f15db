import { ownerSchema } from '@laketender/contracts/tables';
import { MAX_TEAMS, type Role } from '@laketender/contracts/tokens';
import { PEOPLE_ROLES, type RoleMapping } from '../security-options.ts';

export type Claims = Record<string, unknown> & { sub: string };

/** Returns the highest role that the claims grant. */
export function roleOf(claims: Claims, { claim, values }: RoleMapping): Role | undefined {
  const held: unknown[] = ['*', claimAt(claims, claim)].flat();
  return PEOPLE_ROLES.find((role) => values[role].some((value) => held.includes(value)));
}

/** Returns the person's teams, or undefined if the person sees every team's tables, as an admin does. */
export function teamsOf(claims: Claims, mapping: RoleMapping): string[] | undefined {
  if (mapping.teamsClaim === undefined || roleOf(claims, mapping) === 'admin') return undefined;
  const held: unknown[] = [claimAt(claims, mapping.teamsClaim)].flat();
  return held.flatMap((value) => ownerSchema.safeParse(value).data ?? []).slice(0, MAX_TEAMS);
}

export function nameOf({ email, email_verified, preferred_username, sub }: Claims): string {
  const names = [email_verified === false ? undefined : email, preferred_username];
  const name = names.find((each): each is string => typeof each === 'string' && each !== '') ?? sub;
  return name.slice(0, 100).replace(/[\p{Cc}\p{Cs}]/gu, '\uFFFD');
}

export function claimAt(claims: Claims, path: string): unknown {
  // Some providers use a URL as a claim's name. Its dots do not separate path segments.
  if (Object.hasOwn(claims, path)) return claims[path];
  return path
    .split('.')
    .reduce<unknown>(
      (value, name) => (value instanceof Object ? Reflect.get(value, name) : undefined),
      claims,
    );
}
