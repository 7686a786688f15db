import { SESSION_TOKEN_PREFIX, type SignInMethods } from '@laketender/contracts/sessions';
import type { UseQueryResult } from '@tanstack/react-query';
import { call } from './core/client.ts';
import { useGet } from './core/queries.ts';
import { currentToken, signIn, signOut } from './core/token.ts';

const KEY = 'laketender.sign-in';

interface Attempt {
  verifier: string;
  /** The page that the user had opened, to return to after the sign-in. */
  returnTo: string;
}

export function useSignInMethods(): UseQueryResult<SignInMethods> {
  return useGet('/sign-in', {});
}

export async function goToProvider(): Promise<void> {
  const { url, verifier } = await call('get', '/sign-in/oidc', {});
  const attempt: Attempt = { verifier, returnTo: location.pathname + location.search };
  sessionStorage.setItem(KEY, JSON.stringify(attempt));
  location.assign(url);
}

/** Finishes a sign-in if the identity provider has just redirected back. Returns the error, if any. */
export async function returnFromProvider(): Promise<Error | null> {
  if (location.pathname !== '/sign-in') return null;
  const authorizationResponse = location.search;
  const attempt = JSON.parse(sessionStorage.getItem(KEY) ?? 'null') as Attempt | null;
  sessionStorage.removeItem(KEY);
  history.replaceState(null, '', location.origin + (attempt?.returnTo ?? '/'));
  if (!authorizationResponse) return null;
  if (!attempt) return new Error('That sign-in did not begin in this tab. Try again.');

  return call('post', '/sessions', { body: { verifier: attempt.verifier, authorizationResponse } }).then(
    ({ token }) => (signIn(token), null),
    (error: Error) => error,
  );
}

/**
 * Signs out, and ends a single sign-on session on the server and at the identity provider too. The browser
 * drops its token even if they cannot be reached.
 */
export async function signOutEverywhere(): Promise<void> {
  if (!currentToken()?.startsWith(SESSION_TOKEN_PREFIX)) return signOut();
  const { url } = await call('post', '/sign-out', {}).finally(() => signOut());
  if (url) location.assign(url);
}
