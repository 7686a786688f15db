import { expect, it } from 'vitest';
import { nameOf, roleOf, teamsOf } from '../src/auth/claims.ts';

const values = { admin: ['root'], operator: ['ops'], viewer: [] };

it.each<[string, object, string | undefined]>([
  ['groups', { groups: ['ops', 'root'] }, 'admin'],
  ['role', { role: 'ops' }, 'operator'],
  ['realm_access.roles', { realm_access: { roles: ['ops'] } }, 'operator'],
  ['https://lake.example/roles', { 'https://lake.example/roles': ['root'] }, 'admin'],
  ['groups', { groups: 'not-root' }, undefined],
  ['groups.names', { groups: null }, undefined],
])('reads %s of %j as %s', (claim, claims, role) => {
  expect(roleOf({ sub: 's', ...claims }, { claim, values })).toBe(role);
});

it('gives everyone the role of *', () => {
  expect(roleOf({ sub: 's' }, { claim: 'groups', values: { ...values, viewer: ['*'] } })).toBe('viewer');
});

it('does not name someone by an address that the provider has not verified', () => {
  expect(nameOf({ sub: 's', email: 'a@example.com' })).toBe('a@example.com');
  expect(nameOf({ sub: 's', email: 'a@example.com', email_verified: false })).toBe('s');
});

it('confines everyone but an admin to the teams of a claim, once one is named', () => {
  const mapping = { claim: 'groups', values, teamsClaim: 'teams' };
  expect(teamsOf({ sub: 's', groups: 'ops', teams: ['blue', 7, 'red'] }, mapping)).toEqual(['blue', 'red']);
  expect(teamsOf({ sub: 's', groups: 'ops' }, mapping)).toEqual([]);
  expect(teamsOf({ sub: 's', groups: 'root', teams: 'blue' }, mapping)).toBeUndefined();
  expect(teamsOf({ sub: 's', groups: 'ops', teams: 'blue' }, { claim: 'groups', values })).toBeUndefined();
});
