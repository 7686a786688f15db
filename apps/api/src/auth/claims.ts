import { MAX_TEAMS, ownerSchema, type Role } from '@laketender/contracts';

const PEOPLE_ROLES = ['admin', 'operator', 'viewer'] as const;

export interface RoleMapping {
  /** A claim's name, or a path of names with dots between them. */
  claim: string;
  /** The claim's values that give each role. `*` stands for everyone. */
  values: Record<(typeof PEOPLE_ROLES)[number], readonly string[]>;
  /** The claim whose values are a person's teams. Without it, nobody is confined. */
  teamsClaim?: string | undefined;
}

export type Claims = Record<string, unknown> & { sub: string };

/** The highest role that the claims give. */
export function roleOf(claims: Claims, { claim, values }: RoleMapping): Role | undefined {
  const held: unknown[] = ['*', claimAt(claims, claim)].flat();
  return PEOPLE_ROLES.find((role) => values[role].some((value) => held.includes(value)));
}

/** Undefined for someone who sees every team's tables, as an admin does. */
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
  // Some providers name a claim with a URL, whose dots are no path.
  if (Object.hasOwn(claims, path)) return claims[path];
  return path
    .split('.')
    .reduce<unknown>(
      (value, name) => (value instanceof Object ? Reflect.get(value, name) : undefined),
      claims,
    );
}
