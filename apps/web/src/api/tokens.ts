import type { IssuedToken, Token } from '@laketender/contracts/tokens';
import { call } from './core/client.ts';
import { useListing, type Listing } from './core/queries.ts';
import type { Body } from './core/routes.ts';

export function useTokens(): Listing<Token> {
  return useListing('/tokens', {}, { everyMs: 30_000 });
}

export function issueToken(body: Body<'post', '/tokens'>): Promise<IssuedToken> {
  return call('post', '/tokens', { body });
}

export function revokeToken({ id }: Token): Promise<void> {
  return call('delete', '/tokens/{id}', { path: { id } });
}
